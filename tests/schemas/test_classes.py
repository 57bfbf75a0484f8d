import pytest

from saliq.models.builtin.catalogue import imagenet_labels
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
    [
        ("crane", "1 is listed beside 'tabby' and"),
        ("taby", "'tabby'"),
        (4, "0 to 3"),
        ("-1", "0 to 3"),
    ],
)
def test_an_unclear_class_is_refused(name, words):
    with pytest.raises(SaliqError, match=words):
        class_index(name, LABELS, 4)


def choices(name, labels):
    with pytest.raises(SaliqError) as refusal:
        class_index(name, labels, len(labels), "contrast")
    (error,) = refusal.value.errors
    assert (error.field, error.detail) == ("contrast", str(refusal.value))
    return error.choices or []


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("cat", ["tabby", "tiger cat", "Persian cat", "Siamese cat", "Egyptian cat", "cougar"]),
        ("Dogs", ["Chihuahua", "Japanese spaniel"]),
        ("retriever", ["flat-coated retriever", "curly-coated retriever", "golden retriever"]),
        ("car", ["beach wagon", "freight car"]),
        ("golden_retriever", ["golden retriever"]),
        ("goldfsh", ["goldfish"]),
        ("hippop", ["hippopotamus"]),
    ],
)
def test_an_unknown_class_brings_those_that_may_be_meant(name, first):
    offered = [each.label.partition(",")[0] for each in choices(name, imagenet_labels())]
    assert offered[: len(first)] == first


@pytest.mark.parametrize("name", ["cat", " "])
def test_labels_that_only_share_some_letters_are_not_offered(name):
    assert choices(name, ["crate", "coast", "dog"]) == []


def test_a_label_that_ends_in_the_word_comes_first():
    assert [each.index for each in choices("cat", ["cat_flap", "crate", "wild_cat"])] == [2, 0]


@pytest.mark.parametrize(
    ("name", "hints"),
    [
        ("crane", {134: "the bird", 517: "the man-made object"}),
        ("CARDIGAN", {264: "the dog", 474: "the man-made object"}),
        ("catamount", {287: "'lynx, catamount'"}),
    ],
)
def test_namesakes_are_told_apart(name, hints):
    assert {c.index: c.hint for c in choices(name, imagenet_labels())}.items() >= hints.items()
