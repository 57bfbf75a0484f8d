"""`saliq.Client.models`"""

import json
import os
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from saliq.api.arguments import SpecLike, parse, parse_spec
from saliq.client.connection import SLOW_REPLY_SECONDS, Connection, path_of
from saliq_schemas.endpoints import HUB, is_url
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import Credentials, Model, ModelList, ModelSpec, ModelSummary, ModelUpload


class Models:
    """A service's models. Changing them takes an admin's key."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(self) -> list[ModelSummary]:
        """Return the newest version of each model, with its ``id``, ``version`` and ``source``."""
        return self._connection.read(ModelList, "GET", "/v1/models").items

    def get(self, id: str) -> Model:
        """Return an id's newest version, or the one that ``"ID@N"`` names, with its ``spec``."""
        return self._connection.read(Model, "GET", path_of("models", id))

    def versions(self, id: str) -> Sequence[ModelSummary]:
        """Return the versions of the model with this id, the newest first."""
        return self._connection.read(ModelList, "GET", f"{path_of('models', id)}/versions").items

    def add(
        self, id: str, source: str | os.PathLike[str], spec: SpecLike = None, **fields: Any
    ) -> Model:
        """Register a model, once the service has tried it on test images.

        Parameters
        ----------
        id : str
            The name by which explanations will ask for it.
        source : str or path
            An ONNX file or a folder, which is uploaded; ``hf://OWNER/NAME``; or a prediction URL.
        spec : dict, optional
            How to feed the model and how to read it. Its fields may also be given as keywords.

        Returns
        -------
        Model
            Its ``spec`` has what the service read from the model.

        Examples
        --------
        >>> client.models.add("mine", "mine.onnx", preprocess="imagenet").spec.size
        (224, 224)
        """
        return self._register("POST", "/v1/models", id, source, parse_spec(spec, fields))

    def add_version(
        self, id: str, source: str | os.PathLike[str], spec: SpecLike = None, **fields: Any
    ) -> Model:
        """Register the next version of a model. The parameters are those of `add`.

        From now on the bare id means this version. The earlier ones stay as ``"ID@N"``, and queued
        explanations keep the version that they were given. No part of an earlier spec is taken
        over. An id that the service does not have is added.

        Examples
        --------
        >>> client.models.add_version("mine", "retrained.onnx", preprocess="imagenet").version
        2
        """
        return self._register("PUT", path_of("models", id), id, source, parse_spec(spec, fields))

    def _register(
        self, method: str, path: str, id: str, source: str | os.PathLike[str], stated: ModelSpec
    ) -> Model:
        send = partial(self._connection.read, Model, method, path, reply_seconds=SLOW_REPLY_SECONDS)
        parse(ModelUpload, {"id": id})  # A wrong id is refused before a long upload.
        if not isinstance(source, str | os.PathLike):
            raise _not_for_a_service(source)
        if isinstance(source, str) and "://" in source:
            where = {"url": source} if is_url(source) else {"hub": source.removeprefix(HUB)}
            return send(json={"id": id, "spec": spec_json(stated)} | where)
        from saliq.models.files.folders import ModelFolder  # Only an upload needs onnx.

        if not Path(source).exists():
            raise SaliqError(
                Cause.UNKNOWN_MODEL,
                f"There is no file {os.fspath(source)!r}. A hub repository begins with {HUB}.",
            )
        paths = ModelFolder.at(Path(source), stated.file).files(stated.file or "model.onnx")
        with ExitStack() as stack:
            parts = [("file", (n, stack.enter_context(p.open("rb")))) for n, p in paths.items()]
            form = {"id": id, "spec": json.dumps(spec_json(stated))}
            return send(data=form, files=parts)

    def replace_credentials(
        self, id: str, *, url: str | None = None, headers: dict[str, str] | None = None
    ) -> None:
        """Give a registered URL new credentials. Queued and running explanations go on with them.

        Parameters
        ----------
        id : str
            The model's id.
        url : str, optional
            The same URL, with another user, password or query.
        headers : dict, optional
            They replace all of the old ones.

        Examples
        --------
        >>> client.models.replace_credentials("mine", headers={"Authorization": "Bearer TOKEN"})
        """
        new = parse(Credentials, {"url": url, "headers": headers}).model_dump()
        path = f"{path_of('models', id)}/credentials"
        self._connection.call(
            "PUT", path, json=new, repeatable=True, reply_seconds=SLOW_REPLY_SECONDS
        )

    def delete(self, id: str) -> None:
        """Delete all versions of an id, or the one in ``"ID@N"``. Finished explanations stay."""
        self._connection.call("DELETE", path_of("models", id))


def spec_json(spec: ModelSpec) -> dict[str, Any]:
    """Return what was stated, with the headers, which every dump leaves out."""
    fields = spec.model_dump(mode="json", exclude_unset=True)
    return fields | ({"headers": spec.headers} if spec.headers else {})


def require_id(model: object, spec: ModelSpec) -> None:
    """Refuse anything but the id of a service's model, without a spec."""
    if not isinstance(model, str):
        raise _not_for_a_service(model)
    if "://" in model:
        raise SaliqError(
            Cause.INVALID_REQUEST,
            "Register the model with `saliq models add` or client.models.add, and give its id.",
        )
    if spec.model_fields_set:
        raise SaliqError(
            Cause.INVALID_REQUEST,
            f"{min(spec.model_fields_set)}: a service's model already has its spec.",
        )


def _not_for_a_service(model: object) -> SaliqError:
    return SaliqError(
        Cause.INVALID_REQUEST,
        f"A service cannot take a {type(model).__name__} here. Give the id of one of its models, "
        "or use saliq.explain and saliq.audit, which run a model in this process.",
    )
