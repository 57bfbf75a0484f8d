"""`saliq.Explanation`"""

import os
from collections.abc import Callable
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from saliq.rendering import pictures, titles
from saliq_schemas import explanations
from saliq_schemas.checks import Trust
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import FILE_LINKS, Prediction
from saliq_schemas.records import INPUTS
from saliq_schemas.text import for_a_terminal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Explanation:
    """A saliency map, with the model's prediction and how far to trust the map.

    `saliq.explain` and `saliq.Client.explain` return one. No picture is drawn and nothing is signed
    until you ask for it.

    Attributes
    ----------
    map : float32 array of shape (height, width)
        It has the size of the model's input, and larger is more important. ``result.map_kind`` says
        what the values are, and ``result.region`` which box of the image they cover.
    arrays : dict of arrays
        The numbers behind the map. For the default method they include the unsmoothed estimate
        ``leg`` and its ``standard_error``, each of shape (channels, rows, columns).
    target : Prediction
        The class that was explained, with its ``index``, ``label`` and ``probability``.
        For other kinds of model, ``result`` has the ``value``, ``similarity`` or ``score``.
    top : list of Prediction, or None
        The five likeliest classes, unless a privacy gate withholds them.
    trust : Trust
        Its ``verdict`` is "reliable", "weak" or "unreliable", and its ``reason`` says why and what
        to do. Both are None in a result that saliq 0.1.0 made.
    notes : list of str
        What limits this map, and what saliq assumed.
    model_calls : int
        How many images the model scored.
    name : str or None
        The name that it was given, or else that of the image's file.
    metadata : dict of str
        The keys and values that it was given.
    model : str
        The model that ran. A service's model is named with its version, as ``"mine@2"``.
    model_version : int or None
        That version alone.
    result, request
        Every field of the result, and the request with its defaults, as in the REST API.

    Examples
    --------
    >>> explanation = saliq.explain("photo.jpg", "mobilenet-v3-small")
    >>> explanation.target.label
    'Egyptian cat'
    >>> explanation.plot()
    >>> explanation.save("photo-saliq")
    """

    def __init__(
        self,
        summary: explanations.Explanation,
        map: NDArray[np.float32],
        arrays: dict[str, NDArray[Any]],
        inputs: dict[str, bytes],
        files: Callable[[], dict[str, bytes]],
    ) -> None:
        """`files` makes or fetches the result's files, its record and the public key.

        `inputs` are the image and any `compare_to`. If they are left out, `files` gives those too.
        """
        if summary.result is None or summary.result.trust is None:
            raise SaliqError(Cause.CONFLICT, f"It has no results: the status is {summary.status}.")
        self._summary, self._inputs, self._make_files = summary, inputs, files
        self.map, self.arrays = map, arrays
        self.id, self.request, self.result = summary.id, summary.request, summary.result
        self.name, self.metadata = summary.name, summary.metadata
        self.model, self.model_version = summary.model, summary.model_version
        self.target: Prediction = summary.result.target
        self.contrast, self.top = summary.result.contrast, summary.result.top
        self.trust: Trust = summary.result.trust
        self.notes, self.model_calls = summary.result.notes, summary.result.model_calls

    def overlay(self) -> Image.Image:
        """Return the map over the photograph, as a PIL image of at most 1,024 pixels a side.

        A detection's box or a region's outline is green.

        Examples
        --------
        >>> explanation.overlay().save("overlay.png")
        """
        image, result = pictures.photograph(self._input, self.request), self.result
        return pictures.overlay(
            image, result.region, self._shown, result.picture_kind, answer=result
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Show the figure with Matplotlib: the overlay, the class and a colour bar.

        It is the picture that `save` writes as ``figure.png``.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure is made. The axes count the image's own pixels.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> explanation.plot().figure.savefig("figure.png")
        """
        picture, (left, top, width, height) = self._figure()
        if ax is None:
            from matplotlib import pyplot

            inches = picture.width / 150, picture.height / 150
            ax = pyplot.figure(figsize=inches, dpi=150).add_axes((0, 0, 1, 1))
        across, down = np.divide(self.result.image_size or (width, height), (width, height))
        right, bottom = picture.width - left, picture.height - top
        extent = -left * across, right * across, bottom * down, -top * down
        ax.imshow(picture, extent=extent, aspect=across / down)
        ax.set_axis_off()
        return ax

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the arrays, the pictures, the report and the signed record into a folder.

        Parameters
        ----------
        folder : path
            It is made if need be. The files of an earlier explanation in it are replaced.

        Returns
        -------
        pathlib.Path
            The folder, which `saliq.verify` checks. Its ``signing-key.pem`` is the public key.

        Examples
        --------
        >>> (explanation.save("photo-saliq") / "report.html").exists()
        True
        """
        from saliq.rendering import figure, report

        files = {name: data for name, data in self._files.items() if name not in INPUTS}
        read = (self._files | self._inputs).__getitem__
        files |= {"report.html": report.render(read), "figure.png": figure.render(read)}
        summary = self._summary.model_dump_json(indent=2, exclude={"links"})
        files["explanation.json"] = summary.encode()
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for earlier in FILE_LINKS.values():  # The new record would not cover them.
            (folder / earlier).unlink(missing_ok=True)
        for name, data in files.items():
            (folder / name).write_bytes(data)
        return folder

    def __str__(self) -> str:
        result = self.result
        return for_a_terminal([titles.title(result), titles.verdict(result), *self._details()])

    def _details(self) -> list[str]:
        result = self.result
        place = f" on {result.device}" if result.device else ""
        lines = [f"{self.model_calls} model calls{place}", self.trust.summary, *self.notes]
        if result.sanity:
            lines.append(f"sanity check: {result.sanity.verdict}")
        if judged := result.evaluation:
            for figure in ("key_size", "deletion", "insertion"):
                ours, random = getattr(judged.map, figure), getattr(judged.random, figure)
                if ours is not None:
                    name = figure.replace("_", " ")
                    lines.append(f"{name} {ours:.3f} (a random map: {random:.3f})")
        return lines

    def __repr__(self) -> str:
        return f"<saliq.Explanation of {titles.title(self.result)}, by {self.request.method}>"

    def _repr_html_(self) -> str:
        picture = pictures.data_url(pictures.jpeg(self._figure()[0], 960), "jpeg")
        title, verdict = escape(titles.title(self.result)), escape(titles.verdict(self.result))
        text = "<br>".join([f"<b>{title}</b>", *map(escape, self._details())])
        return (
            f"<p><b>{verdict}</b></p>"
            f'<img src="{picture}" alt="The map for {title}" style="max-height: 30em"><p>{text}</p>'
        )

    @cached_property
    def _files(self) -> dict[str, bytes]:
        return self._make_files()

    def _input(self, name: str) -> bytes:
        return (self._inputs or self._files)[name]

    @property
    def _shown(self) -> NDArray[Any]:
        return self.arrays["signed"] if self.result.picture_kind == "signed" else self.map

    def _figure(self) -> tuple[Image.Image, tuple[int, int, int, int]]:
        from saliq.rendering import figure

        kind = self.result.picture_kind
        return figure.draw(self._input, self._shown, kind, self.request, self.result)
