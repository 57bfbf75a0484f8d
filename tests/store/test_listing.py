"""The list's filters, against a plain search through everything that was stored."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from saliq_schemas.explanations import Explanation, ExplanationRequest, Result
from saliq_schemas.filters import Filters
from saliq_store import listing, search_index
from saliq_store.entries import Entry
from saliq_store.positions import Span, position
from saliq_store.terms import Terms
from tests.support.leases import claim

START = datetime(2027, 1, 1, tzinfo=UTC)
NAMES = "IMG_{:04}.JPG", "scans/Straße {}.png", "猫{}", "{}"
LABELS = "tabby, Tabby Cat", "tiger cat", "crane"


def result(label):
    unset = dict.fromkeys(["contrast", "top", "r_squared", "penalty", "device"])
    return Result(
        **unset,
        target={"index": 0, "label": label, "probability": 1},
        map_kind="signed",
        picture_kind="signed",
        flat=False,
        notes=[],
        region={"x": 0, "y": 0, "width": 1, "height": 1},
        model_calls=1,
        timings={},
    )


def submit(store, owner="", state=None, **fields):
    request = ExplanationRequest(**{"model": "m"} | fields)
    return store.explanations.submit(Entry(Explanation(request=request, **state or {}), owner), {})


def listed(store, owner="", limit=500, **filters):
    found, before = [], None
    while True:
        page, before = store.listing.page(owner, Filters(**filters), limit, before)
        assert len(page) <= limit
        found += [each.id for each in page]
        if before is None:
            return found


def fill(store, count=120):
    """They arrive out of order, and many share a time."""
    draw, stored = random.Random(0), []
    for number in range(count):
        label = draw.choice([*LABELS, None])
        state = {
            "created_at": START + timedelta(seconds=draw.randrange(40)),
            "model_version": draw.choice([1, 2]),
            "status": "succeeded" if label else "queued",
            "result": label and result(label),
        }
        name, owner = draw.choice(NAMES).format(number), draw.choice(["ours", "theirs"])
        metadata = {"order": str(number), "site": draw.choice(["north", "south", ""])}
        made = submit(store, owner, state, model=draw.choice("ab"), name=name, metadata=metadata)
        stored.append((owner, made))
    return sorted(stored, key=lambda each: position(each[1]), reverse=True)


def labelled(each, *labels):
    return each.result is not None and each.result.target.label in labels


MIDDLE = START + timedelta(seconds=20)
CASES = [
    ({}, lambda e: True),
    ({"name": "img_00"}, lambda e: "IMG_00" in e.name),
    ({"name": "7"}, lambda e: "7" in e.name),
    ({"name": "1."}, lambda e: "1." in e.name),
    ({"name": "STRASSE"}, lambda e: "Straße" in e.name),
    ({"name": "猫"}, lambda e: "猫" in e.name),
    ({"model": "a"}, lambda e: e.request.model == "a"),
    ({"model": "a@2"}, lambda e: (e.request.model, e.model_version) == ("a", 2)),
    ({"status": "queued"}, lambda e: e.result is None),
    ({"label": "tabby cat"}, lambda e: labelled(e, LABELS[0])),
    ({"metadata": {"site": ""}}, lambda e: e.metadata["site"] == ""),
    ({"since": MIDDLE}, lambda e: e.created_at >= MIDDLE),
    ({"until": MIDDLE}, lambda e: e.created_at < MIDDLE),
    ({"model": "b", "since": MIDDLE}, lambda e: e.request.model == "b" and e.created_at >= MIDDLE),
    (
        {"name": ".", "status": "succeeded", "metadata": {"site": "north"}, "until": MIDDLE},
        lambda e: (
            "." in e.name and e.result and e.metadata["site"] == "north" and e.created_at < MIDDLE
        ),
    ),
]


@pytest.mark.parametrize("bitmaps", [None, 2], ids=["as it is", "with every hash colliding"])
def test_each_filter_finds_what_a_plain_search_does(store, monkeypatch, bitmaps):
    monkeypatch.setattr(search_index, "FEW", 8)
    if bitmaps:
        monkeypatch.setattr(search_index, "FACT_BITMAPS", bitmaps)
        monkeypatch.setattr(search_index, "NAME_BITMAPS", bitmaps)
    stored = fill(store)
    for filters, passes in CASES:
        for owner, limit in (("", 7), ("ours", 500)):
            wanted = [each.id for its, each in stored if owner in ("", its) and passes(each)]
            assert wanted, filters
            assert listed(store, owner, limit, **filters) == wanted, filters
    for filters in ({"label": "cat"}, {"label": "crane", "status": "queued"}, {"model": "A"}):
        assert listed(store, **filters) == []


def test_a_rare_value_is_found_without_reading_other_records(store):
    stored = {each.metadata["order"]: each for _, each in fill(store)}
    for filters in ({"metadata": {"order": "110"}}, {"name": stored["110"].name}):
        sought = Terms.sought(Filters(**filters))
        candidates = store.explanations.search_index.candidates(sought, Span())
        assert list(candidates) == [position(stored["110"])]


def test_the_index_follows_an_explanation_through_its_life(store):
    explanation = submit(store)

    def statuses():
        return [each for each in ("queued", "running", "succeeded") if listed(store, status=each)]

    assert statuses() == ["queued"]
    store.lifecycle.start(lease := claim(store))
    assert (statuses(), listed(store, label="crane")) == (["running"], [])
    store.lifecycle.succeed(lease, result("crane"), {})
    assert (statuses(), listed(store, label="crane")) == (["succeeded"], [explanation.id])
    store.explanations.erase(explanation.id)
    assert not store.redis.keys("saliq:search:*")


def test_erasing_leaves_the_index_as_if_it_had_never_been_there(store):
    def set_bits():
        bitmaps = store.redis.keys(search_index.BITMAP + "*")
        return {name: store.redis.get(name).rstrip(b"\0") for name in bitmaps}

    kept = submit(store, name="kept.png")
    before, erased = set_bits(), submit(store, name="secret.png", metadata={"patient": "17"})
    store.explanations.erase(erased.id)
    assert set_bits() == before
    heir = submit(store, name="heir.png")
    assert set(store.redis.hvals(search_index.SLOTS)) == {b"0", b"1"}
    assert (listed(store, name="secret"), listed(store, name=".png")) == ([], [heir.id, kept.id])


def test_an_accent_matches_however_it_was_saved(store):
    saved_by_a_mac = submit(store, name="Cafe\u0301.jpg")
    assert listed(store, name="CAFÉ") == [saved_by_a_mac.id]


def test_a_key_and_its_value_cannot_be_taken_for_another_pair(store):
    submit(store, metadata={"a:b": "c"})
    assert listed(store, metadata={"a": "b:c"}) == []


@pytest.mark.parametrize("filters", [{}, {"model": "m"}])
@pytest.mark.parametrize("page_bytes", [1, 2500])
def test_large_records_cut_a_page_short_and_none_is_lost(store, monkeypatch, filters, page_bytes):
    monkeypatch.setattr(listing, "PAGE_BYTES", page_bytes)
    newest_first = [submit(store).id for _ in range(9)][::-1]
    assert 1 <= len(store.listing.page("", Filters(**filters), 9)[0]) < 9
    assert listed(store, **filters) == newest_first


def test_a_page_that_is_cut_short_never_points_at_another_keys_explanation(store, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_BYTES", 1)
    monkeypatch.setattr(search_index, "_hashed", lambda term, count, choices: [0])  # All collide.
    made = [submit(store, owner) for owner in ["ours", "theirs", "theirs"] * 3]
    ours = made[::3][::-1]
    page, before = store.listing.page("ours", Filters(model="m"), 9)
    assert (page, before) == (ours[:1], position(ours[0]))
    assert listed(store, "ours", model="m") == [each.id for each in ours]


@pytest.mark.parametrize("filters", [Filters(), Filters(model="m")])
def test_pages_are_stable_while_entries_come_and_go(store, filters):
    old = [submit(store) for _ in range(5)]
    first, before = store.listing.page("", filters, 2)
    store.explanations.erase(first[-1].id)
    submit(store)
    rest, end = store.listing.page("", filters, 3, before)
    assert (first + rest, end) == (old[::-1], None)


def test_the_hashing_stays_as_stored_indexes_have_it(store):
    """If this changes, raise the format, and have a migration build the index again."""
    submit(store, name="Ab.c", metadata={"k": "v"}, state={"result": result("crane")})
    names = store.redis.keys(search_index.BITMAP + "*")
    numbers = [int(name.rpartition(b":")[2]) for name in names]
    assert (len(numbers), sum(numbers)) == (57, 97805)
