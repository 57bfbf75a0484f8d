from saliq.targets.detection import MISSED
from tests.support import toys
from tests.support.manual import save_coffee


def prepare(reader):
    save_coffee(reader.folder)
    reader.replaced = {"budget=250": "budget=100", "budget=150": "budget=40"}  # DETR is slow.


def check(reader):
    cup, saucer, glint = (reader.names[name] for name in ("cup", "saucer", "glint"))
    assert {each.label for each in cup.result.detections} == {"cup", "spoon", "dining table"}
    x, y, width, height = (
        round(each / 2) for each in cup.result.box
    )  # The input is half the size.
    assert toys.inside(toys.peak(cup.map), (slice(y, y + height), slice(x, x + width)))
    assert MISSED in saucer.notes
    assert glint.target.label == "glint"
    assert glint.map.any()
