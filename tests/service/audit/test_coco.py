import json

import pytest
from PIL import Image

from saliq.audits.inputs import cases
from saliq_schemas.errors import SaliqError


def dataset(first="café.png", second="sub/b.png", **changes):
    """It names more images than the folder has, as the file of a whole data set does."""
    return {
        "info": {"description": "Two photographs"},
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
        "images": [
            {"id": 7, "file_name": first, "width": 60, "height": 50},
            {"id": 8, "file_name": second},
            {"id": 9, "file_name": "not audited.png", "width": 9, "height": 9},
        ],
        "annotations": [
            {"id": 1, "image_id": 7, "category_id": 1, "bbox": [1.5, 2, 30, 40]},
            {"id": 2, "image_id": 8, "category_id": 1, "bbox": [0, 0, 5, 6]},
            {"id": 3, "image_id": 7, "category_id": 2, "bbox": [3, 4, 5, 6]},
            {"id": 4, "image_id": 7, "category_id": 2, "bbox": [3, 4, 5, 0]},
            {"id": 5, "image_id": 9, "category_id": 2, "bbox": [1, 1, 5, 5]},
        ],
    } | changes


@pytest.fixture
def read(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("café.png", "sub/b.png", "sub/c.png"):
        Image.new("RGB", (60, 50)).save(tmp_path / name)

    def read(data, encoding="utf-8"):
        path = tmp_path / "instances.JSON"
        path.write_text(json.dumps(data, ensure_ascii=False), encoding)
        return cases(tmp_path, tmp_path / "out", path, None)

    return read


@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        (dataset(), "utf-8"),
        (dataset(), "utf-8-sig"),
        (dataset(), "utf-16"),
        (dataset("/data/upload/café.png", "..\\images\\sub\\b.png"), "utf-8"),
        (dataset("cafe\u0301.png", "b.png"), "utf-8"),
        (json.loads(json.dumps(dataset()), parse_int=str, parse_float=str), "utf-8"),
    ],
)
def test_boxes_reach_their_images_however_the_file_was_exported(read, data, encoding):
    boxes = [case.boxes for case in read(data, encoding)]
    assert boxes == [[(1.5, 2, 30, 40), (3, 4, 5, 6)], [(0, 0, 5, 6)], []]


def test_a_namesake_in_another_folder_gives_no_boxes(read):
    assert [len(case.boxes) for case in read(dataset(second="other/b.png"))] == [2, 0, 0]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (dataset("x.png", "y.png"), "none of its images, such as 'x.png'"),
        (dataset("train/café.png", "val/café.png"), "both 'train/café.png' and 'val/café.png'"),
        (dataset(annotations=[]), "no boxes"),
        (dataset(annotations=[{"image_id": 7, "caption": "A cat"}]), "annotations.0.bbox"),
        (dataset(annotations=[{"image_id": 1, "bbox": [1, 2, 3, 4]}]), "no image has the id 1"),
        (dataset(annotations=[{"image_id": 7, "bbox": [0.1, 0.2, 0.3, 0.4]}]), "in pixels"),
        (dataset(annotations=[{"image_id": 7, "bbox": [9, 9, -3, 4]}]), "empty"),
        (dataset(images=[{"id": 7, "file_name": name} for name in "ab"]), "two images have"),
        ({"shapes": []}, "COCO's format is needed"),
        ([{"image_id": 7, "bbox": [1, 2, 3, 4], "score": 0.9}], "a JSON object is needed"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(read, data, words):
    with pytest.raises(SaliqError, match=words):
        read(data)


def test_boxes_that_were_drawn_at_another_size_are_not_applied(read, tmp_path):
    case = read(dataset())[0]
    assert case.image() == (tmp_path / "café.png").read_bytes()
    Image.new("RGB", (30, 25)).save(tmp_path / "café.png")
    with pytest.raises(SaliqError, match="drawn on 60 × 50 pixels, but the upright image has 30"):
        case.image()
