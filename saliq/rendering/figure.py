"""A map as a Matplotlib figure."""

from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from PIL import Image

from saliq.arrays import Floats
from saliq.rendering import pictures
from saliq_schemas.explanations import Result

ENDS = {
    "signed": ("against", "for"),
    "magnitude": ("no effect", "large effect"),
    "rank": ("later", "first"),
    "mask": ("outside", "inside"),
}
"""These words say what the first and the last colour mean, for each kind of map."""


def draw(ax: Axes | None, overlay: Image.Image, shown: Floats, result: Result, title: str) -> Axes:
    """Draw the overlay with its title and its colour bar, on new axes if `ax` is None."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(layout="constrained")
    kind, (width, height) = result.picture_kind, result.image_size or overlay.size
    ax.imshow(overlay, extent=(0, width, height, 0))
    ax.set_title(fill(title, 60), parse_math=False)
    ax.set_axis_off()
    colours = ScalarMappable(Normalize(0, 1), ListedColormap(pictures.legend(kind)))
    bar = ax.figure.colorbar(colours, cax=ax.inset_axes((1.03, 0, 0.035, 1)))
    ends = pictures.legend_ends(kind, float(np.abs(shown).max()))
    values = [f"top {100 * end:g}%" if kind == "rank" else f"{end:.2g}" for end in ends]
    bar.set_ticks(
        [0, 1], labels=[f"{v} ({word})" for v, word in zip(values, ENDS[kind], strict=True)]
    )
    return ax
