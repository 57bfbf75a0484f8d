"""Going through a list that a service gives a page at a time."""

from collections.abc import Iterator
from typing import TypeVar
from urllib.parse import parse_qsl, urlsplit

from pydantic import RootModel

from saliq.client.connection import Connection
from saliq_schemas.admin import AuditSummary, SummaryPage
from saliq_schemas.audits import AuditState
from saliq_schemas.explanations import ExplanationPage

Page = TypeVar("Page", ExplanationPage, SummaryPage)
Item = TypeVar("Item", AuditState, AuditSummary)


def linked_pages(
    connection: Connection, schema: type[Page], path: str, query: dict[str, str]
) -> Iterator[Page]:
    """Yield each page. Its `next` has the query for the following one."""
    while True:
        yield (page := connection.read(schema, "GET", path, params=query))
        if not page.next:
            return
        query = dict(parse_qsl(urlsplit(page.next).query, keep_blank_values=True))


def numbered_pages(
    connection: Connection, schema: type[Item], path: str, query: dict[str, str]
) -> Iterator[Item]:
    """Yield each item of a list that takes `skip`."""
    listed = RootModel[list[schema]]  # type: ignore[valid-type]
    skip, seen = 0, set()
    while items := connection.read(listed, "GET", path, params=query | {"skip": skip}).root:
        page: list[Item] = items
        yield from (item for item in page if item.id not in seen)
        seen |= {item.id for item in page}  # A new item pushes others onto the next page.
        skip += len(page)
