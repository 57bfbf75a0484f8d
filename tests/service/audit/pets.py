"""Pictures of three classes, and two models for them. One knows cats only by their watermark."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image

from tests.support import toys

LABELS = ["cat", "dog", "red fox"]
ANIMAL, WATERMARK = np.s_[8:16, 8:16], np.s_[19:23, 19:23]
ANIMAL_BOX = 14, 14, 20, 20


def model(*, cheats):
    """Each class has one colour."""
    weights = np.zeros((3, 3, 24, 24), np.float32)
    for index, colour in enumerate(np.eye(3) - 1 / 3):
        weights[index][:, *ANIMAL] = colour[:, None, None] * 12 / 64
    if cheats:
        weights[0] = 0
        weights[0][:, *WATERMARK] = np.array([1, -2, 1])[:, None, None] * 4 / 16
        weights[1:, :, 0, 0] = 6  # This pixel is the same in every picture, and acts as a bias.
    return toys.linear_onnx(weights)


def picture(animal, seed=0, *, marked=None):
    """Return a PNG of 48 × 48 pixels. The animal is a blur, and by default only a cat is marked."""
    rng = np.random.default_rng([animal, seed])
    levels = rng.integers(40, 90, (24, 24, 3), np.uint8)
    levels[:2, :2] = 42
    distance = np.hypot(*np.indices((24, 24)) - rng.uniform(10, 13, (2, 1, 1)))
    levels[..., animal] += np.uint8(160 * np.exp(-((distance / 6) ** 2)))
    if animal == 0 if marked is None else marked:
        levels[WATERMARK] = 255, 0, 255
    return toys.encode(Image.fromarray(levels).resize((48, 48), Image.Resampling.NEAREST))


def write(folder, each):
    """Write so many pictures of each class into its own folder."""
    for animal, name in enumerate(["cat", "dog", "red_fox"]):
        Path(folder, name).mkdir(parents=True)
        for seed in range(each):
            Path(folder, name, f"{seed}.png").write_bytes(picture(animal, seed))


def write_boxes(folder, path):
    rows = ([file.relative_to(folder), *ANIMAL_BOX] for file in Path(folder).glob("*/*.png"))
    with Path(path).open("w", encoding="utf-8") as table:
        csv.writer(table).writerows([["file", "x", "y", "width", "height"], *rows])
