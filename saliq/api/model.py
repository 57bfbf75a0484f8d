"""`saliq.Model`"""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from saliq import imaging, pipeline
from saliq.api.arguments import parse_spec
from saliq.measurement.journal import Journal
from saliq.measurement.measure import Monitor
from saliq.measurement.sources import Source
from saliq.models.callable import Function, FunctionOpener
from saliq.models.opening import open_source, shown_name
from saliq.models.torch.extra import is_module
from saliq.previews import Viewer
from saliq_schemas.endpoints import is_url
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import ExplanationRequest
from saliq_schemas.limits import MAX_INPUT_SIDE
from saliq_schemas.models import FullSpec, ModelSpec

ModelLike = str | os.PathLike[str] | Function


class Model:
    """A model that is loaded once, to explain many images.

    Loading tries the model on a few test images, to find out what kind of scores it returns.
    One that is not a classifier needs its ``task``, such as ``"regression"``.

    Parameters
    ----------
    source : str, path, torch.nn.Module or callable
        A built-in model's id, an ONNX file, a folder or ``hf://OWNER/NAME`` with an ONNX file or a
        classifier of transformers or timm, a prediction URL, a torch module, or a function.
        A function gets a float32 array of shape (n, height, width, channels) in 0..1, and returns
        n rows of class scores. A module needs ``preprocess``. It gets a tensor of shape
        (n, channels, height, width) on its own device, in eval mode, and is left as it was found.
    **spec
        How to feed the model and how to read it, such as ``preprocess="imagenet"``,
        ``size=(224, 224)`` or ``labels=["cat", "dog"]``. The manual lists them under Models.
        Without a ``size``, a module of timm or transformers gets the one in its config. Any other
        module or function gets each image at its own size.

    Attributes
    ----------
    name : str
        The model's name in signed records.
    spec : FullSpec or ModelSpec
        How the model is fed and read, with all that saliq found out. For a function or a module
        without a ``size``, it has only what you stated.

    Examples
    --------
    >>> model = saliq.Model("mine.onnx", preprocess="imagenet")
    >>> maps = [saliq.explain(path, model).map for path in ["a.jpg", "b.jpg"]]
    >>> model = saliq.Model(torchvision.models.resnet18(weights="DEFAULT"), preprocess="imagenet")
    >>> model = saliq.Model("hf://microsoft/resnet-50")
    """

    def __init__(self, source: ModelLike, **spec: Any) -> None:
        stated = parse_spec(None, spec)
        self._connections = ExitStack()
        self._open_at: Callable[[tuple[int, int]], Source] | None = None
        self._source: Source | None = None
        self._is_module = is_module(source)
        self.is_users_code = callable(source)
        """No digest covers a function or a module: that of its weights leaves out its code."""
        if isinstance(source, str | os.PathLike):
            # A path object is always a file, also if its name is that of a built-in model.
            named = source if isinstance(source, str) else str(Path(source).absolute())
            self._source = self._connections.enter_context(open_source(named, stated))
            self.name = shown_name(named)
        elif callable(source):
            stated.require_local(but="max_batch")
            self.name = getattr(source, "__name__", type(source).__name__)
            if self._is_module:
                from saliq.models.torch.source import ModuleOpener

                self._open_at = opener = ModuleOpener(source, stated)
                stated = opener.spec
            else:
                self._open_at = FunctionOpener(source, stated)
            if stated.size:
                self._source = self._open_at(stated.size)
        else:
            raise SaliqError(
                Cause.INVALID_MODEL,
                f"A {type(source).__name__} is not a model. Give a name, a path, a URL, a torch "
                "module, or a function from a batch of images to their scores.",
            )
        self.spec: FullSpec | ModelSpec = self._source.spec if self._source else stated

    def source_for(self, file: bytes, request: ExplanationRequest) -> Source:
        """Return what measures this image. Test images count only if they are scored now."""
        if self._open_at is None or self.spec.size:
            return replace(self.source, probe_calls=0)
        self._source = source = self._open_at(self._size_of(file, request))
        return source

    def _size_of(self, file: bytes, request: ExplanationRequest) -> tuple[int, int]:
        width, height = imaging.check(file, range=request.range or self.spec.range)
        if max(width, height) > MAX_INPUT_SIDE:
            raise SaliqError(
                Cause.TOO_LARGE,
                f"The image is {width} × {height}, and a model's input may have {MAX_INPUT_SIDE} "
                "pixels a side. Give spec.size: the [height, width] that the model takes.",
            )
        return height, width

    @property
    def source(self) -> Source:
        """Return the loaded model, with the calls that its test images took.

        A torch module may have been trained or moved since, so it is looked at again.
        """
        if self._is_module and self._open_at and self.spec.size:
            self._source = self._open_at(self.spec.size)
            self.spec = self._source.spec
        if self._source is None:
            raise SaliqError(Cause.INVALID_MODEL, "Give spec.size: [height, width].")
        return self._source

    @property
    def fields(self) -> dict[str, str]:
        """Return the field by which a request names this model."""
        return {"url" if is_url(self.name) else "model": self.name}

    def run(
        self,
        request: ExplanationRequest,
        file: bytes,
        monitor: Monitor,
        *,
        once: bool = False,
        viewer: Viewer | None = None,
        compare_to: bytes | None = None,
    ) -> pipeline.Outcome:
        """Run the pipeline. With `once`, the model was loaded for this, and so at its expense."""
        source = self._source if once and self._source else self.source_for(file, request)
        return pipeline.explain(
            source, request, file, Journal(), monitor, viewer=viewer, compare_to=compare_to
        )

    def close(self) -> None:
        """Close the connections to a prediction URL. Other models need no closing."""
        self._connections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"saliq.Model({self.name!r})"
