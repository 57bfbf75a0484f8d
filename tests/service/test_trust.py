"""A map's verdict in the API, in reports and audits, through a gate, and in what 0.1.0 stored."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

import saliq
from saliq.audits import observations, verdicts
from saliq.checks import verdict
from saliq.methods.interface import Saliency
from saliq.records import signing
from saliq.rendering import report
from saliq_schemas.checks import SanityCheck
from saliq_schemas.evaluations import Evaluation, Figures
from saliq_schemas.records import Provenance
from tests.support import toys
from tests.support.threads import gate

SPEC = {"preprocess": "unit", "output": "logits"}


def model_file(folder, gain):
    (path := folder / f"{gain}.onnx").write_bytes(toys.linear_onnx(gain * toys.planted_weights()))
    return path


def test_the_report_begins_with_the_signed_verdict(api, planted):
    done = api.explain(planted)
    trust, page = done["result"]["trust"], api.get(done["links"]["report"]).text
    assert trust["verdict"] == "reliable"
    assert page.index(f"Reliable. {trust['reason']}") < page.index("<img")
    signed = signing.read(api.get(done["links"]["record"]).content)
    assert signed.predicate["result"]["trust"] == trust


def test_an_audit_counts_verdicts_and_doubts_an_unreliable_map(tmp_path):
    (photos := tmp_path / "photos").mkdir()
    (photos / "a.png").write_bytes(toys.photo())
    for gain, rating, passed in (1, "reliable", True), (0.001, "unreliable", False):
        model, out = model_file(tmp_path, gain), tmp_path / rating
        done = saliq.audit(photos, model, SPEC, out=out, max_doubtful=0)
        (row,) = done.rows
        assert (row.trust, done.passed) == (rating, passed)
        assert f"Maps: 1 {rating}" in str(done)
        assert f">{rating}</td>" in done.report.read_text("utf-8")
        assert row.trust_reason in (out / "summary.csv").read_text("utf-8")
    assert row.doubts == ["the map is unreliable"]


@pytest.mark.parametrize(
    ("flags", "ratings"),
    [
        ([], ["weak", "weak"]),
        (["--release-prediction"], ["weak", "weak"]),
        (["--release-scale"], ["weak", "unreliable"]),
        (["--release-scale", "--release-prediction"], ["reliable", "unreliable"]),
    ],
)
def test_through_a_gate_the_verdict_rests_only_on_what_is_released(api, tmp_path, flags, ratings):
    """The two models differ in the size of their effects and in their probabilities."""
    found = []
    for gain in (1, 0.001):
        (state := tmp_path / str(gain)).mkdir()
        model = "--model", model_file(tmp_path, gain), "--spec", '{"output": "logits"}'
        with gate(state, *model, "--preprocess", "unit", *flags) as client:
            found.append(api.explain(api.remote(client.url, **client.spec))["result"]["trust"])
    assert [each["verdict"] for each in found] == ratings
    if "--release-scale" not in flags:
        assert found[0]["reason"] == found[1]["reason"]
        assert "gate does not tell" in found[0]["reason"]


@pytest.fixture
def stored():
    with ZipFile(Path(__file__).with_name("key-mask-1.zip")) as bundle:
        yield bundle.read


def test_a_record_of_0_1_0_is_not_rated(stored):
    row, _ = observations.read("a.png", stored)
    assert (row.trust, verdicts.trust_counts([row])) == (None, "1 not rated")
    assert "Not rated." in report.render(stored).decode()


@pytest.mark.parametrize(
    ("deletion", "insertion", "sanity", "rating", "words"),
    [
        (0.1, 0.9, "passed", "reliable", "beats a random map"),
        (0.1, 0.5, "passed", "weak", "only part of the evaluation"),
        (0.5, 0.4, "passed", "unreliable", "did at least as well"),
        (0.1, 0.9, "failed", "unreliable", "random weights"),
    ],
)
def test_a_check_that_was_lost_lowers_the_verdict(
    stored, deletion, insertion, sanity, rating, words
):
    facts = Provenance(**signing.read(stored("record")).predicate)
    ours, random = (
        Figures(key_size=None, key_sizes=None, deletion=first, insertion=second)
        for first, second in ((deletion, insertion), (0.5, 0.5))
    )
    result = facts.result
    result.evaluation = Evaluation(map=ours, random=random, curves=None)
    result.sanity = SanityCheck(verdict=sanity, stages=[], model_calls=1)
    saliency = Saliency(np.eye(2), "rank", np.eye(2), {})
    trust = verdict.rate(result, saliency, toys.random_image(), facts.plan, facts.spec, 0)
    assert (trust.verdict, words in trust.reason) == (rating, True), trust
