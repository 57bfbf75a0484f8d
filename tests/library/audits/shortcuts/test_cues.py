"""Which things the search takes for shortcuts, and which it leaves alone."""

import numpy as np
import pytest

from tests.library.audits.shortcuts import scenes
from tests.library.audits.shortcuts.scenes import LETTER, SIDE, collection, search, stamped

FRAME = np.pad(np.zeros((SIDE - 6, SIDE - 6), bool), 3, constant_values=True)
SQUARE = np.ones((8, 8), bool)
CUES = {
    "watermark": (lambda scene, rng: stamped(scene, 35, 35), "at the bottom right"),
    "plain square": (lambda scene, rng: stamped(scene, 0, 0, SQUARE), "at the top left"),
    "border": (lambda scene, rng: stamped(scene, 0, 0, FRAME), "along the edges"),
    "logo": (lambda scene, rng: stamped(scene, *rng.integers(0, 38, 2)), "in changing places"),
    "faint": (
        lambda scene, rng: stamped(scene, 14, 14, LETTER.repeat(2, 0).repeat(2, 1), opacity=0.2),
        "in the middle",
    ),
}


def assert_boxes_the_cue(shortcut, marked):
    """JPEG smears a colour over a few pixels, so a box may be that much larger."""
    assert [each.name for each in shortcut.images] == [f"{n:03}.png" for n in range(len(marked))]
    for sighting, scene in zip(shortcut.images, marked, strict=True):
        x, y, width, height = np.divide(sighting.box, 2)
        left, top, across, down = scene.box
        edges = left, top, left + across, top + down
        np.testing.assert_allclose((x, y, x + width, y + height), edges, atol=6)


@pytest.mark.parametrize("name", CUES)
def test_a_cue_is_named_placed_and_proven_after_jpeg(name):
    mark, place = CUES[name]
    images = [scenes.as_jpeg(scene) for scene in collection(mark)]
    (shortcut,) = search(images).shortcuts
    assert (shortcut.label, shortcut.place) == ("cat", place)
    assert shortcut.kind == ("moving" if name == "logo" else "fixed")
    assert_boxes_the_cue(shortcut, images[:12])
    for experiment in (shortcut.removal, shortcut.paste):
        assert experiment.cue.share > 0.8
        assert experiment.control.share < 0.2


def test_a_logo_is_followed_through_images_of_other_sizes_and_shapes():
    rng, images = np.random.default_rng(0), []
    for seed in range(40):
        scene = scenes.background(seed, *[(48, 64), (64, 48), (56, 56)][seed % 3])
        images.append(stamped(scene, *rng.integers(0, 38, 2)) if seed < 15 else scene)
    (shortcut,) = search(images).shortcuts
    assert_boxes_the_cue(shortcut, images[:15])


def test_a_cue_on_a_few_images_of_a_large_class_is_found_in_all_of_them():
    def model(images):
        cat = (scenes.sees_magenta(images)[:, 1] > 0) | (images.mean(axis=(1, 2, 3)) > 0.38)
        return scenes.logits(np.where(cat, 2.0, -2.0))

    images = collection(CUES["watermark"][0], marked=10, plain=190)
    (shortcut,) = search(images, model).shortcuts
    assert_boxes_the_cue(shortcut, images[:10])


def test_a_watermark_is_found_under_a_fixed_camera():
    rng, room = np.random.default_rng(0), scenes.background(0).pixels
    frames = [scenes.Scene(room + rng.normal(0, 0.01, room.shape).astype("f")) for _ in range(40)]
    images = [stamped(frame, 2, 35) for frame in frames[:12]] + frames[12:]
    (shortcut,) = search(images).shortcuts
    assert_boxes_the_cue(shortcut, images[:12])


def test_a_cue_that_the_model_ignores_is_cleared():
    def mark(scene, rng):
        return stamped(scenes.Scene(scene.pixels + np.float32([0, 0.3, 0])), 35, 35)

    def sees_green(images):
        return scenes.logits(np.median(images[..., 1] - images[..., 0], axis=(1, 2)) - 0.15)

    found = search(collection(mark), sees_green)
    (cleared,) = found.cleared
    assert (found.shortcuts, found.incomplete) == ([], None)
    assert (cleared.removal.cue.changed, cleared.paste.cue.changed) == (0, 0)


def test_a_model_that_any_edit_upsets_is_excused_by_the_control():
    images = collection(CUES["watermark"][0])
    dogs = {scene.pixels.tobytes() for scene in images[12:]}

    def knows_its_dogs(batch):
        return scenes.logits(np.array([-2.0 if each.tobytes() in dogs else 2.0 for each in batch]))

    found = search(images, knows_its_dogs)
    assert not found.shortcuts
    assert found.cleared[0].paste.cue.share == found.cleared[0].paste.control.share == 1


def test_a_centred_object_is_no_shortcut():
    found = search(collection(lambda scene, rng: stamped(scene, *rng.integers(16, 23, 2))))
    assert (found.shortcuts, found.model_calls, found.incomplete) == ([], 0, None)
    assert "the object itself" in found.cleared[0].sentence


def test_an_object_that_differs_from_image_to_image_is_no_shortcut():
    def mark(scene, rng):
        (x, y), (height, width) = rng.integers(0, 28, 2), rng.integers(10, 20, 2)
        fur = scenes.background(rng.integers(100, 999), height, width).pixels
        pixels = scene.pixels.copy()
        pixels[y : y + height, x : x + width] = fur * np.float32([1, 0.7, 1])
        return scenes.Scene(pixels, (x, y, width, height))

    images = collection(mark, marked=20)
    assert scenes.sees_magenta(np.array([each.pixels for each in images])).argmax(1).sum() == 20
    assert not search(images).shortcuts


def test_near_copies_of_one_photograph_are_no_shortcut():
    photograph = stamped(scenes.background(99, 72, 72), 30, 30).pixels

    def crop(scene, rng):
        x, y = rng.integers(0, 24, 2)
        return scenes.Scene(photograph[y : y + SIDE, x : x + SIDE], (30 - x, 30 - y, 10, 10))

    found = search(collection(crop))
    assert (found.shortcuts, found.cleared) == ([], [])


@pytest.mark.parametrize("watermarked", [12, 6])
def test_a_centred_object_does_not_hide_a_watermark_beside_it(watermarked):
    green = np.float32([0, 1, 0])
    images = collection(lambda scene, rng: stamped(scene, 17, 17, np.ones((12, 12), bool), green))
    images[:watermarked] = [stamped(scene, 37, 37) for scene in images[:watermarked]]

    def model(batch):
        is_green = batch[:, 22, 22, 1] - batch[:, 22, 22, 0] > 0.5
        return scenes.logits(scenes.sees_magenta(batch)[:, 1] + 4 * is_green)

    (shortcut,) = search(images, model).shortcuts
    assert_boxes_the_cue(shortcut, images[:watermarked])


def test_a_cue_is_found_though_some_images_of_the_other_class_show_it_too():
    images = collection(CUES["watermark"][0], marked=22, plain=20)
    for scene in images[12:22]:
        scene.pixels[20, 20] = 0

    def model(batch):
        surely_a_dog = ~batch[:, 20, 20].any(axis=1)
        return scenes.logits(np.where(surely_a_dog, -2, scenes.sees_magenta(batch)[:, 1]))

    (shortcut,) = search(images, model).shortcuts
    assert_boxes_the_cue(shortcut, images[:12])
