"""A comparison of two of a service's audits. The service gives it a page at a time."""

import os
from collections.abc import Callable
from pathlib import Path

from saliq.client.connection import SLOW_REPLY_SECONDS, Connection, HasId, path_of
from saliq.comparisons.comparison import Comparison, require_own_folder, written
from saliq_schemas.comparisons import Difference, DifferencePage, Differences, Reply
from saliq_schemas.errors import Cause, NotFound, SaliqError


def compare(
    connection: Connection,
    a: str | HasId,
    b: str | HasId,
    out: str | os.PathLike[str] | None,
    monitor: Callable[[float], None],
) -> Comparison:
    path = f"{path_of('audits', a)}/comparison"
    against = b if isinstance(b, str) else b.id

    def page(skip: int) -> DifferencePage:
        query = {"against": against, "skip": skip}
        return connection.read(
            DifferencePage, "GET", path, params=query, reply_seconds=SLOW_REPLY_SECONDS
        )

    def overlay(reply: Reply | None) -> bytes:
        assert reply
        try:
            return connection.call(
                "GET", f"{path_of('explanations', reply.explanation)}/overlay.png"
            )
        except NotFound:
            return b""

    def overlays(item: Difference) -> list[bytes]:
        return [overlay(item.a), overlay(item.b)]

    first = last = page(0)
    folder = Path(f"{first.a.id[:8]}-vs-{first.b.id[:8]}" if out is None else out)
    require_own_folder(folder)
    items = list(first.items)
    while last.next:
        monitor(len(items) / first.images)
        items += (last := page(len(items))).items
        if last.images != first.images:
            raise SaliqError(Cause.CONFLICT, "An audit got more images meanwhile. Try again.")
    return written(Differences(a=first.a, b=first.b, items=items), overlays, folder)
