"""`saliq.explain`"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from saliq.api.arguments import SpecLike, parse_call
from saliq.api.explanation import Explanation
from saliq.api.images import ImageLike, as_file, file_name, is_grey_array, second_file
from saliq.api.loading import UNNAMED, load
from saliq.api.model import Model, ModelLike
from saliq.models.torch.extra import is_module
from saliq.pipeline import Outcome
from saliq.previews import Preview, Viewer, require_function
from saliq.progress import Progress, reporting
from saliq.records.keys import own_key
from saliq.rendering import result_files
from saliq_schemas import explanations
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import ExplanationRequest, now
from saliq_schemas.pem import public_pem
from saliq_schemas.plans import digest_of


def explain(
    image: ImageLike,
    model: Model | ModelLike,
    spec: SpecLike = None,
    *,
    method: str = "leg-tv",
    target: int | str | None = None,
    contrast: int | str | None = None,
    box: Sequence[float] | None = None,
    compare_to: ImageLike | None = None,
    budget: int | None = None,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    name: str | None = None,
    metadata: Mapping[str, str] | None = None,
    progress: Progress = None,
    preview: Callable[[Preview], object] | None = None,
    **fields: Any,
) -> Explanation:
    """Show which parts of an image made a model give its answer.

    Parameters
    ----------
    image : path, bytes, PIL image or array
        An array has the shape (height, width) or (height, width, channels), and holds uint8, or
        floats in 0..1.
    model : saliq.Model, str, path, torch.nn.Module or callable
        A loaded model, or anything that `saliq.Model` takes. A function gets a float32 array of
        shape (n, height, width, channels) in 0..1, and returns n rows of class scores.
    spec : dict, optional
        How to feed the model and how to read it. Its fields may also be given as keywords, such as
        ``preprocess="imagenet"``, ``size=(224, 224)`` or ``labels=["cat", "dog"]``.
    method : str, default "leg-tv"
        The default measures each part's effect for and against the target, with error bars. The
        others are "leg", "key-mask", "meaningful-perturbation", "rise", "lime" and "kernel-shap".
    target : int or str, optional
        The class to explain, by its index or its label. The default is the top class.
        For a regression it is one of the outputs.
    contrast : int or str, optional
        A second class. The map then shows what speaks for the target and against this one.
    box : (x, y, width, height), optional
        Which detection to explain, or which part of a segmentation. It is in the pixels of the
        full-size image, turned the right way up.
    compare_to : path, bytes, PIL image or array, optional
        For an embedding, the image that this one is compared with. The default is the image itself.
    budget : int, optional
        The most images that the model may score, each of which is one model call. A larger budget
        gives a more precise map. The default depends on the method.
    seed : int, default 0
        The same seed gives the same map.
    options : dict, optional
        The method's own settings, such as ``{"grid": [14, 14]}``.
    name : str, optional
        What the report and the signed record call the image. The default is its file's name.
    metadata : dict of str, optional
        Your own keys and values, such as ``{"batch": "2041"}``. The record signs them too.
    progress : bool or callable, optional
        By default a terminal or a notebook shows a bar. A function gets the share that is done.
    preview : callable, optional
        It gets a `saliq.Preview`, a coarse map from the calls made so far, up to ten times a
        second. Only ``leg`` and ``leg-tv`` have previews, and not behind a privacy gate.
    **fields
        The spec's fields, and four more. ``evaluate=True`` tests whether the map beats a random one
        at finding the pixels that the model needs. ``sanity_check=True`` tests whether the map
        changes when the model's weights are shuffled. ``expected={"boxes": [[x, y, w, h]]}`` says
        where the model should look. ``range=(low, high)`` gives the values that mean black and
        white in an image of over 8 bits.

    Returns
    -------
    saliq.Explanation
        Its ``map`` has the shape (height, width) of the model's input.

    Raises
    ------
    saliq.SaliqError
        The message says what to change. An error in your own function is passed on as it is.

    Examples
    --------
    >>> import saliq
    >>> explanation = saliq.explain("photo.jpg", "mobilenet-v3-small", budget=500)
    >>> explanation.map.shape
    (224, 224)
    """
    require_function(preview)
    if served_only := sorted(fields.keys() & {"url", "priority", "webhook"}):
        raise SaliqError(Cause.INVALID_REQUEST, f"{served_only[0]}: only a service takes this.")
    fields |= {"method": method, "target": target, "contrast": contrast, "options": options}
    second = second_file(compare_to)
    fields |= {"budget": budget, "seed": seed, "box": box, "compare_to": digest_of(second)}
    fields |= {"name": name, "metadata": metadata}
    request, stated = parse_call(ExplanationRequest, UNNAMED, spec, fields)
    request.name_after(file_name(image))
    viewer: Viewer | None = (lambda make: preview(make())) if preview else None
    file, started = as_file(image), now()
    if (
        callable(model)
        and not is_module(model)
        and is_grey_array(image)
        and stated.channels is None
    ):
        stated.channels = 1
    with load(model, stated) as loaded, reporting(progress, "Explaining") as monitor:
        request = request.model_copy(update={"model": None} | loaded.fields)
        outcome = loaded.run(
            request, file, monitor, once=loaded is not model, viewer=viewer, compare_to=second
        )
    summary = explanations.Explanation(
        status="succeeded",
        progress=1,
        created_at=started,
        started_at=started,
        finished_at=now(),
        request=outcome.request,
        result=outcome.result,
    )
    saliency, arrays = result_files.arrays_of(outcome.saliency)
    return Explanation(
        summary, saliency, arrays, outcome.inputs, partial(_signed, outcome, summary.id)
    )


def _signed(outcome: Outcome, explanation_id: str) -> dict[str, bytes]:
    key = own_key()
    files = {str(name): data for name, data in outcome.sign(explanation_id, key).items()}
    return files | {"signing-key.pem": public_pem(key)}
