import numpy as np
import pytest
from scipy.special import expit, logsumexp, softmax

from saliq.models.outputs import log_odds


@pytest.mark.parametrize("spread", [1, 30, 2000])
def test_log_odds_stay_exact_however_sure_the_model_is(spread):
    logits = spread * np.random.default_rng(0).standard_normal((20, 6))
    expected = [logits[:, c] - logsumexp(np.delete(logits, c, 1), axis=1) for c in range(6)]
    np.testing.assert_allclose(log_odds(logits, "logits"), np.transpose(expected))


def test_a_float32_probability_of_one_keeps_its_odds():
    probabilities = softmax([[30.0, 0, -1]], axis=1).astype("f").astype("d")
    assert probabilities[0, 0] == 1
    assert log_odds(probabilities, "probabilities")[0, 0] == pytest.approx(30 - np.log1p(1 / np.e))


def test_a_single_sigmoid_is_two_classes():
    np.testing.assert_allclose(log_odds(np.array([[0.8]]), "probabilities"), np.log([[0.25, 4]]))


@pytest.mark.parametrize("kind", ["logits", "multilabel-logits"])
def test_named_classes_come_with_the_first_ones_strongest_rival(kind):
    logits = np.random.default_rng(0).integers(-2, 3, (50, 6)).astype(float)  # With ties.
    whole = log_odds(logits, kind)
    if kind == "logits":
        np.testing.assert_allclose(expit(whole), softmax(logits, axis=1))
    expected = np.column_stack([whole[:, [4, 1]], np.delete(whole, 4, axis=1).max(axis=1)])
    np.testing.assert_allclose(log_odds(logits, kind, classes=[4, 1]), expected)
