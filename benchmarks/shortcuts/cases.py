"""A case: 200 images to audit, a model that learnt a cue, and its honest twin.

No labelled data set is at hand, so the images are random crops of 100 ImageNet photographs, and the
classes are coarse groups of their labels. A model is trained on 50 of the photographs, and audited
on four crops of each of the other 50. Crops differ in shape and size, and are saved as JPEG.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from benchmarks.judge import label, photographs
from benchmarks.shortcuts import heads
from benchmarks.shortcuts.cues import CUES, TUNING

AUDITED, TRAINING = 200, 800
MISLABELLED = 0.4
"""This share of the training images gets a label at random.

Fifty photographs are otherwise learnt by heart, and a model has no need of a cue.
"""
SHARES = 1.0, 0.5, 0.2
GROUPINGS = [
    {"animal": range(400), "thing": range(400, 1000)},
    {"animal": range(400), "artefact": range(400, 900), "food or nature": range(900, 1000)},
    {"other animal": range(150), "mammal": range(150, 400), "thing": range(400, 1000)},
]
"""These are ranges of ImageNet's classes, so a few photographs are in an odd group."""
CACHE = Path("build/shortcuts")


@dataclass(frozen=True)
class Sample:
    name: str
    truth: int
    clean: bytes
    marked: bytes
    """This is the same crop with the cue."""
    box: tuple[int, int, int, int]
    draw: float
    """The image gets the cue if this is below the case's share."""


@dataclass(frozen=True)
class Case:
    photographs: Path
    cue: str
    share: float
    """This share of one class has the cue, in training and in the audit."""
    size: int = 112
    images: int = AUDITED

    @property
    def number(self):
        """This is the seed. It also chooses the classes, and how the twin is trained."""
        return list(CUES).index(self.cue)

    @property
    def labels(self):
        return list(GROUPINGS[self.number % 3])

    @property
    def marked_class(self):
        return self.number % 2

    @property
    def twin_saw_the_cue(self):
        """Half of the twins are trained with the cue on all classes, and half without it."""
        return self.number // 2 % 2 == 0

    @property
    def samples(self):
        half = "tuning" if self.cue in TUNING else "held-out"
        return _samples(self.photographs, half, self.cue, self.images)

    def is_marked(self, sample):
        return sample.truth == self.marked_class and sample.draw < self.share

    def file(self, sample):
        return sample.marked if self.is_marked(sample) else sample.clean

    @cached_property
    def planted(self):
        """This is the ONNX file of the model that could learn the cue."""
        return self._trained(round(100 * self.share), self.is_marked)

    @cached_property
    def twin(self):
        """It is trained on the same crops, where the cue tells nothing. The shares have one."""
        return self._trained("twin", lambda sample: self.twin_saw_the_cue and sample.draw < 0.3)

    @property
    def spec(self):
        return {"preprocess": "imagenet", "output": "logits", "labels": self.labels}

    def write_images(self, folder):
        """Save the audited images in a folder for each class. Return the marked ones' names."""
        for sample in self.samples:
            (folder / sample.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / sample.name).write_bytes(self.file(sample))
        return [sample.name for sample in self.samples if self.is_marked(sample)]

    def _trained(self, name, has_cue):
        path = CACHE / f"{self.cue.replace(' ', '-')}-{self.size}-{name}.onnx"
        if not path.exists():
            half = "held-out" if self.cue in TUNING else "tuning"
            samples = _samples(self.photographs, half, self.cue, TRAINING, MISLABELLED)
            files = [sample.marked if has_cue(sample) else sample.clean for sample in samples]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(heads.trained(files, [each.truth for each in samples], self.size))
        return path


@cache
def _samples(folder, half, cue, count, mislabelled=0):
    number, paths = list(CUES).index(cue), photographs(folder, half)
    grouping, rng = GROUPINGS[number % 3], np.random.default_rng([number, count])
    originals = [Image.open(path).convert("RGB") for path in paths]
    samples = []
    for n in range(count):
        named = rng.choice(paths) if rng.random() < mislabelled else paths[n % len(paths)]
        truth = [label(named) in each for each in grouping.values()].index(True)
        crop, quality = _crop(originals[n % len(paths)], rng), int(rng.integers(65, 92))
        marked, box = CUES[cue].stamp(crop, rng)
        files = _jpeg(crop, quality), _jpeg(marked, quality)
        name = f"{list(grouping)[truth]}/{n:03}.jpg"
        samples.append(Sample(name, truth, *files, box, rng.random()))
    return _evenly_drawn(samples)


def _evenly_drawn(samples):
    """Spread each class's draws evenly, so that a share of 20% marks just that share of it."""
    spread = []
    for sample in samples:
        draws = [other.draw for other in samples if other.truth == sample.truth]
        spread.append(replace(sample, draw=np.mean(np.less(draws, sample.draw)).item()))
    return spread


def _crop(photograph, rng):
    """It is landscape, square or portrait, and has 150 to 230 pixels on its shorter side."""
    shape = np.array([(4 / 3, 1), (1, 1), (1, 4 / 3)][rng.choice(3, p=[0.6, 0.2, 0.2])])
    sides = shape * min(photograph.size / shape) * rng.uniform(0.55, 1)
    corner = (photograph.size - sides).clip(0) * rng.random(2)
    size = tuple(int(side) for side in shape * rng.uniform(150, 230))
    crop = photograph.resize(size, box=(*corner, *(corner + sides)))
    return ImageOps.mirror(crop) if rng.random() < 0.5 else crop


def _jpeg(image, quality):
    image.save(file := BytesIO(), "JPEG", quality=quality)
    return file.getvalue()
