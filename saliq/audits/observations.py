"""What one signed record tells an audit, before any limit is applied."""

from contextlib import suppress
from hashlib import sha256
from zipfile import BadZipFile

from saliq.checks import expected_region
from saliq.checks.trust import called_noise
from saliq.checks.verdict import PARTLY_NOISE
from saliq.records import signing
from saliq.records.provenance import is_outdated
from saliq.rendering import titles
from saliq.stored_maps import Read
from saliq_schemas.audits import Observation, Row, image_folder
from saliq_schemas.errors import SaliqError
from saliq_schemas.explanations import Result
from saliq_schemas.records import Provenance, Statement

DAMAGE = OSError, EOFError, ValueError, LookupError, TypeError, BadZipFile
"""Reading a record or its arrays raises one of these if the file is missing or damaged."""


def read(name: str, files: Read) -> tuple[Row, Observation]:
    """The row has no doubts yet, because some of those depend on the limits."""
    record = files("record")
    statement = signing.read(record)
    facts = Provenance(**statement.predicate)
    result, share = facts.result, expected_region.of_record(facts, files)
    figures = result.evaluation.map.model_dump(exclude={"key_sizes"}) if result.evaluation else {}
    classifies = facts.spec.classifies
    label = (
        titles.distinct_name(result.target, facts.spec) if classifies else titles.subject(result)
    )
    row = Row(
        name=name,
        label=label,
        probability=result.target.probability,
        task=result.task,
        value=result.number,
        outside=share,
        above_error_bars=result.trust.above_error_bars if result.trust else None,
        explanation=facts.id,
        model_sha256=facts.model.sha256,
        image_sha256=statement.digests["image"],
        record_sha256=sha256(record).hexdigest(),
        folder=image_folder(name),
        notes=result.notes,
        trust=result.trust.verdict if result.trust else None,
        trust_reason=result.trust.reason if result.trust else None,
        outdated=is_outdated(facts),
        **figures,
    )
    observation = Observation(
        image_sha256=statement.digests["image"], doubts=_doubts(result), outside=share
    )
    return row, observation


def intact_record(files: Read) -> Statement | None:
    """Return an explanation's record, if it is there with all its results."""
    with suppress(*DAMAGE):
        statement = signing.read(files("record"))
        for result, digest in statement.digests.items():
            if result != "image" and sha256(files(result)).hexdigest() != digest:
                return None
        return statement
    return None


def lost(image_sha256: str) -> Observation:
    """An explanation that is gone counts as doubtful, since it may have been."""
    return Observation(
        image_sha256=image_sha256, doubts=["what its explanation showed is not known"]
    )


def in_words(error: Exception) -> str:
    """Say why a file could not be used, without the paths of this machine."""
    if isinstance(error, SaliqError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return f"saliq could not handle it ({type(error).__name__}: {error})"


def _doubts(result: Result) -> list[str]:
    trust, doubts = result.trust, []
    above = trust.above_error_bars if trust else None
    if result.flat:
        doubts.append("the map is flat")
    elif above is not None and above < PARTLY_NOISE:
        doubts.append("most of the map is within its error bars")
    if called_noise(result):
        doubts.append("the map is mostly noise")
    if trust and trust.beats_random is False:
        doubts.append("the map does not beat a random one")
    if result.sanity and result.sanity.verdict == "failed":
        doubts.append("the map failed the sanity check")
    if result.sanity and result.sanity.verdict == "inconclusive":
        doubts.append("the sanity check was inconclusive")
    if not doubts and trust and trust.verdict == "unreliable":
        doubts.append("the map is unreliable")
    return doubts
