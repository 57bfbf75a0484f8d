"""`saliq.audit`"""

from typing import Any

from saliq.api.arguments import PathLike, SpecLike
from saliq.api.loading import UNNAMED, load
from saliq.api.model import Model, ModelLike
from saliq.audits import here, tasks
from saliq.audits.result import Audit
from saliq.progress import Progress, reporting


def audit(
    folder: PathLike,
    model: Model | ModelLike,
    spec: SpecLike = None,
    *,
    boxes: PathLike | None = None,
    masks: PathLike | None = None,
    truth: PathLike | None = None,
    max_shortcuts: int | None = None,
    max_outside: float | None = None,
    max_doubtful: float | None = None,
    max_failed: float | None = None,
    out: PathLike | None = None,
    model_version: str | None = None,
    progress: Progress = None,
    **fields: Any,
) -> Audit:
    """Explain every image in a folder, look for shortcuts, and write a signed report.

    A *shortcut* is something that a model uses in place of the thing itself, such as a watermark.
    An image is *doubtful* if its map cannot be relied on, or lies outside its boxes or its mask.

    Call it again to go on after an interruption. Only new, changed and failed images are explained.

    Parameters
    ----------
    folder : path or str
        A folder, or a prefix written as ``"s3://bucket/prefix"``. Its subfolders are audited too.
        A file that cannot be read counts as not explained.
    model : saliq.Model, str, path, torch.nn.Module or callable
        A loaded model, or anything that `saliq.Model` takes. A function without a ``size`` gets
        each image at its own size.
    spec : dict, optional
        How to feed the model and how to read it. Its fields may also be given as keywords.
    boxes : path, optional
        Where the model should look: a COCO file whose name ends in .json, or a CSV table with the
        columns file, x, y, width and height.
    masks : path, optional
        A folder or an ``s3://`` prefix of masks that are named like the images.
    truth : "folders" or path, optional
        The true labels: the names of the folder's subfolders, or a CSV table with the columns file
        and label. The findings then have the accuracy, and each error is explained.
    max_shortcuts : int, optional
        The most shortcuts with which the audit passes. It does not pass if the search for them is
        incomplete, or if more images lack a map than ``max_failed`` allows.
    max_outside : float, optional
        An image is doubtful if a larger share of its saliency lies outside its region.
    max_doubtful, max_failed : float, optional
        The largest shares of doubtful and of unexplained images with which the audit passes. Once
        one of them or ``max_outside`` is set, both are 0 unless you state them.
    out : path, optional
        The folder to write. The default is FOLDER-audit in the working directory.
    model_version : str, optional
        saliq cannot tell whether a function or a torch module has changed, so each call explains
        all the images again. State a version to go on from earlier calls with that same version.
    progress : bool or callable, optional
        By default a terminal or a notebook shows a bar. A function gets the share that is done.
    **fields
        The keywords of `saliq.explain`, such as ``method``, ``budget`` and ``evaluate``.

    Returns
    -------
    saliq.Audit
        It has ``passed``, the ``findings``, the ``rows`` and the path of the ``report``.

    Raises
    ------
    saliq.Conflict
        The folder `out` holds an audit with another model or request.
    Exception
        An error in your own function stops the audit, and is passed on as it is.

    Examples
    --------
    >>> audit = saliq.audit("photos", "mobilenet-v3-small", boxes="boxes.csv", max_outside=0.5)
    >>> audit.passed, str(audit.report)
    (True, 'photos-audit/report.html')
    """
    fields |= {"max_outside": max_outside, "max_doubtful": max_doubtful, "max_failed": max_failed}
    fields |= {"max_shortcuts": max_shortcuts, "boxes": boxes, "masks": masks, "truth": truth}
    task = tasks.prepare(folder, UNNAMED, spec, out=out, **fields)
    with load(model, task.spec) as loaded, reporting(progress, "Auditing") as monitor:
        here.run(task, loaded, model_version, monitor)
    return task.result()
