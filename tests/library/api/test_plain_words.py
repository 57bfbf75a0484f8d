"""The sentences with which a report opens must be true of the model and of the map."""

import re
from functools import cache

import numpy as np
import pytest

import saliq
from saliq import stored_maps
from saliq.records import signing
from saliq.rendering.plain_words import plain_words
from saliq_schemas.explanations import Region
from saliq_schemas.records import Provenance
from tests.support.tasks import DETECTION, INPUT, SEGMENTATION, TOYS, linear, redness, two_patches
from tests.support.toys import PLANTED

LABELS = ["nothing", "cat", "goldfish"]
CLASSIFIER, _ = linear(redness(np.s_[:0, :0], PLANTED, np.s_[:0, :0]) * 6, [2, 0, -12])


@cache
def classified(**fields):
    fields = {"output": "logits", "budget": 300} | fields
    return saliq.explain(two_patches(), CLASSIFIER, INPUT, labels=LABELS, **fields)


def facts_of(made):
    return Provenance(**signing.read(made._files["record"]).predicate)


def words_of(made):
    facts = facts_of(made)
    return plain_words(facts, stored_maps.pictured(made._files.__getitem__, facts))


def painted(*places, against=np.s_[:0, :0]):
    saliency = np.random.default_rng(0).normal(0, 0.01, (60, 60))
    for place in places:
        saliency[place] = 1
    saliency[against] = -0.8
    return saliency


def test_the_report_opens_with_the_answer_its_cause_and_the_verdict(tmp_path):
    page = (classified().save(tmp_path) / "report.html").read_text()
    in_order = [
        "<h1>The model said “cat”</h1>",
        f"It gave “cat” a probability of {classified().target.probability:.1%}.",
        "spoke most for “cat” lie mainly at the top right",
        "You can rely on this map.",
        "log-odds",
        "<b>Log-odds</b> are",
    ]
    places = [page.index(words) for words in in_order]
    assert places == sorted(places)


def test_the_report_names_the_image_and_the_model_as_the_user_did(tmp_path):
    model = saliq.Model(CLASSIFIER, **INPUT, labels=LABELS, output="logits")
    fields = {"name": "<b>Tom & me.png", "metadata": {"<i>case": "4711"}, "budget": 100}
    made = saliq.explain(two_patches(), model, **fields)
    opening, _, rest = (made.save(tmp_path) / "report.html").read_text().partition("</header>")
    assert "<dd>&lt;b&gt;Tom &amp; me.png</dd>" in opening
    assert f"<dd>{model.name}</dd>" in opening
    assert re.search("&lt;i&gt;case.*4711", rest)


def test_a_class_that_was_not_chosen_is_never_called_the_answer(tmp_path):
    made = classified(target="goldfish")
    page = (made.save(tmp_path) / "report.html").read_text()
    assert "<h1>The model said “cat”, not “goldfish”</h1>" in page
    assert "“goldfish”, to which it gave a probability of under 0.1%" in page
    assert "Do not rely on this map." in page
    assert not re.search("Why “|spoke most", page)
    assert "the model's top class is cat" in str(made).partition("\n")[0]
    assert made._figure()[0].height > classified()._figure()[0].height


@pytest.mark.parametrize(("target", "verb"), [("nothing", "said"), ("goldfish", "did not say")])
def test_independent_classes_are_judged_one_by_one(target, verb):
    made = classified(output="multilabel-logits", target=target)
    assert words_of(made).headline == f"The model {verb} “{target}”"


def test_a_tie_is_no_answer():
    facts = facts_of(classified())
    facts.result.top[1].probability = facts.result.top[0].probability
    assert "could not decide between “cat” and" in plain_words(facts, painted()).headline


@pytest.mark.parametrize(
    ("target", "headline"), [(None, "The model said “cat”"), (1, "How the model scores “cat”")]
)
def test_a_gate_gives_away_the_answer_only_if_no_class_was_named(target, headline):
    facts = facts_of(classified())
    facts.plan.target, facts.result.top, facts.result.target.probability = target, None, None
    words = plain_words(facts, painted())
    assert (words.headline, "%" in words.said) == (headline, False)


@pytest.mark.parametrize(
    ("saliency", "words"),
    [
        (painted(np.s_[48:, :12]), "for “cat” lie mainly at the bottom left. .* about 4% of"),
        (painted(np.s_[22:38, 22:38]), "lie mainly in the middle"),
        (painted(np.s_[:9, :9], np.s_[52:, 52:]), "at the top left and at the bottom right"),
        (painted(np.s_[:3], np.s_[-3:], np.s_[:, :3], np.s_[:, -3:]), "along the edges"),
        (painted(np.s_[9:51, 9:51]), "in and around the middle"),
        (painted(np.s_[2::8, 2::8]), "spread over several places"),
        (
            painted(np.s_[:9, :9], against=np.s_[25:34, 50:]),
            "top left.* against “cat”, in blue, lie mainly on the right",
        ),
        (painted(against=np.s_[:9, 25:34]), "^The parts that spoke most against.* at the top\\."),
        (np.ones((60, 60)), "points at no part"),
    ],
)
def test_the_place_is_where_the_maps_weight_lies(saliency, words):
    assert re.search(words, plain_words(facts_of(classified()), saliency).drove)


def test_the_place_and_the_area_are_those_of_the_whole_image_and_not_of_the_crop():
    facts = facts_of(classified())
    facts.result.image_size = 300, 100
    facts.result.region = Region(x=100, y=0, width=100, height=100)
    drove = plain_words(facts, painted(np.s_[20:40, :18])).drove
    assert re.search("in the middle.* about 3% of", drove)


def test_a_weak_map_only_suggests():
    facts = facts_of(classified())
    facts.result.trust.verdict = "weak"
    words = plain_words(facts, painted(np.s_[:9, :9]))
    assert (words.drove[:16], words.rely) == ("The map suggests", "Treat this map as a hint.")


@pytest.mark.parametrize(
    ("task", "headline", "drove"),
    [
        ("regression", "put “price” at 313,529", "raised the value most"),
        ("embedding", "the two images a similarity of 0.", "raised the similarity most"),
        ("detection", "found “berry” at the top right", "mostly inside the green box"),
        ("segmentation", "marked a region as “red”", "raised the score most"),
    ],
)
def test_each_task_has_its_own_words(task, headline, drove):
    words = words_of(TOYS[task].explain())
    assert headline in words.headline
    assert drove in words.drove
    assert "at the top right" in words.drove


def test_what_a_model_missed_is_not_called_found():
    missed = [DETECTION.explain(target="leaf"), SEGMENTATION.explain(target="green")]
    assert [words_of(each).headline for each in missed] == [
        "The model found no “leaf” in the box",
        "The model marked no “green” in the box",
    ]
