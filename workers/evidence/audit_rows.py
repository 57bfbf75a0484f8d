"""An audit's line for each image, and its verdict."""

from hashlib import sha256

from schemas.audits import Audit, Row, Thresholds, Verdict
from schemas.explanations import Result
from workers.evidence import signing

LEAST_ABOVE_ERROR_BARS = 0.5


def row(name: str, record: bytes, thresholds: Thresholds) -> Row:
    statement = signing.read(record)
    result = Result(**statement.predicate["result"])
    figures = result.evaluation.map.model_dump(exclude={"key_sizes"}) if result.evaluation else {}
    return Row(
        name=name,
        doubts=_doubts(result, thresholds),
        label=result.target.label or f"class {result.target.index}",
        probability=result.target.probability,
        outside=result.outside,
        above_error_bars=result.trust.above_error_bars if result.trust else None,
        explanation=statement.predicate["id"],
        model_sha256=statement.predicate["model"]["sha256"],
        image_sha256=statement.digests["image"],
        record_sha256=sha256(record).hexdigest(),
        **figures,
    )


def _doubts(result: Result, thresholds: Thresholds) -> list[str]:
    trust, outside = result.trust, result.outside or 0
    above = 1 if trust is None or trust.above_error_bars is None else trust.above_error_bars
    tests = {
        f"{outside:.0%} of the saliency is outside the expected region": outside
        > thresholds.max_outside,
        "the map is flat": result.flat,
        "most of the map is within its error bars": above < LEAST_ABOVE_ERROR_BARS
        and not result.flat,
        "the map does not beat a random one": trust and trust.beats_random is False,
        "the map failed the sanity check": result.sanity and result.sanity.verdict == "failed",
    }
    return [doubt for doubt, found in tests.items() if found]


def doubtful_first(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda r: (-len(r.doubts), not r.error, -(r.outside or 0), r.name))


def verdict(audit: Audit, rows: list[Row], thresholds: Thresholds) -> Verdict:
    """An audit in which nothing was explained has shown nothing, and does not pass."""
    doubtful, failed = sum(bool(r.doubts) for r in rows), sum(bool(r.error) for r in rows)
    passed = failed < len(rows) and (
        doubtful / (len(rows) - failed) <= thresholds.max_doubtful
        and failed / len(rows) <= thresholds.max_failed
    )
    audit = audit.model_copy(update={"images": len(rows)})
    return Verdict(
        audit=audit, thresholds=thresholds, doubtful=doubtful, failed=failed, passed=passed
    )
