import pytest
from pydantic import ValidationError

from schemas.errors import SaliqError
from schemas.labels import from_file
from schemas.models import ModelSpec

LABELS = ["cat", "café, bar", "20 km/h"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        '["cat", "café, bar", "20 km/h"]',
        '{"2": "20 km/h", "0": "cat", "1": "café, bar"}',
        '{"café, bar": 1, "cat": 0, "20 km/h": 2}',
        '{"0": ["n01", "cat"], "1": ["n02", "café, bar"], "2": ["n03", "20 km/h"]}',
        "cat\ncafé, bar\n20 km/h",
        "cat \r\ncafé, bar\r\n20 km/h\r\n\r\n",
        "0 cat\n2 20 km/h\n1 café, bar\n",
        "0: cat\n1: café, bar\n2: 20 km/h\n",
    ],
)
def test_every_form_gives_the_same_list(text, encoding):
    assert ModelSpec(labels=from_file(text.encode(encoding))).labels == LABELS


def test_ids_are_ordered_as_numbers():
    names = {str(n): f"class {n}" for n in sorted(range(12), key=str)}
    assert ModelSpec(labels=names).labels == [f"class {n}" for n in range(12)]


def test_what_cannot_be_put_in_order_is_refused():
    with pytest.raises(ValidationError, match="from 0, and 0 is missing"):
        ModelSpec(labels={"1": "cat", "2": "dog"})
    with pytest.raises(SaliqError, match="not valid JSON"):
        from_file(b"{0: 'cat', 1: 'dog'}")
