import pytest

from saliq_schemas.classes import class_index
from saliq_schemas.errors import SaliqError

LABELS = ["tabby, tabby cat", "crane", "crane", "0"]


@pytest.mark.parametrize(
    ("name", "index"),
    [(2, 2), ("2", 2), ("Tabby Cat", 0), ("tabby, tabby cat", 0), ("0", 3), (0, 0)],
)
def test_a_class_is_found(name, index):
    assert class_index(name, LABELS, 4) == index


@pytest.mark.parametrize(
    ("name", "words"),
    [("crane", r"classes \[1, 2\]"), ("taby", "'tabby'"), (4, "0 to 3"), ("-1", "0 to 3")],
)
def test_an_unclear_class_is_refused(name, words):
    with pytest.raises(SaliqError, match=words):
        class_index(name, LABELS, 4)
