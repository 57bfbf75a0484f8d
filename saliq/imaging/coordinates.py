"""Converting boxes between the upright image's pixels and those of the model's input."""

from saliq.imaging.framing import view_of
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import Region
from saliq_schemas.models import InputSpec
from saliq_schemas.plans import Plan
from saliq_schemas.tasks import Answer, Point, Rectangle


def plan_in_view(plan: Plan, region: Region, spec: InputSpec) -> Plan:
    """Return the plan with its box in the pixels of the model's input, which covers `region`."""
    if plan.box is None:
        return plan
    (rows, columns), (x, y, width, height) = view_of(region, spec), plan.box
    across, down = columns / region.width, rows / region.height
    x, y, width, height = (
        (x - region.x) * across,
        (y - region.y) * down,
        width * across,
        height * down,
    )
    if x >= columns or y >= rows or x + width <= 0 or y + height <= 0:
        raise SaliqError(
            Cause.INVALID_REQUEST, "box: it lies outside the part of the image that the model sees."
        )
    return plan.model_copy(update={"box": (x, y, width, height)})


def answer_in_image(answer: Answer, region: Region, spec: InputSpec) -> Answer:
    """Return the answer with its boxes and its outline in the upright image."""
    rows, columns = view_of(region, spec)
    across, down = region.width / columns, region.height / rows

    def point(x: float, y: float) -> Point:
        return round(region.x + x * across, 2), round(region.y + y * down, 2)

    def box(x: float, y: float, width: float, height: float) -> Rectangle:
        return *point(x, y), round(width * across, 2), round(height * down, 2)

    moved = answer.model_copy(deep=True)
    moved.box = answer.box and box(*answer.box)
    moved.outline = answer.outline and [[point(*at) for at in path] for path in answer.outline]
    for detection in moved.detections or []:
        detection.box = box(*detection.box)
    return moved
