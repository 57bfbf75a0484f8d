"""MobileNetV3-small with a new last layer, which is fitted by logistic regression."""

from functools import cache, lru_cache
from io import BytesIO

import numpy as np
import onnx
from onnx import numpy_helper
from PIL import Image
from scipy.optimize import minimize
from scipy.special import log_softmax

from saliq.models.builtin.weights import built_in_onnx
from tests.support.toys import predictor

RIDGE = 0.3
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def trained(files, truths, size):
    """Return the ONNX file of a classifier for these images."""
    weights, biases = _fit(np.array([_features(file, size) for file in files]), np.array(truths))
    return _network(size, weights, biases)


def predictions(model, files, size):
    """Return an ONNX file's classes for some images, without any of saliq's code."""
    predict = predictor(model.read_bytes())
    return np.array([predict(_tensor(file, size)).argmax() for file in files])


def _tensor(file, size):
    image = Image.open(BytesIO(file)).resize((size, size), Image.Resampling.BILINEAR)
    return ((np.asarray(image) / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)[None]


@lru_cache(maxsize=4096)
def _features(file, size):
    return _body(size)(_tensor(file, size))[0]


@cache
def _body(size):
    return predictor(_network(size, np.eye(1024), np.zeros(1024)))


def _network(size, weights, biases):
    network = onnx.load_from_string(built_in_onnx("mobilenet-v3-small"))
    graph = network.graph
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for name, values in zip(graph.node[-1].input[1:], (weights, biases), strict=True):
        tensors[name].CopyFrom(numpy_helper.from_array(values.astype(np.float32), name))
    for side in graph.input[0].type.tensor_type.shape.dim[2:]:
        side.dim_value = size
    graph.output[0].type.tensor_type.shape.dim[1].dim_value = len(biases)
    return network.SerializeToString()


def _fit(features, truths):
    centre, spread = features.mean(axis=0), features.std()
    x = np.column_stack([(features - centre) / spread, np.ones(len(features))])
    wanted = np.eye(truths.max() + 1)[truths]

    def loss(flat):
        w = flat.reshape(x.shape[1], -1)
        logs = log_softmax(x @ w, axis=1)
        value = -(wanted * logs).sum() / len(x) + RIDGE * flat @ flat / 2
        return value, (x.T @ (np.exp(logs) - wanted) / len(x) + RIDGE * w).ravel()

    start = np.zeros(x.shape[1] * wanted.shape[1])
    w = minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(x.shape[1], -1)
    return w[:-1].T / spread, w[-1] - centre @ w[:-1] / spread
