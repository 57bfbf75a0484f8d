"""The command line's side of the HTTP API."""

import json
import os
from base64 import b64encode
from collections.abc import Callable
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from time import monotonic, sleep
from typing import Any
from urllib.parse import quote

import httpx2
import numpy as np

from saliq.api.explanation import Explanation as Result
from saliq_schemas.endpoints import HUB, Endpoint, is_url
from saliq_schemas.errors import Cause, Problem, SaliqError
from saliq_schemas.explanations import Explanation, ExplanationRequest, ResultFile
from saliq_schemas.limits import MAX_WAIT_SECONDS
from saliq_schemas.models import Model, ModelList, ModelSummary


class Client:
    def __init__(self, server: str, patience: float = 0) -> None:
        """For `patience` seconds it tries again while the service is away or busy."""
        self._patience, self.address = patience, Endpoint.of(server, {}, "--server").public_url
        timeout = httpx2.Timeout(MAX_WAIT_SECONDS + 30, connect=10)
        key = os.environ.get("SALIQ_API_KEY", "").strip()
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._http = httpx2.Client(base_url=server, timeout=timeout, headers=headers)

    def models(self) -> list[ModelSummary]:
        return ModelList.model_validate_json(self.call("GET", "/v1/models")).items

    def add_model(self, model_id: str, spec: dict[str, Any], source: str) -> Model:
        """`source` is a URL, a hub repository, an ONNX file or a folder."""
        if "://" in source:
            where = {"url": source} if is_url(source) else {"hub": source.removeprefix(HUB)}
            reply = self.call("POST", "/v1/models", json={"id": model_id, "spec": spec} | where)
            return Model.model_validate_json(reply)
        from saliq.models.files.folders import ModelFolder  # Only this needs onnx.

        folder = ModelFolder.at(Path(source), spec.get("file"))
        with ExitStack() as stack:
            parts = [
                ("file", (name, stack.enter_context(path.open("rb"))))
                for name, path in folder.files(spec.get("file") or "model.onnx").items()
            ]
            fields = {"id": model_id, "spec": json.dumps(spec)}
            reply = self.call("POST", "/v1/models", data=fields, files=parts)
        return Model.model_validate_json(reply)

    def delete_model(self, model_id: str) -> None:
        self.call("DELETE", f"/v1/models/{quote(model_id, safe='')}")

    def explain(self, path: Path, model: str, spec: dict[str, Any], **fields: Any) -> Result:
        if spec and not is_url(model):
            raise SaliqError(
                Cause.INVALID_REQUEST, "A service's model already has its spec: see `saliq models`."
            )
        named = {"url": model, "spec": spec} if is_url(model) else {"model": model}
        request, image = ExplanationRequest(**fields | named), path.read_bytes()
        body: dict[str, Any] = request.model_dump(mode="json") | {
            "image": b64encode(image).decode()
        }
        if request.spec:  # Credentials are left out of every dump.
            body["spec"]["headers"] = request.spec.headers
        body["priority"] = "interactive"
        state = Explanation.model_validate_json(self.call("POST", "/v1/explanations", json=body))
        try:
            state = self.wait(state, lambda _: None)
        except KeyboardInterrupt:
            self.call("POST", state.links["cancel"])
            raise
        if state.error:
            raise state.error.error()
        if state.result is None:
            raise SaliqError(Cause.CONFLICT, "The explanation was canceled.")
        files = {str(name): data for name, data in self.files(state).items()}
        files["signing-key.pem"] = self.call("GET", "/v1/signing-key")
        saliency, arrays = (np.load(BytesIO(files[name])) for name in ("map.npy", "arrays.npz"))
        return Result(state, saliency, dict(arrays), image, lambda: files)

    def wait(self, state: Explanation, monitor: Callable[[float], None]) -> Explanation:
        while not state.ended:
            reply = self.call("GET", state.links["self"], headers={"Prefer": "wait=1"})
            state = Explanation.model_validate_json(reply)
            monitor(state.progress)
        return state

    def files(self, done: Explanation) -> dict[ResultFile, bytes]:
        """Those that are stored, with the record last."""
        wanted = {link: name for link, name in done.files.items() if name != "map.json"}
        return {name: self.call("GET", done.links[link]) for link, name in wanted.items()}

    def call(self, method: str, path: str, **arguments: Any) -> bytes:
        deadline = monotonic() + self._patience
        while True:
            try:
                return self._once(method, path, **arguments)
            except SaliqError as error:
                busy = error.cause in (Cause.TOO_MANY_REQUESTS, Cause.QUEUE_FULL)
                away = error.cause in (Cause.UNAVAILABLE, Cause.STORAGE_FAILED)
                if not (self._patience and (busy or (away and monotonic() < deadline))):
                    raise
            sleep(0.5)

    def _once(self, method: str, path: str, **arguments: Any) -> bytes:
        try:
            reply = self._http.request(method, path, **arguments)
        except httpx2.TransportError as error:
            raise SaliqError(
                Cause.UNAVAILABLE, f"Cannot reach saliq at {self._http.base_url}: {error}"
            ) from None
        if reply.headers.get("content-type") == "application/problem+json":
            raise Problem.model_validate_json(reply.content).error()
        if not reply.is_success:
            raise SaliqError(Cause.UNAVAILABLE, f"{reply.url} answered {reply.status_code}.")
        return reply.content
