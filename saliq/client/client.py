"""`saliq.Client`"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, Self

from saliq.api.arguments import SpecLike, parse
from saliq.api.explanation import Explanation
from saliq.api.images import ImageLike
from saliq.client import explanations
from saliq.client.admin import Admin
from saliq.client.audits import Audits
from saliq.client.connection import CONNECT_SECONDS, RETRY_SECONDS, Connection, HasId, path_of
from saliq.client.explanations import Submission
from saliq.client.models import Models, require_id
from saliq.client.pages import linked_pages
from saliq.previews import Preview, require_function
from saliq.progress import Progress, reporting
from saliq_schemas.errors import SaliqError
from saliq_schemas.explanations import Explanation as State
from saliq_schemas.explanations import ExplanationPage, Status
from saliq_schemas.filters import Filters
from saliq_schemas.keys import Me

if TYPE_CHECKING:
    from saliq.audits.result import Audit
    from saliq.comparisons.comparison import Comparison


PAGE = 100
"""A list of explanations is fetched this many at a time."""


class Client:
    """A running saliq service.

    Parameters
    ----------
    url : str
        The service's address, such as ``"http://127.0.0.1:8000"``.
    key : str, optional
        An API key. The default is the environment's ``SALIQ_API_KEY``.
    retry_seconds : float, default 60
        How long a request is tried again after a lost connection, a lost reply, a 429 or a 503.
        One that may have been carried out is sent again only if that cannot do anything twice. An
        address that has never taken a connection fails at once.

    Attributes
    ----------
    models
        It has ``list()``, ``get(id)``, ``add(id, source)``, ``add_version(id, source)``,
        ``versions(id)``, ``replace_credentials(id)`` and ``delete(id)``.
    audits
        It has ``list()``, ``get(id)``, ``findings(id)`` and ``erase(id)``.
    admin
        It has ``explanations()``, ``audits()``, ``cancel(id)``, ``cancel_audit(id)`` and
        ``cancel_key(name)``, for the work of every key.

    Examples
    --------
    >>> with saliq.Client("http://127.0.0.1:8000") as client:
    ...     explanation = client.explain("photo.jpg", model="mobilenet-v3-small")
    >>> explanation.map.shape
    (224, 224)
    """

    def __init__(
        self, url: str, key: str | None = None, *, retry_seconds: float = RETRY_SECONDS
    ) -> None:
        self._connection = Connection(url, key, retry_seconds)
        self.models, self.audits = Models(self._connection), Audits(self._connection)
        self.admin = Admin(self._connection)

    def explain(
        self,
        image: ImageLike,
        model: str,
        spec: SpecLike = None,
        *,
        progress: Progress = None,
        preview: Callable[[Preview], object] | None = None,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> Explanation:
        """Have the service explain an image, and wait for it. Ctrl-C cancels the explanation.

        Parameters
        ----------
        image : path, bytes, PIL image or array
            An array has the shape (height, width) or (height, width, channels), and holds uint8,
            or floats in 0..1.
        model : str
            The id of one of the service's models, ``"ID@N"`` for its version N rather than the
            newest, or a prediction URL that the service may call.
        spec : dict, optional
            A prediction URL's spec. Its fields may also be given as keywords.
        progress : bool or callable, optional
            By default a terminal or a notebook shows a bar. A function gets the share that is done.
        preview : callable, optional
            It gets a `saliq.Preview`, a coarse map from the calls made so far, up to ten times a
            second. Only ``leg`` and ``leg-tv`` have previews, and not behind a privacy gate.
        idempotency_key : str, optional
            For 24 hours, the same call with the same key gets the first one's explanation. By
            default each call has a new key, under which its own retries are made.
        **fields
            The keywords of `saliq.explain`, such as ``target``, ``name`` and ``metadata``, and also
            ``priority`` and ``webhook``.

        Returns
        -------
        saliq.Explanation
            Its ``map`` has the shape (height, width) of the model's input. The arrays are fetched
            now, and the pictures and the service's signed record on ``save()``.

        Examples
        --------
        >>> client.explain("photo.jpg", model="mobilenet-v3-small", target="tabby").save("tabby")
        """
        require_function(preview)
        submission, state = Submission.of(image, model, spec, idempotency_key, fields), None
        try:
            with reporting(progress, "Explaining") as monitor:
                state = submission.send(self._connection, hold=preview is None)
                monitor(state.progress)
                if not state.ended:
                    if preview:
                        explanations.show_previews(self._connection, state, preview, monitor)
                    state = explanations.follow(self._connection, state.links["self"], monitor)
        except KeyboardInterrupt:
            self._abandon(submission, state)
            raise
        return explanations.result(self._connection, state, submission.inputs)

    def _abandon(self, submission: Submission, state: State | None) -> None:
        """Try once to cancel. If no reply has come yet, sending it again tells the id."""
        once = {"deadline": 0, "reply_seconds": CONNECT_SECONDS}
        with suppress(SaliqError):
            state = state or submission.send(self._connection, hold=False, **once)
            self._connection.read(State, "POST", state.links["cancel"], **once)

    def submit(
        self,
        image: ImageLike,
        model: str,
        spec: SpecLike = None,
        *,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> State:
        """Queue an explanation without waiting for it. The parameters are those of `explain`.

        Returns
        -------
        State
            The explanation as the REST API gives it, with its ``id``, ``status`` and ``progress``.
            The methods that take an id also take this.

        Examples
        --------
        >>> queued = [client.submit(path, model="mine") for path in ["a.jpg", "b.jpg"]]
        >>> maps = [client.wait(each).map for each in queued]
        """
        return Submission.of(image, model, spec, idempotency_key, fields).send(self._connection)

    def wait(
        self, id: str | HasId, timeout: float | None = None, *, progress: Progress = None
    ) -> Explanation:
        """Wait for an explanation to end, and return it. If it failed, its error is raised.

        Parameters
        ----------
        id : str
            The explanation's id, or what `submit` returned.
        timeout : float, optional
            After this many seconds `saliq.TimedOut` is raised. The explanation then goes on, as it
            does after Ctrl-C.
        progress : bool or callable, optional
            By default a terminal or a notebook shows a bar. A function gets the share that is done.

        Examples
        --------
        >>> client.wait(client.submit("photo.jpg", model="mine"), timeout=60).map.shape
        (224, 224)
        """
        path = path_of("explanations", id)
        with reporting(progress, "Explaining") as monitor:
            state = explanations.follow(self._connection, path, monitor, timeout)
        return explanations.result(self._connection, state)

    def get(self, id: str | HasId) -> Explanation:
        """Return a finished explanation by its id. An unfinished one raises `saliq.Conflict`."""
        return explanations.result(self._connection, self.status(id))

    def status(self, id: str | HasId) -> State:
        """Return the explanation's present ``status`` and ``progress``, without its arrays."""
        return self._connection.read(State, "GET", path_of("explanations", id))

    def list(
        self,
        *,
        name: str | None = None,
        model: str | None = None,
        status: Status | None = None,
        label: str | None = None,
        metadata: Mapping[str, str] | None = None,
        since: datetime | date | str | None = None,
        until: datetime | date | str | None = None,
    ) -> Iterator[State]:
        """Yield the explanations that pass all the filters, the newest first.

        Each is as `status` gives it. They are your key's own, or everyone's for a read-only key.

        Parameters
        ----------
        name : str, optional
            A part of the name, in any letter case.
        model : str, optional
            A model's id for all its versions, ``"ID@N"`` for one of them, or a prediction URL.
        status : str, optional
            "queued", "running", "succeeded", "failed" or "canceled".
        label : str, optional
            The label of the class that was explained, or one of its synonyms, in any letter case.
        metadata : dict of str, optional
            Each of these keys must have exactly this value.
        since, until : datetime, date or ISO 8601 text, optional
            It was submitted at ``since`` or later, and before ``until``. A time that names no
            zone is in UTC.

        Examples
        --------
        >>> [each.name for each in client.list(model="mine@2", metadata={"batch": "2041"})]
        ['photo.jpg']
        """
        given = {"name": name, "model": model, "status": status, "label": label}
        filters = parse(Filters, given | {"metadata": metadata, "since": since, "until": until})
        query = filters.as_query() | {"limit": str(PAGE)}
        pages = linked_pages(self._connection, ExplanationPage, "/v1/explanations", query)
        return (each for page in pages for each in page.items)

    def me(self) -> Me:
        """Return your key's ``name`` and ``role``, and what it may do."""
        return self._connection.read(Me, "GET", "/v1/me")

    def cancel(self, id: str | HasId) -> State:
        """Stop an explanation. One that has succeeded or failed raises `saliq.Conflict`."""
        path = f"{path_of('explanations', id)}/cancel"
        return self._connection.read(State, "POST", path, repeatable=True)

    def erase(self, id: str | HasId) -> None:
        """Stop an explanation, and erase it from the service with its name and all its files."""
        self._connection.call("DELETE", path_of("explanations", id))

    def audit(
        self,
        folder: str | os.PathLike[str],
        model: str,
        spec: SpecLike = None,
        *,
        progress: Progress = None,
        **fields: Any,
    ) -> "Audit":
        """Have the service explain a folder of images, or go on with that.

        Parameters
        ----------
        folder : path
            A folder on this machine, whose images are uploaded.
        model : str
            The id of one of the service's models. It has its spec, so none may be given.
        progress : bool or callable, optional
            By default a terminal or a notebook shows a bar. A function gets the share that is done.
        **fields
            The keywords of `saliq.audit`, such as ``truth``, ``max_shortcuts`` and ``out``.

        Returns
        -------
        saliq.Audit
            Its files are signed by the service.

        Examples
        --------
        >>> client.audit("photos", model="mine", boxes="boxes.csv", max_outside=0.5).passed
        True
        """
        from saliq.audits import served, tasks  # They load SciPy, which nothing else here needs.

        task = tasks.prepare(folder, str(model), spec, **fields)
        require_id(model, task.spec)
        with reporting(progress, "Auditing") as monitor:
            served.run(task, self._connection, monitor)
        return task.result()

    def compare(
        self,
        a: str | HasId,
        b: str | HasId,
        *,
        out: str | os.PathLike[str] | None = None,
        progress: Progress = None,
    ) -> "Comparison":
        """Compare two of the service's audits, as `saliq.compare` does two folders.

        Parameters
        ----------
        a, b : str
            The ids of two finished audits, or what `audit` returned.
        out : path, optional
            The folder for the report. The default is A-vs-B, with the start of each id.
        progress : bool or callable, optional
            By default a terminal or a notebook shows a bar. A function gets the share that is done.

        Examples
        --------
        >>> old, new = (client.audit("photos", f"mine@{n}", out=f"v{n}") for n in (1, 2))
        >>> [each.name for each in client.compare(old, new).changed]
        ['cats/017.jpg']
        """
        from saliq.client import comparisons  # It loads SciPy.

        with reporting(progress, "Comparing") as monitor:
            return comparisons.compare(self._connection, a, b, out, monitor)

    def close(self) -> None:
        """Close the connections. The explanations that were returned can still be saved."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"saliq.Client({self._connection.address!r})"
