"""Other explainers, through their own packages. Each is imported only where it is used.

A peer takes f (images, height × width × channels in 0..1, to the target's score), one such image, a
budget and its settings, and returns a map.
"""

from functools import cache

import numpy as np
from scipy.special import expit

from saliq.perturbations.references import REFERENCES

BATCH = 8


def run(name, box, pixels, top, budget, seed, score, **settings):
    def f(images):
        images = np.asarray(images).transpose(0, 3, 1, 2)
        batches = np.split(images, range(BATCH, len(images), BATCH))
        odds = np.hstack([box(box.space.place(np.asarray(b, np.float32)))[:, top] for b in batches])
        return expit(odds) if score == "probability" else odds

    np.random.seed(seed)  # noqa: NPY002 (shap has no other seed.)
    image = np.ascontiguousarray(pixels.transpose(1, 2, 0))
    return np.asarray(PEERS[name](f, image, budget, seed, **settings))


def _reference(image, name):
    return np.ascontiguousarray(REFERENCES[name](image.transpose(2, 0, 1)).transpose(1, 2, 0))


def _slic(image, count):
    from skimage.segmentation import slic

    return slic(image, count, compactness=20, sigma=1, start_label=0)


def _parts(at_1000, budget):
    """More calls can tell more parts apart."""
    return round(at_1000 * np.sqrt(budget / 1000))


@cache
def _masker(shape):
    import shap

    return shap.maskers.Image(0, shape)


def shap_partition(f, image, budget, seed, reference):
    import cv2
    import shap

    masker = _masker(image.shape)
    # A number is the package's own "blur(n,n)", worked out once and not for each call.
    blurred = isinstance(reference, int)
    fill = cv2.blur(image, (reference,) * 2) if blurred else _reference(image, reference)
    masker.mask_value = fill.ravel()
    explainer = shap.PartitionExplainer(lambda images: f(images)[:, None], masker)
    explanation = explainer(image[None], max_evals=budget, batch_size=BATCH, silent=True)
    return explanation.values[0].sum(axis=(2, 3))


def shap_kernel(f, image, budget, seed, reference, segments):
    import shap

    labels, fill = _slic(image, _parts(segments, budget)), _reference(image, reference)
    count, planes = labels.max() + 1, [a.transpose(2, 0, 1).copy() for a in (image, fill)]

    def play(coalitions):
        batches = np.split(coalitions > 0, range(BATCH, len(coalitions), BATCH))
        images = (np.where(kept.take(labels, axis=1)[:, None], *planes) for kept in batches)
        return np.hstack([f(batch.transpose(0, 2, 3, 1)) for batch in images])

    explainer = shap.KernelExplainer(play, np.zeros((1, count)))
    values = explainer.shap_values(np.ones(count), nsamples=budget - 2, l1_reg=0, silent=True)
    return values[labels]


def lime(f, image, budget, seed, hide_color, segments):
    from lime import lime_image

    lime_image.tqdm = iter
    # Without a segment count, the package's own quickshift.
    segmenter = segments and (lambda image: _slic(image, _parts(segments, budget)).astype(np.int16))
    explanation = lime_image.LimeImageExplainer(random_state=seed).explain_instance(
        image,
        lambda images: f(images)[:, None],
        top_labels=1,
        hide_color=hide_color,
        num_samples=budget,
        batch_size=BATCH,
        segmentation_fn=segmenter,
    )
    weights = np.zeros(explanation.segments.max() + 1)
    for segment, weight in explanation.local_exp[0]:
        weights[segment] = weight
    return weights[explanation.segments]


def _xplique(method, f, image, seed, **settings):
    import tensorflow as tf

    tf.random.set_seed(seed)
    explainer = method(lambda images: f(images)[:, None], batch_size=BATCH, **settings)
    return explainer(image[None], np.ones((1, 1), np.float32))[0, :, :, 0]


def xplique_rise(f, image, budget, seed, cells):
    from xplique.attributions import Rise

    side = round(np.sqrt(_parts(cells, budget)))
    return _xplique(Rise, f, image, seed, nb_samples=budget, grid_size=side)


def xplique_hsic(f, image, budget, seed, cells, perturbation="inpainting", quick=True):
    import tensorflow as tf
    from xplique.attributions import HsicAttributionMethod
    from xplique.attributions.global_sensitivity_analysis import BinaryEstimator

    class QuickEstimator(BinaryEstimator):
        """The package's estimate, in n² steps a cell and not n³, which takes minutes an image.

        Its binary kernel is 2·xxᵀ once centred, so tr(HKH·HLH) / n = 2·xᵀHLHx / n.
        `benchmarks.comparison check` holds the two together.
        """

        def estimator(self, masks, gram, nb_dim, nb_design):
            x = tf.reshape(masks, (nb_design, -1))
            x -= tf.reduce_mean(x, axis=0)
            return 2 * tf.reduce_sum(x * (gram @ x), axis=0) / float(nb_design)

    return _xplique(
        HsicAttributionMethod,
        f,
        image,
        seed,
        grid_size=round(np.sqrt(_parts(cells, budget))),
        nb_design=budget,
        perturbation_function=perturbation,
        estimator=QuickEstimator() if quick else BinaryEstimator(),
    )


PEERS = {
    "shap-partition": shap_partition,
    "shap-kernel": shap_kernel,
    "lime-package": lime,
    "xplique-hsic": xplique_hsic,
    "xplique-rise": xplique_rise,
}
ODDS, CHANCE = {"score": "log-odds"}, {"score": "probability"}
CANDIDATES = {
    "shap-partition": [
        ODDS | {"reference": 32},
        ODDS | {"reference": 128},
        ODDS | {"reference": "black"},
        ODDS | {"reference": "noise"},
        CHANCE | {"reference": 128},
        CHANCE | {"reference": 32},
        CHANCE | {"reference": "black"},
    ],
    "shap-kernel": [
        ODDS | {"reference": "black", "segments": 100},
        ODDS | {"reference": "mean", "segments": 100},
        ODDS | {"reference": "mean", "segments": 200},
        CHANCE | {"reference": "mean", "segments": 100},
    ],
    "lime-package": [
        CHANCE | {"hide_color": None, "segments": None},
        ODDS | {"hide_color": 0, "segments": 100},
        ODDS | {"hide_color": None, "segments": 100},
        CHANCE | {"hide_color": 0, "segments": 100},
    ],
    "xplique-hsic": [
        CHANCE | {"cells": 100},
        ODDS | {"cells": 100},
        ODDS | {"cells": 100, "perturbation": "blurring"},
    ],
    "xplique-rise": [CHANCE | {"cells": 49}, CHANCE | {"cells": 121}, ODDS | {"cells": 49}],
}
"""The settings that are tried on the tuning half. Counts of parts are those at 1,000 calls."""
