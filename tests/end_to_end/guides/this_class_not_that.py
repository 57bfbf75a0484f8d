import numpy as np

from tests.support.manual import save_coffee


def prepare(reader):
    save_coffee(reader.folder)


def share(explanation, x, y, width, height):
    """Return the share of the map's positive values that lies in a box of the photograph."""
    rows, columns = np.divide(explanation.map.shape, (400, 600))
    positive = explanation.map.clip(min=0)
    down = slice(round(y * rows), round((y + height) * rows))
    across = slice(round(x * columns), round((x + width) * columns))
    return positive[down, across].sum() / positive.sum()


def check(reader):
    assert "espresso 0.85\ncup 0.03\ncoffee mug 0.01\n" in reader.printed
    assert "against coffee mug" in reader.printed
    plain, contrasted = reader.names["plain"], reader.names["contrasted"]
    assert contrasted.model_calls == plain.model_calls
    rim, coffee, spoon = (170, 60, 35, 110), (215, 105, 145, 80), (325, 240, 80, 85)
    assert share(contrasted, *rim) < share(plain, *rim)
    assert share(contrasted, *coffee) > share(plain, *coffee)
    assert share(contrasted, *spoon) > share(plain, *spoon)
