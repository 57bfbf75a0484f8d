"""What counts as a difference between two models on one image."""

import numpy as np
import pytest

import saliq
from saliq.comparisons import evidence
from saliq.comparisons.differences import difference, ranked
from saliq.comparisons.results import Result
from saliq.records import signing
from saliq_schemas.comparisons import Difference, Movement
from tests.support.tasks import DETECTION, REGRESSION, SEGMENTATION, TOYS, two_patches

IMAGE = np.random.default_rng(0).integers(20, 60, (48, 48, 3), np.uint8)
IMAGE[8:20, 28:40] = IMAGE[28:40, 8:20] = 240, 60, 40
TOP_RIGHT, BOTTOM_LEFT = (8 / 48, 28 / 48), (28 / 48, 8 / 48)


def result_of(made):
    files = made._files
    return Result.of(signing.read(files["record"]), files.__getitem__)


def explained(corner=TOP_RIGHT, gain=8, bias=-3, labels=("dog", "cat"), size=48, **fields):
    """Explain a model that says "cat" if the patch at this corner is red."""
    top, left = (round(size * each) for each in corner)
    sign = [-1, 1] if not labels or labels[0] == "dog" else [1, -1]

    def model(images):
        red = images[:, top : top + size // 4, left : left + size // 4, 0].mean(axis=(1, 2))
        return (gain * red + bias)[:, None] * sign / 2

    fields = {"output": "logits", "budget": 300, "labels": labels and list(labels)} | fields
    return result_of(saliq.explain(IMAGE, model, size=(size, size), **fields))


def between(a, b, images=1):
    return difference("a.png", lambda _: a, lambda _: b, images)


@pytest.fixture(scope="module")
def usual():
    return explained()


@pytest.mark.parametrize(
    "other",
    [
        {},
        {"seed": 1},
        {"budget": 700},
        {"gain": 40, "bias": -15},
        {"labels": ("Cat, kitten", "dog")},
        {"size": 36},
        {"method": "leg"},
    ],
    ids=str,
)
def test_the_same_reason_is_unchanged_whatever_the_scale_size_or_order(usual, other):
    assert between(usual, explained(**other)).outcome == "unchanged"


@pytest.mark.parametrize("other", [{}, {"size": 36, "labels": ("cat", "dog")}], ids=str)
def test_another_reason_has_moved(usual, other):
    found = between(usual, explained(BOTTOM_LEFT, **other), images=200)
    x, y, width, height = found.movement.box
    centre = np.round([x + width / 2, y + height / 2])
    assert found.outcome == "moved"
    assert min(np.abs(centre - each).max() for each in ([34, 14], [14, 34])) <= 4


def test_maps_of_different_crops_are_laid_over_the_same_pixels(usual):
    def cropped(top, left):
        def model(images):
            red = images[:, top : top + 12, left : left + 12, 0].mean(axis=(1, 2))
            return (8 * red - 3)[:, None] * [-0.5, 0.5]

        spec = {"size": (32, 32), "resize": "center-crop", "crop": 2 / 3, "output": "logits"}
        return result_of(saliq.explain(IMAGE, model, spec, labels=["dog", "cat"], budget=300))

    assert between(usual, cropped(0, 20)).outcome == "unchanged"
    assert between(usual, cropped(20, 0)).outcome == "moved"


def test_another_class_has_changed_though_its_index_is_the_same(usual):
    found = between(usual, explained(labels=("cat", "dog"), bias=-12))
    assert found.outcome == "changed"
    assert found.sentence == "A answered “cat” (98.9%), and B answered “dog” (98.9%)."
    assert found.answers_apart == pytest.approx(0.978, abs=0.002)


def test_the_answer_is_the_top_class_and_not_the_one_that_was_explained():
    asked = {"target": "cat"}
    assert between(explained(**asked), explained(bias=-12, **asked)).outcome == "changed"


@pytest.mark.parametrize(
    ("other", "words", "answers_apart"),
    [
        ({"method": "rise"}, "In audit B: A map by rise has no error bars.", 0),
        ({"options": {"basis": "pixel"}}, "pixel basis", 0),
        ({"options": {"score": "probability"}}, "different options", 0),
        ({"target": "dog"}, "different classes", 0),
        ({"contrast": "dog"}, "different classes", 0),
        ({"gain": 0.01, "bias": 3}, "too unreliable to rule out a change", 0),
        ({"labels": None}, "Give both their labels", None),
        ({"labels": ("Katze", "Hund")}, "Neither model has the other's class", None),
    ],
    ids=str,
)
def test_what_cannot_be_checked_is_never_unchanged(usual, other, words, answers_apart):
    found = between(usual, explained(**other))
    assert (found.outcome, found.answers_apart) == ("not_compared", answers_apart)
    assert words in found.sentence


def test_a_gate_tells_the_answer_only_if_no_class_was_named(usual):
    gated = explained()
    gated.facts.result.top = gated.facts.result.target.probability = None
    assert between(usual, gated).outcome == "unchanged"
    gated.facts.plan.target = "cat"
    assert between(usual, gated).sentence == "A gate withholds a model's answer."


def test_a_map_of_an_earlier_method_is_not_compared(usual):
    earlier = explained()
    earlier.facts.sampler = 1
    assert "An earlier method" in between(usual, earlier).sentence


@pytest.mark.parametrize(
    ("ratio", "images", "outcome"),
    [(1.1, 10, "moved"), (1.1, 100, "unchanged"), (0.9, 10, "not_compared")],
)
def test_a_movement_must_exceed_both_chance_and_the_error_bars(
    usual, monkeypatch, ratio, images, outcome
):
    monkeypatch.setattr(evidence, "ratio_and_p_value", lambda a, b: (ratio, 0.001))
    assert between(usual, usual, images).outcome == outcome


@pytest.mark.parametrize("task", TOYS)
def test_every_task_is_unchanged_between_two_seeds(task):
    fields = {"compare_to": None} if task == "embedding" else {}
    a, b = (result_of(TOYS[task].explain(seed=seed, budget=300, **fields)) for seed in (0, 1))
    assert between(a, b).outcome == "unchanged"


@pytest.mark.parametrize(
    ("toy", "spoil"),
    [
        (REGRESSION, lambda function: lambda images: 1.2 * function(images)),
        (DETECTION, lambda function: lambda images: function(images)[:, :, :1].repeat(2, axis=2)),
        (
            SEGMENTATION,
            lambda function: lambda images: function(images[:, :, [*range(12)] * 2] * 9),
        ),
    ],
    ids=["a value", "an object", "an area"],
)
def test_other_tasks_answers_can_change(toy, spoil):
    models = toy.function, spoil(toy.function)
    a, b = (result_of(toy.explain(each, two_patches(), budget=100)) for each in models)
    assert between(a, b).outcome == "changed"


def test_the_ranking_is_by_how_much_evidence_moved():
    def item(name, outcome, share=None):
        shares = {"share_a": share, "share_b": -0.1}
        moved = share and Movement(box=(0, 0, 1, 1), image_size=(1, 1), **shares)
        return Difference(name=name, outcome=outcome, sentence="", movement=moved)

    items = [
        item("e", "changed"),
        item("d", "moved", 0.4),
        item("c", "changed", 0.3),
        item("b", "not_compared"),
        item("a", "unchanged"),
    ]
    assert ranked(reversed(items)) == items
