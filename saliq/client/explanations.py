"""The steps of one explanation on a service: submit it, follow it, and fetch its results."""

import math
from base64 import b64encode
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from time import monotonic, sleep
from typing import Annotated, Any, Self
from uuid import uuid4
from zipfile import ZipFile

import numpy as np
from pydantic import BaseModel, Field

from saliq.api.arguments import SpecLike, parse, parse_call
from saliq.api.explanation import Explanation
from saliq.api.images import ImageLike, as_file, file_name, second_file
from saliq.client.connection import REPLY_SECONDS, Connection
from saliq.client.models import require_id, spec_json
from saliq.imaging.limits import require_file_size
from saliq.previews import Preview
from saliq_schemas.base import refused_with
from saliq_schemas.endpoints import is_url
from saliq_schemas.errors import Cause, SaliqError, TimedOut
from saliq_schemas.explanations import Explanation as State
from saliq_schemas.explanations import ExplanationRequest
from saliq_schemas.previews import PreviewGrid
from saliq_schemas.records import INPUTS

HOLD = {"Prefer": "wait=1"}
"""The service answers as soon as the explanation ends, or after a second with its progress."""
SHORTEST_POLL_SECONDS = 0.1


class _Key(BaseModel):
    idempotency_key: Annotated[
        str,
        Field(pattern=r"^[!-~]{1,255}$"),
        refused_with("use up to 255 ASCII characters, with no spaces"),
    ] = Field(default_factory=lambda: uuid4().hex)


@dataclass(frozen=True, repr=False)
class Submission:
    """A request with its idempotency key. However often it is sent, it makes one explanation."""

    inputs: dict[str, bytes]
    body: dict[str, Any]
    key: str

    @classmethod
    def of(
        cls,
        image: ImageLike,
        model: str,
        spec: SpecLike,
        key: str | None,
        fields: Mapping[str, Any],
    ) -> Self:
        fields = dict(fields)
        second = second_file(fields.pop("compare_to", None))
        request, stated = parse_call(ExplanationRequest, str(model), spec, fields)
        request.name_after(file_name(image))
        body = request.model_dump(mode="json", include={"name", *request.model_fields_set})
        if isinstance(model, str) and is_url(model):
            body |= {"model": None, "url": model, "spec": spec_json(stated)}
        else:
            require_id(model, stated)
        inputs = {"image": as_file(image)} | ({} if second is None else {"compare_to": second})
        for name, file in inputs.items():
            require_file_size(len(file))
            body[name] = b64encode(file).decode()
        return cls(inputs, body, parse(_Key, {"idempotency_key": key}).idempotency_key)

    def send(self, connection: Connection, *, hold: bool = False, **limits: float) -> State:
        headers = {"Idempotency-Key": self.key} | (HOLD if hold else {})
        request = {"json": self.body, "headers": headers, "repeatable": True} | limits
        return connection.read(State, "POST", "/v1/explanations", **request)


def follow(
    connection: Connection,
    path: str,
    monitor: Callable[[float], None] = lambda _: None,
    timeout: float | None = None,
) -> State:
    """Return the explanation at this path once it has ended."""
    deadline = math.inf if timeout is None else monotonic() + timeout
    while True:
        asked_at = monotonic()
        left = max(0, deadline - asked_at)
        state = connection.read(
            State,
            "GET",
            path,
            headers=HOLD if left >= 1 else {},
            reply_seconds=min(REPLY_SECONDS, left + 2),
            deadline=deadline,
        )
        monitor(state.progress)
        if state.ended:
            return state
        if monotonic() >= deadline:
            detail = f"After {timeout:g} s, the explanation {state.id} is still {state.status}."
            raise TimedOut(Cause.UNAVAILABLE, detail)
        _pace(asked_at)


def show_previews(
    connection: Connection,
    state: State,
    show: Callable[[Preview], object],
    monitor: Callable[[float], None],
) -> None:
    """Pass on each new preview, until the explanation ends."""
    calls = 0
    while not state.ended:
        asked_at, link = monotonic(), state.links["preview_map"]
        try:
            reply = connection.call("GET", link, params={"after": calls}, headers=HOLD, deadline=0)
        except SaliqError:  # saliq 0.1.0 has no previews. The poll below meets any other trouble.
            reply = None
        if reply:
            grid = connection.parse(PreviewGrid, reply)
            calls = grid.model_calls
            show(Preview(np.array(grid.map), grid.kind, grid.region, grid.image_size, calls))
        headers = HOLD if reply is None else {}
        state = connection.read(State, "GET", state.links["self"], headers=headers)
        monitor(state.progress)
        if not (reply or state.ended):
            _pace(asked_at)


def _pace(asked_at: float) -> None:
    """Keep from polling without a pause, if a proxy drops `Prefer`."""
    sleep(max(0, asked_at + SHORTEST_POLL_SECONDS - monotonic()))


def result(
    connection: Connection, state: State, inputs: dict[str, bytes] | None = None
) -> Explanation:
    """Fetch the arrays of an explanation that has succeeded. Otherwise raise why there are none."""
    if state.error:
        raise state.error.error()
    if state.result is None:
        raise SaliqError(Cause.CONFLICT, f"The explanation {state.id} is {state.status}.")
    saliency = np.load(BytesIO(connection.call("GET", state.links["map"])))
    arrays = np.load(BytesIO(connection.call("GET", state.links["arrays"])))
    later = partial(_signed_files, connection, state, with_image=inputs is None)
    return Explanation(state, saliency, dict(arrays), inputs or {}, later)


def stored_files(connection: Connection, state: State) -> dict[str, bytes]:
    """Return the results that the record signs, and then the record."""
    links = {name: state.links[link] for link, name in state.files.items() if name != "map.json"}
    return {name: connection.call("GET", link) for name, link in links.items()}


def _signed_files(connection: Connection, state: State, with_image: bool) -> dict[str, bytes]:
    with closing(connection.another()) as own:  # An explanation may outlive its client.
        if with_image:
            with ZipFile(BytesIO(own.call("GET", state.links["bundle"]))) as bundle:
                names = {*INPUTS, *state.files.values()} & set(bundle.namelist())
                files = {name: bundle.read(name) for name in names}
        else:
            files = stored_files(own, state)
        return files | {"signing-key.pem": own.call("GET", "/v1/signing-key")}
