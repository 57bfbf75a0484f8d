"""report.html for a comparison."""

from collections import Counter, defaultdict
from collections.abc import Callable
from io import BytesIO

from PIL import Image

from saliq.comparisons.evidence import FALSE_ALARMS
from saliq.rendering import pictures
from saliq.rendering.pages import TEMPLATES, inline
from saliq_schemas.comparisons import Difference, Differences, Movement

PICTURED, SIDE = 100, 360
"""This many images have their maps in the page, with this many pixels on their longer side."""


def render(found: Differences, overlays: Callable[[Difference], list[bytes]]) -> bytes:
    """The items must be ranked."""
    differing = [each for each in found.items if each.outcome in ("changed", "moved")]
    page = TEMPLATES.get_template("comparison.html").render(
        found=found,
        counts=Counter(each.outcome for each in found.items),
        pictured=[(each, list(map(_picture, overlays(each)))) for each in differing[:PICTURED]],
        listed=differing[PICTURED:],
        reasons=by_reason([each for each in found.items if each.outcome == "not_compared"]),
        false_alarms=FALSE_ALARMS,
        placed=_placed,
    )
    return page.encode()


def by_reason(not_compared: list[Difference]) -> list[tuple[str, list[str]]]:
    """Return each reason with its images' names, the commonest reason first."""
    names = defaultdict(list)
    for each in not_compared:
        names[each.sentence].append(each.name)
    return sorted(names.items(), key=lambda each: -len(each[1]))


def _picture(overlay: bytes) -> str | None:
    try:
        return inline(pictures.resized(Image.open(BytesIO(overlay)), SIDE))
    except (OSError, SyntaxError):  # Pillow raises either for a lost or damaged PNG.
        return None


def _placed(movement: Movement) -> str:
    """Return the style that lays the patch over a picture of the whole image."""
    (x, y, width, height), (across, down) = movement.box, movement.image_size
    shares = {"left": x / across, "top": y / down, "width": width / across, "height": height / down}
    return "; ".join(f"{name}: {share:.1%}" for name, share in shares.items())
