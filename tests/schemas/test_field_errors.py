"""A refusal names its field, and says what to give in words of our own."""

import pickle

import pytest

from saliq.api.arguments import parse
from saliq_schemas.errors import Cause, Problem, SaliqError
from saliq_schemas.explanations import ExplanationRequest
from saliq_schemas.models import ModelUpload


def said(error):
    return {each.field: each.detail for each in error.errors}


@pytest.mark.parametrize(
    ("fields", "wanted"),
    [
        ({"budget": 10**7}, {"budget": "Give a number of at most 1,000,000."}),
        ({"target": 1.5}, {"target": "Give a whole number, or text."}),
        ({"Budget": 1}, {"Budget": "There is no such field, so check its spelling."}),
        (
            {"seed": -1, "options": {"sigma": 2}},
            {
                "seed": "Give a number of at least 0.",
                "options.sigma": "Give a number of at most 1.",
            },
        ),
        ({"url": "and a model too"}, {}),
    ],
)
def test_a_request_is_refused_field_by_field(fields, wanted):
    with pytest.raises(SaliqError) as refusal:
        parse(ExplanationRequest, {"model": "m"} | fields)
    assert said(refusal.value) == wanted


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"id": "my model"}, "id", "with no spaces"),
        ({"hub": "resnet"}, "hub", "OWNER/NAME"),
        ({"spec": {"size": 224}}, "spec.size", "[height, width]"),
        (
            {"spec": {"preprocess": "vgg"}},
            "spec.preprocess",
            "'raw' or 'caffe'",
        ),
        ({"spec": {"preprocess": {"mean": [1]}}}, "spec.preprocess.std", "required"),
        ({"spec": {"headers": {"Bearer secret": "x"}}}, "spec.headers", "header's name"),
    ],
)
def test_a_model_is_refused_without_a_pattern_or_a_secret(fields, field, words):
    with pytest.raises(SaliqError) as refusal:
        parse(ModelUpload, {"id": "m"} | fields)
    ((named, detail),) = said(refusal.value).items()
    assert (named, words in detail) == (field, True)
    assert not any(word in str(refusal.value) for word in ("pattern", "Input should", "secret"))


@pytest.mark.parametrize(
    ("cause", "message", "wanted"),
    [
        (Cause.INVALID_IMAGE, "compare_to: it is empty.", {"compare_to": "It is empty."}),
        (Cause.INVALID_IMAGE, "The image is damaged.", {"image": "The image is damaged."}),
        (
            Cause.INVALID_MODEL,
            "This spec.output is odd. Give spec.preprocess: unit.",
            {"spec.preprocess": "This kind of output is odd. Give the normalisation: unit."},
        ),
        (Cause.UNAVAILABLE, "Redis does not answer.", {}),
    ],
)
def test_the_field_survives_a_reply_and_a_pickle(cause, message, wanted):
    error = SaliqError(cause, message)
    sent = Problem.model_validate_json(error.problem().model_dump_json())
    assert said(sent.error()) == said(pickle.loads(pickle.dumps(error))) == wanted
