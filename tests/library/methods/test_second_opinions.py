"""RISE, LIME and Kernel SHAP against exact values and the published package."""

from itertools import permutations, product

import numpy as np
import pytest
from lime import lime_image

from saliq.methods import lime
from saliq.perturbations.segments import segment
from saliq_schemas.errors import SaliqError
from saliq_schemas.plans import Plan
from tests.support.toys import FunctionBox, random_image, run

BLACK = {"reference": "black"}
IMAGE = random_image()
WEIGHTS = np.random.default_rng(1).normal(0.3, 1, (4, IMAGE.size)) / 100


def tangled(images):
    """Every segment interacts with every other, at every order."""
    return np.sin(images.reshape(len(images), -1) @ WEIGHTS.T).sum(axis=1)


def shapley(labels):
    """By the definition: each player's mean gain over all orders of arrival."""
    players = labels.max() + 1
    worth = {
        kept: tangled(IMAGE[None] * np.array(kept)[labels])[0]
        for kept in product((0, 1), repeat=players)
    }
    gains = []
    for places in permutations(range(players)):
        steps = [worth[tuple(int(p < n) for p in places)] for n in range(players + 1)]
        gains.append(np.diff(steps)[list(places)])
    return np.mean(gains, axis=0)


@pytest.mark.parametrize("grid", [(1, 1), (1, 2), (2, 3)])
def test_kernel_shap_is_exact_where_the_budget_covers_every_coalition(grid):
    box = FunctionBox(tangled)
    saliency, _ = run(box, IMAGE, method="kernel-shap", options=BLACK | {"grid": grid})
    labels = saliency.arrays["segments"]
    np.testing.assert_allclose(saliency.map, shapley(labels)[labels], atol=1e-6)
    assert box.calls == 2 ** (grid[0] * grid[1]) + 1


def test_sampled_kernel_shap_nears_the_exact_values_and_keeps_their_sum():
    def values(budget):
        fields = {"method": "kernel-shap", "budget": budget, "options": BLACK | {"grid": (3, 4)}}
        return run(tangled, IMAGE, **fields)[0].arrays["statistic"]

    exact, few, many = values(4097), values(100), values(3000)
    assert np.abs(many - exact).max() < min(
        0.1 * np.abs(exact).max(), np.abs(few - exact).max() / 2
    )
    assert few.sum() == pytest.approx(tangled(IMAGE[None])[0], abs=1e-6)


def test_lime_gives_the_packages_weights_for_the_same_draws():
    fields = {"method": "lime", "budget": 201, "options": BLACK | {"grid": (3, 4)}}
    saliency, _ = run(tangled, IMAGE, **fields)
    rows = np.concatenate([np.ones((1, 12)), *lime.draws(Plan(**fields), 199)]).astype(int)

    class SameDraws(np.random.RandomState):
        def randint(self, low, high=None, size=None):
            return rows.ravel() if size == rows.size else super().randint(low, high, size)

    theirs = lime_image.LimeImageExplainer(random_state=SameDraws()).explain_instance(
        IMAGE.transpose(1, 2, 0),
        lambda images: tangled(images.transpose(0, 3, 1, 2))[:, None],
        hide_color=0,
        top_labels=1,
        num_samples=200,
        segmentation_fn=lambda _: saliency.arrays["segments"],
    )
    weights = [weight for _, weight in sorted(theirs.local_exp[0])]
    np.testing.assert_allclose(saliency.arrays["statistic"].ravel(), weights, atol=1e-6)


def test_rise_is_the_papers_weighted_mean_of_the_masks_that_the_model_saw():
    image, seen = random_image(1, 32, 32), []

    def model(images):
        seen.extend(images[:, 0] / image[0])
        return np.sin(images[:, 0, 4:12, 20:].mean(axis=(1, 2)) * 4)

    saliency, _ = run(model, image, method="rise", options={"grid": (4, 4)})
    masks = np.array(seen[1:-1])
    scores = model(masks[:, None] * image)
    assert abs(masks.mean() - 0.5) < 0.01
    assert (masks.min(), masks.max()) == pytest.approx((0, 1), abs=1e-6)
    paper = np.tensordot(scores, masks, 1) / (0.5 * len(masks))
    np.testing.assert_allclose(saliency.map, paper - 2 * scores.mean() * masks.mean(0), atol=1e-6)


def test_segments_follow_an_edge_that_the_grid_does_not():
    image = np.zeros((3, 230, 230), np.float32)
    image[:, :, :99] = 1
    for bend, mixed in ((True, 0), (False, 4)):
        labels = segment(image, (4, 4), bend=bend)
        assert len(set(labels[:, :99].flat) & set(labels[:, 99:].flat)) == mixed
        assert labels[::229, ::229].tolist() == [[0, 3], [12, 15]]


@pytest.mark.parametrize("method", ["rise", "lime", "kernel-shap"])
def test_too_fine_a_grid_is_refused(method):
    with pytest.raises(SaliqError, match="1024 cells"):
        run(tangled, random_image(3, 40, 40), method=method, options={"grid": (40, 40)})
