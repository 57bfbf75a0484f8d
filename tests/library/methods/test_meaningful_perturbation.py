import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit

from saliq.methods.meaningful_perturbation.objective import MaskObjective, Shifts
from saliq_schemas.plans import MaskOptions
from tests.support.toys import PLANTED, FunctionBox, inside, peak, random_image, run

IMAGE = 0.3 * random_image()
IMAGE[:, *PLANTED] += 0.7


def planted(images):
    return 25 * images[:, :, *PLANTED].mean(axis=(1, 2, 3)) - 18


def explain(f=planted, **options):
    return run(f, IMAGE, method="meaningful-perturbation", options=options)


@pytest.mark.parametrize("reference", ["black", "mean", "noise", "blur"])
def test_deletion_removes_the_probability_and_reports_what_is_left(reference):
    saliency, measured = explain(reference=reference)
    left = expit(planted(saliency.perturbed[None]))[0]
    assert measured.aggregate.remaining == pytest.approx(left, rel=1e-4)
    assert left < (0.5 if reference == "blur" else 0.1)
    assert inside(peak(saliency.map))
    assert saliency.map[16:, :8].max() < 0.01


def test_preservation_keeps_the_probability_with_little_of_the_image():
    saliency, measured = explain(game="preservation", reference="black")
    assert measured.aggregate.remaining > 0.9 * expit(planted(IMAGE[None]))[0]
    assert saliency.map[PLANTED].min() > 0.8
    assert saliency.perturbed[:, 16:, :8].max() < 0.05


def test_a_class_of_low_probability_still_gets_its_mask():
    assert inside(peak(explain(lambda x: planted(x) - 12, reference="black")[0].map))


def test_the_objective_is_near_that_of_an_optimiser_with_unlimited_calls():
    options = MaskOptions(grid=(8, 8), reference="black", shift=0)
    goal, probe = MaskObjective(options, planted(IMAGE[None])[0]), Shifts(IMAGE, options).none()

    def objective(u):
        u = u.reshape(8, 8)
        return goal.loss(planted(probe.compose(u[None]).astype(float)))[0] + goal.penalty(u)

    best = minimize(objective, np.full(64, 0.5), bounds=[(0, 1)] * 64, options={"eps": 1e-3})
    assert objective(explain(**options.model_dump())[0].arrays["statistic"]) < 1.3 * best.fun


@pytest.mark.parametrize("beta", [1.5, 3])
def test_the_penaltys_gradient_is_that_of_the_penalty(beta):
    goal, u = MaskObjective(MaskOptions(beta=beta), 0), np.random.default_rng(0).random((3, 5))
    numeric = approx_fprime(u.ravel(), lambda flat: goal.penalty(flat.reshape(u.shape)))
    np.testing.assert_allclose(goal.penalty_gradient(u).ravel(), numeric, atol=1e-7)


@pytest.mark.parametrize(("shift", "places"), [(0, 1), (3, 9)])
def test_the_image_is_shifted_within_the_range(shift, places):
    spike, seen = np.zeros((1, 24, 24), np.float32), set()
    spike[0, 12, 12] = 1

    def model(images):
        seen.update(peak(image[0]) for image in images if image.any())
        return images.sum(axis=(1, 2, 3))

    options = {"shift": shift, "reference": "black"}
    run(FunctionBox(model), spike, method="meaningful-perturbation", options=options)
    assert len(seen) == places


def test_a_mask_that_is_not_worth_its_penalty_is_empty_and_says_so():
    saliency, measured = explain(lambda x: planted(x) / 1000 + 5)
    assert not saliency.map.any()
    assert "no mask was worth" in saliency.notes[0]
    assert measured.aggregate.remaining > 0.99
