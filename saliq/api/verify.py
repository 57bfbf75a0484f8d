"""`saliq.verify`"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from zipfile import is_zipfile

from saliq.api.arguments import PathLike, SpecLike, parse_spec
from saliq.progress import Progress, reporting
from saliq.records import signing, verification
from saliq.records.signing import unverified
from saliq_schemas.endpoints import is_url
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import ModelSpec
from saliq_schemas.records import AUDIT, ModelIdentity, Provenance, Statement

if TYPE_CHECKING:
    from saliq.api.images import ImageLike
    from saliq.api.model import Model, ModelLike

TOLERANCE, COARSE_TOLERANCE = 0.001, 0.05


@dataclass(frozen=True)
class Verification:
    """What `saliq.verify` checked. Whatever it does not list was not checked.

    Attributes
    ----------
    statement : Statement
        What was signed. Its ``predicate`` has an explanation's facts, or an audit's verdict.
    files : list of str
        The files that match their signed digests, by their names in the record or the audit.
    model : ModelIdentity or None
        The record's model, whose ``basis`` says how far its identity is known. An audit has None.
    difference : float or None
        By how much the replay differs, as a share of the largest value. Without one it is None.
    tolerance : float
        The largest difference that was allowed.
    """

    statement: Statement = field(repr=False)
    files: list[str]
    model: ModelIdentity | None
    difference: float | None
    tolerance: float

    def __str__(self) -> str:
        if self.model is None:
            return f"The signature is good, and the audit's {len(self.files)} files are unchanged."
        lines = [
            f"The signature is good. Files checked: {', '.join(self.files) or 'none'}.",
            f"Model: {self.model.name}. {self.model.basis}",
        ]
        if self.difference is not None:
            lines.append(_replay_in_words(self.difference, self.tolerance))
        return "\n".join(lines)


def verify(
    record: PathLike,
    key: PathLike | bytes,
    files: PathLike | Iterable[PathLike] = (),
    *,
    image: "ImageLike | None" = None,
    compare_to: "ImageLike | None" = None,
    replay: bool = False,
    model: "Model | ModelLike | None" = None,
    spec: SpecLike = None,
    tolerance: float | None = None,
    progress: Progress = None,
) -> Verification:
    """Check that an explanation or an audit is unchanged since it was signed.

    A record is the signed statement of how an explanation was made, with its files' digests. To
    replay it is to make its map again and compare the two. None of this needs a service.

    Parameters
    ----------
    record : path
        A record, a service's ``bundle.zip``, a folder that `saliq.Explanation.save` wrote, or an
        audit's folder or its ``manifest``. All the signed files in a zip or a folder are checked.
    key : path or bytes
        The signer's public key in PEM, from a place that you trust.
    files : list of paths, optional
        More files that the record must name: the image, results, or the ONNX file.
    image : path, bytes, PIL image or array, optional
        The image, as it was given to `saliq.explain`. A saved folder does not hold it.
    compare_to : path, bytes, PIL image or array, optional
        The second image, if an embedding was compared with one.
    replay : bool, default False
        Whether to make the map again and compare it. That needs the image and the model.
    model : saliq.Model, str, path, torch.nn.Module or callable, optional
        It is refused if its digests differ from the record's. A function or a prediction URL has
        none, so only a replay checks it. A replay needs no built-in or bundled model to be named.
    spec : dict, optional
        The ``headers`` for a prediction URL. All else about the model comes from the record.
    tolerance : float, optional
        By how much a replay may differ, as a share of the largest value. The default is 0.001, or
        0.05 if a GPU made the record in TF32 or float16.
    progress : bool or callable, optional
        By default a terminal or a notebook shows a replay's bar.

    Returns
    -------
    saliq.Verification
        It lists what was checked.

    Raises
    ------
    saliq.Unverified
        A check failed, or one that was asked for cannot be made.

    Examples
    --------
    >>> folder = saliq.explain("photo.jpg", "mobilenet-v3-small").save("photo-saliq")
    >>> saliq.verify(folder, "key.pem", image="photo.jpg", replay=True).difference
    0.0
    """
    given, keys, stated = Path(record), public_keys(key), parse_spec(spec, {})
    path = verification.signed_file_in(given) if given.is_dir() else given
    more = [Path(each) for each in ([files] if isinstance(files, str | os.PathLike) else files)]
    with TemporaryDirectory(prefix="saliq-") as scratch:
        signed, beside, graph = verification.read_record(path, Path(scratch, "bundle"))
        statement = signing.verify(signed, keys)
        verification.digests_of(statement)  # It refuses a kind of statement that is not known.
        is_audit = statement.predicate_type == AUDIT
        if given.is_dir() and not is_audit:
            beside = verification.saved_files(statement, given)
        named = [*beside.items(), *((each.name, each) for each in more)]
        for name, picture in ("image", image), ("compare_to", compare_to):
            if picture is not None:
                named.append((name, _written(picture, Path(scratch, name))))
        known = {verification.identify(statement, name, file): file for name, file in named}
        if "image" in known and statement.digests.get("compare_to") == statement.digests["image"]:
            known["compare_to"] = known["image"]
        if is_zipfile(path):
            verification.whole_bundle(statement, known)
        if is_audit:
            if replay or model is not None:
                raise unverified(
                    "An audit cannot be replayed as a whole. Replay its images' records."
                )
            checked = verification.audit_files(statement, path.parent, keys)
            names = [file.relative_to(path.parent).as_posix() for file in checked]
            return Verification(statement, names, None, None, TOLERANCE)
        facts = Provenance(**statement.predicate)
        if onnx_file := _onnx_file(facts, model):
            graph, model = onnx_file, None
        if graph:
            verification.require_model(statement, graph)
            known[verification.MODEL] = graph
        if tolerance is None:
            tolerance = COARSE_TOLERANCE if facts.result.precision else TOLERANCE
        difference = None
        if replay:
            difference = _replay(facts, known, model, stated, progress)
            if not difference <= tolerance:
                raise unverified(_replay_in_words(difference, tolerance))
        elif model is not None:
            raise unverified("This model is not an ONNX file, so only a replay can check it.")
    return Verification(statement, list(known), facts.model, difference, tolerance)


def public_keys(key: PathLike | bytes) -> bytes:
    if isinstance(key, str) and "-----BEGIN" in key:
        return key.encode()
    if isinstance(key, str | os.PathLike):
        return Path(key).read_bytes()
    if not isinstance(key, bytes):
        raise SaliqError(Cause.INVALID_REQUEST, "key: give a public key in PEM, or its path.")
    return key


def _written(image: "ImageLike", path: Path) -> Path:
    from saliq.api.images import as_file

    path.write_bytes(as_file(image))
    return path


def _onnx_file(facts: Provenance, model: object) -> Path | None:
    """Return the ONNX file that `model` names. A model that must be run has none."""
    if not isinstance(model, str | os.PathLike) or facts.model.sha256 is None:
        return None
    from saliq.models.builtin.catalogue import BUILT_IN
    from saliq.models.opening import locate

    name = os.fspath(model)
    if is_url(name) or (isinstance(model, str) and name in BUILT_IN):
        return None
    return locate(name, ModelSpec(file=facts.spec.file)).graph


def _replay(
    facts: Provenance,
    files: dict[str, Path],
    model: "Model | ModelLike | None",
    spec: ModelSpec,
    progress: Progress,
) -> float:
    from saliq.records import recorded_model, replay  # Other checks need none of the pipeline.

    replay.require_replayable(facts, files)
    with (
        recorded_model.opened(facts, files, model, spec) as source,
        reporting(progress, "Replaying") as monitor,
    ):
        return replay.difference(facts, files, source, monitor)


def _replay_in_words(difference: float, tolerance: float) -> str:
    return f"The replay differs by {difference:.2g}; the tolerance is {tolerance:g}."
