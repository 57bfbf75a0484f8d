"""The search's promises: its cap on calls, its seed, and what it says when it cannot tell."""

from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from saliq.audits.shortcuts import experiments, find_shortcuts, judging, small_map
from saliq.audits.shortcuts.discovery import _sampled
from saliq.audits.shortcuts.seeds import peak_of
from tests.library.audits.shortcuts import scenes

SCENES = scenes.collection(lambda scene, rng: scenes.stamped(scene, 35, 35))
IMAGES = scenes.explained(SCENES, scenes.sees_magenta)
SOURCE = scenes.source_of(scenes.sees_magenta)


def test_a_finding_has_its_sentence_and_pictures_whatever_the_order_of_the_images():
    shares = []
    found, pictures = find_shortcuts(IMAGES, SOURCE, max_calls=1000, progress=shares.append)
    (shortcut,) = found.shortcuts
    assert shortcut.sentence == (
        "'cat' depends on this patch at the bottom right: it is in 12 images, removing it changes "
        "100% of their predictions, and adding it turns 100% of other images into 'cat'. "
        "A control patch changes 0% and turns 0%."
    )
    assert [Image.open(BytesIO(pictures[name])).format for name in shortcut.pictures] == ["PNG"] * 3
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert find_shortcuts(IMAGES[::-1], SOURCE, max_calls=1000) == (found, pictures)


@pytest.mark.parametrize(("cap", "is_proven"), [(10, False), (60, True)])
def test_the_calls_are_counted_and_stay_under_the_cap(cap, is_proven):
    batches = []
    source = scenes.source_of(lambda x: batches.append(len(x)) or scenes.sees_magenta(x))
    batches.clear()
    found, _ = find_shortcuts(IMAGES, source, max_calls=cap)
    assert found.model_calls == sum(batches) <= cap
    assert (len(found.shortcuts), len(found.not_tested)) == (is_proven, not is_proven)
    assert bool(found.incomplete) != is_proven


def test_through_a_gate_a_cue_is_neither_confirmed_nor_cleared():
    found, pictures = find_shortcuts(IMAGES, replace(SOURCE, leads=None), max_calls=1000)
    (candidate,) = found.not_tested
    assert (found.shortcuts, found.cleared, found.model_calls) == ([], [], 0)
    assert "It was not tested, because a gate" in candidate.sentence
    assert candidate.evidence > 0.5
    assert list(pictures) == candidate.pictures
    assert find_shortcuts(IMAGES[12:], replace(SOURCE, leads=None), max_calls=1000)[0].incomplete


def test_with_one_class_removal_alone_is_the_proof():
    (shortcut,) = find_shortcuts(IMAGES[:12], SOURCE, max_calls=1000)[0].shortcuts
    assert (shortcut.removal.cue.changed, shortcut.paste) == (12, None)
    too_few, _ = find_shortcuts(IMAGES[:6], SOURCE, max_calls=1000)
    assert (too_few.shortcuts, too_few.cleared) == ([], [])
    assert "Too few images" in too_few.not_tested[0].sentence
    assert too_few.incomplete


def test_it_says_when_it_made_no_search_or_left_images_out():
    regression = scenes.source_of(lambda x: x.mean(axis=(1, 2, 3)), task="regression", output=None)
    assert "regression" in find_shortcuts(IMAGES, regression, max_calls=1000)[0].not_searched
    for images in ([], IMAGES[8:16]):
        assert "5 images" in find_shortcuts(images, SOURCE, max_calls=1000)[0].not_searched
    (note,) = find_shortcuts(IMAGES[9:20], SOURCE, max_calls=1000)[0].notes
    assert "leaves out 3 of the images" in note


def test_a_search_that_leaves_most_images_out_is_incomplete():
    alone = [
        replace(each, predicted=each.predicted.model_copy(update={"index": 100 + number}))
        for number, each in enumerate(IMAGES[:9])
    ]
    assert find_shortcuts(IMAGES[12:20] + alone[:8], SOURCE, max_calls=1000)[0].incomplete is None
    assert "Most" in find_shortcuts(IMAGES[12:20] + alone, SOURCE, max_calls=1000)[0].incomplete


def test_blank_grey_images_with_flat_maps_have_no_cue():
    flat = small_map(np.zeros((9, 9)), "signed")
    blank = [replace(each, map=flat, pixels=lambda: np.ones((1, 9, 9), "f")) for each in IMAGES]
    found, pictures = find_shortcuts(blank, SOURCE, max_calls=1000)
    assert (found.shortcuts, found.not_searched, found.incomplete, pictures) == ([], None, None, {})


def test_the_interval_and_the_p_value_are_scipys():
    pairs = [(True, False)] * 9 + [(False, True)] * 2 + [(True, True)] * 4 + [(False, False)] * 5
    made = experiments.compared(pairs)
    wilson = stats.binomtest(13, 20).proportion_ci(method="wilson")
    assert made.cue.interval == pytest.approx(tuple(wilson), abs=1e-4)
    assert made.control.changed == 6
    assert made.p_value == pytest.approx(stats.binomtest(9, 11, alternative="greater").pvalue)


def test_more_suspects_need_stronger_evidence():
    made = [experiments.compared([(True, False)] * 8 + [(False, False)] * 22)]
    assert judging.verdict(made, suspects=1) == "confirmed"
    assert judging.verdict(made, suspects=50) != "confirmed"


def test_many_copies_of_a_few_files_do_not_crowd_the_others_out_of_the_sample():
    drawn = scenes.collection(lambda scene, rng: scenes.stamped(scene, 35, 35), marked=100)
    originals = scenes.explained(drawn, scenes.sees_magenta)
    sharpest = max(originals, key=lambda image: peak_of(image)[0])
    copies = [replace(sharpest, name=f"copy {number}") for number in range(48)]
    sample, rest = _sampled(originals[:100] + copies)
    assert sum(image.map is sharpest.map for image in sample) <= 2
    assert len(sample) + len(rest) == 148
