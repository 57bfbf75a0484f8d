"""The maps of each class: their mean, and those most and least like it."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from saliq.rendering import pictures
from saliq_schemas.findings import PICTURE_FOLDER, ClassSummary

EXAMPLES = 3
FEWEST_TO_RANK = 3
"""Two maps are equally like each other."""
SIDE = 128
DESCRIPTION = "The mean of a class's maps: the redder, the more evidence for the class lies there."

SmallMap = NDArray[np.float32]


def by_class(
    images: Iterable[tuple[str, str, SmallMap]],
) -> tuple[list[ClassSummary], dict[str, bytes]]:
    """Take each image's name, class and map. Return the classes, and their pictures by path."""
    members: dict[str, dict[str, SmallMap]] = defaultdict(dict)
    for name, label, small in images:
        members[label][name] = small
    classes, files = [], {}
    for number, label in enumerate(sorted(members, key=lambda each: (-len(members[each]), each))):
        names, maps = list(members[label]), np.stack(list(members[label].values()))
        ranked = [names[each] for each in np.argsort(-_likeness(maps), kind="stable")]
        count = min(EXAMPLES, len(names) // 2) if len(names) >= FEWEST_TO_RANK else 0
        path = f"{PICTURE_FOLDER}/class-{number + 1}.png"
        files[path] = _picture(maps.mean(axis=0))
        classes.append(
            ClassSummary(
                label=label,
                images=len(names),
                mean_map=path,
                typical=ranked[:count],
                unusual=ranked[::-1][:count],
            )
        )
    return classes, files


def _likeness(maps: SmallMap) -> SmallMap:
    """Return each map's cosine similarity to the mean of the others. A flat map's is 0."""
    own = maps.reshape(len(maps), -1)
    others = own.sum(axis=0) - own
    lengths = np.linalg.norm(own, axis=1) * np.linalg.norm(others, axis=1)
    return np.asarray(np.einsum("ij,ij->i", own, others) / np.maximum(lengths, 1e-12))


def _picture(mean: SmallMap) -> bytes:
    smooth = Image.fromarray(mean).resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    return pictures.heatmap(np.asarray(smooth, float), "signed", DESCRIPTION)
