"""The promises that every method keeps."""

import copy

import numpy as np
import pytest

from saliq.measurement.journal import Journal
from saliq.methods.table import METHODS
from saliq_schemas.errors import SaliqError
from tests.support.toys import PLANTED, FunctionBox, chaotic, inside, peak, random_image, run

pytestmark = pytest.mark.parametrize("method", METHODS)

OTHER = PLANTED[::-1]
IMAGE = 0.3 * random_image()
IMAGE[:, *PLANTED] += 0.7
IMAGE[:, *OTHER] += 0.7


def brightness(images, box):
    return images[:, :, *box].mean(axis=(1, 2, 3))


def planted(images):
    return 8 * brightness(images, PLANTED) ** 2 - 3


def test_it_finds_a_planted_region(method):
    saliency = run(planted, IMAGE, method=method)[0].map
    top = saliency >= np.sort(saliency, axis=None)[-36]
    assert top[PLANTED].mean() > 0.8


def test_it_tells_two_classes_in_one_image_apart(method):
    def rivals(images):
        return 8 * (brightness(images, PLANTED) - brightness(images, OTHER))

    for target, box in ((1, PLANTED), (0, OTHER)):
        assert inside(peak(run(rivals, IMAGE, method=method, target=target)[0].signed), box)


@pytest.mark.parametrize("budget", [97, 250, 1000, 2001])
def test_it_keeps_to_its_budget(method, budget):
    box, progress = FunctionBox(planted), []
    _, measured = run(box, IMAGE, None, progress.append, method=method, budget=budget)
    assert box.calls == measured.calls <= budget
    assert progress[-1] == 1


def test_a_budget_that_is_too_small_is_refused(method):
    with pytest.raises(SaliqError, match="budget"):
        run(planted, IMAGE, method=method, budget=20)


def test_it_repeats_with_its_seed_at_any_batch_size(method):
    def saliency(seed, *batching):
        # Mirrored pairs can get a quadratic exactly, whatever the seed.
        box = FunctionBox(lambda images: np.exp(planted(images) / 3), *batching)
        return run(box, IMAGE, method=method, seed=seed)[0].map

    np.testing.assert_allclose(saliency(1, 3, 2), saliency(1), atol=1e-9)
    assert not np.allclose(saliency(2), saliency(1), atol=1e-9)


def test_it_resumes_from_a_saved_state(method):
    state, saved, first, second = Journal(), [], FunctionBox(planted), FunctionBox(planted)
    whole, _ = run(first, IMAGE, state, lambda _: saved.append(copy.deepcopy(state)), method=method)
    halfway = saved[len(saved) // 2]
    scored = sum(scores.shape[1] for number, scores in halfway.items() if number.isdigit())
    resumed, _ = run(second, IMAGE, halfway, method=method)
    np.testing.assert_array_equal(resumed.map, whole.map)
    assert scored > first.calls / 4
    assert second.calls <= first.calls - scored


def test_it_survives_a_constant_model(method):
    saliency, _ = run(lambda images: np.ones(len(images)), IMAGE, method=method)
    assert not saliency.map.any()
    assert "flat" in saliency.notes[0]


@pytest.mark.parametrize("shape", [(1, 7, 90), (3, 1, 1), (3, 200, 30)])
def test_it_takes_any_shape(method, shape):
    image = random_image(*shape)
    saliency, _ = run(lambda x: x.mean(axis=(1, 2, 3)), image, method=method, budget=300)
    assert saliency.map.shape == shape[1:]
    assert np.isfinite(saliency.map).all()


def test_it_says_when_the_map_is_noise(method):
    noise, _ = run(chaotic, IMAGE, method=method)
    assert "noise" in noise.notes[0]
    assert not run(planted, IMAGE, method=method)[0].notes
