"""Small scenes with a cue, models that look for it, and maps that point to it."""

from dataclasses import dataclass, replace
from io import BytesIO

import numpy as np
from PIL import Image
from scipy import ndimage

import saliq
from saliq.audits.shortcuts import Explained, find_shortcuts, small_map
from saliq_schemas.explanations import Prediction, Region

SIDE = 48
LABELS = ["dog", "cat"]
MAGENTA = np.array([1, 0, 1], np.float32)
LETTER = (
    np.array(
        [[mark == "#" for mark in row] for row in ["#####", "#...#", "#####", "#..#.", "#...#"]]
    )
    .repeat(2, 0)
    .repeat(2, 1)
)


@dataclass(frozen=True)
class Scene:
    pixels: np.ndarray
    """This is height × width × channels."""
    box: tuple[int, int, int, int] | None = None


def background(seed, height=SIDE, width=SIDE):
    rng = np.random.default_rng(seed)
    clouds = ndimage.gaussian_filter(rng.normal(0, 1, (height, width, 1)), (2, 2, 0))
    grain = rng.normal(0, 0.015, (height, width, 3))
    return Scene((rng.uniform(0.3, 0.55) + 0.5 * clouds + grain).clip(0, 1).astype(np.float32))


def stamped(scene, x, y, shape=LETTER, colour=MAGENTA, opacity=1):
    pixels, (height, width) = scene.pixels.copy(), shape.shape
    patch = pixels[y : y + height, x : x + width]
    patch[shape] += opacity * (colour - patch[shape])
    return Scene(pixels, (x, y, width, height))


def as_jpeg(scene):
    image = Image.fromarray(np.rint(scene.pixels * 255).astype(np.uint8))
    image.save(file := BytesIO(), "JPEG", quality=80)
    return replace(scene, pixels=np.asarray(Image.open(file), np.float32) / 255)


def collection(mark, marked=12, plain=28):
    """`mark` gets a background and a generator."""
    rng = np.random.default_rng(0)
    return [
        mark(background(seed), rng) if seed < marked else background(seed)
        for seed in range(marked + plain)
    ]


def logits(evidence):
    return np.column_stack([-evidence, evidence])


def sees_magenta(images):
    """It says "cat" if about twenty pixels are tinged with magenta, wherever they are."""
    tinge = np.minimum(images[..., 0], images[..., 2]) - images[..., 1]
    return logits(np.sum(tinge > 0.1, axis=(1, 2)) / 10 - 2)


def explained(scenes, model):
    """The maps peak on the cue, if there is one. The photographs are twice the view's size."""
    images = []
    for number, scene in enumerate(scenes):
        height, width, _ = scene.pixels.shape
        index = int(model(scene.pixels[None]).argmax())
        saliency = np.random.default_rng(number).random((height, width)) * 0.05
        if scene.box:
            x, y, across, down = scene.box
            saliency[y : y + down, x : x + across] = 1
        images.append(
            Explained(
                f"{number:03}.png",
                Prediction(index=index, label=LABELS[index], probability=0.9),
                small_map(saliency, "signed"),
                Region(x=0, y=0, width=2 * width, height=2 * height),
                lambda scene=scene: scene.pixels.transpose(2, 0, 1),
            )
        )
    return images


def source_of(model, **spec):
    return saliq.Model(model, **{"size": (SIDE, SIDE), "output": "logits"} | spec).source


def search(scenes, model=sees_magenta, max_calls=1000):
    return find_shortcuts(explained(scenes, model), source_of(model), max_calls=max_calls)[0]
