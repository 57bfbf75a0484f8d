"""`saliq.compare`"""

from pathlib import Path

from saliq.api.arguments import PathLike
from saliq.api.verify import public_keys
from saliq.audits.result import Audit
from saliq.comparisons.comparison import Comparison, require_own_folder, written
from saliq.comparisons.differences import difference
from saliq.comparisons.folders import AuditFolder
from saliq.progress import Progress, reporting
from saliq_schemas.comparisons import Difference, Differences


def compare(
    a: Audit | PathLike,
    b: Audit | PathLike,
    *,
    key: PathLike | bytes | None = None,
    out: PathLike | None = None,
    progress: Progress = None,
) -> Comparison:
    """Compare two audits of the same images, and write a report. No model is called.

    It finds where the answers changed, and where they stayed but the evidence moved by more than
    the maps' error bars. An image that cannot be checked is listed as not compared.

    Parameters
    ----------
    a, b : saliq.Audit or path
        Two finished audits, or their folders. Images are matched by name, and classes by label.
    key : path or bytes, optional
        The public keys that signed the audits, in PEM. The default is each folder's own
        ``signing-key.pem``, which shows damage but not forgery.
    out : path, optional
        The folder to write. The default is A-vs-B in the working directory.
    progress : bool or callable, optional
        By default a terminal or a notebook shows a bar. A function gets the share that is done.

    Returns
    -------
    saliq.Comparison
        It has the lists ``changed``, ``moved``, ``unchanged`` and ``not_compared``.

    Raises
    ------
    saliq.Unverified
        An audit's manifest or its summary does not match its signature.

    Examples
    --------
    >>> saliq.compare("old-audit", "new-audit")
    <saliq.Comparison of 200 images: 3 changed, 31 moved, 164 unchanged, 2 not compared>
    """
    paths = [each.folder if isinstance(each, Audit) else Path(each) for each in (a, b)]
    folder = Path("-vs-".join(each.resolve().name for each in paths) if out is None else out)
    require_own_folder(folder)
    keys = None if key is None else public_keys(key)
    first, second = (AuditFolder(path, keys) for path in paths)
    names, items = first.errors.keys() | second.errors.keys(), []
    with reporting(progress, "Comparing") as monitor:
        for name in names:
            items.append(difference(name, first.result, second.result, len(names)))
            monitor(len(items) / len(names))

    def overlays(item: Difference) -> list[bytes]:
        return [audit.overlay(item.name) for audit in (first, second)]

    return written(Differences(a=first.name, b=second.name, items=items), overlays, folder)
