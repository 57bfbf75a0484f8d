import json

import pytest

from schemas.errors import SaliqError
from schemas.models import ModelSpec
from workers.blackbox.configs import with_configs

HALF = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
SQUARE = {"height": 224, "width": 224}
TIMM = {"input_size": [3, 160, 192], "mean": [0.4], "std": [0.2], "crop_pct": 0.95, "tag": "a_in1k"}


@pytest.fixture
def read(tmp_path):
    def read(processor=None, config=None, **stated):
        files = {"config.json": config, "preprocessor_config.json": processor}
        paths = {name: tmp_path / name for name in files if files[name]}
        for name, path in paths.items():
            path.write_text(json.dumps(files[name]))
        return with_configs(ModelSpec(**stated), paths)[0]

    return read


@pytest.mark.parametrize(
    ("kind", "fields", "framing"),
    [
        ("ViTFeatureExtractor", {"size": 224}, ("stretch", 1, "bilinear")),
        ("ViTImageProcessor", {"size": SQUARE, "resample": 3}, ("stretch", 1, "bicubic")),
        ("DeiTFeatureExtractor", {"size": 256, "crop_size": 224}, ("stretch", 0.875, "bicubic")),
        (
            "BeitImageProcessor",
            {"size": 224, "crop_size": 200, "do_center_crop": False},
            ("stretch", 1, "bicubic"),
        ),
        ("ConvNextFeatureExtractor", {"size": 224}, ("center-crop", 0.875, "bicubic")),
        (
            "MobileNetV2ImageProcessor",
            {"size": {"shortest_edge": 256}, "crop_size": SQUARE},
            ("center-crop", 0.875, "bilinear"),
        ),
    ],
)
def test_framing_follows_each_image_processor(read, kind, fields, framing):
    spec = read({"image_processor_type": kind} | HALF | fields)
    assert (spec.size, spec.resize, spec.crop, spec.interpolation) == ((224, 224), *framing)


@pytest.mark.parametrize(
    ("fields", "rule"),
    [
        (HALF, (0.5, 0.5, False)),
        (HALF | {"do_normalize": False}, (0, 1, False)),
        ({"do_flip_channel_order": True}, (0, 1, True)),
        ({"do_rescale": False}, (0, 1 / 255, False)),
        ({"rescale_factor": 1 / 127.5, "rescale_offset": True}, (0.5, 0.5, False)),
        (HALF | {"include_top": True}, (0.5, 0.25, False)),
    ],
)
def test_normalisation(read, fields, rule):
    found = read(fields).preprocess
    assert (found.mean[0], found.std[0], found.bgr) == pytest.approx(rule)


def test_timm_and_what_the_owner_states(read):
    config = {"num_classes": 1000, "pretrained_cfg": TIMM}
    spec = read(config=config)
    assert (spec.size, spec.resize, spec.crop) == ((160, 192), "center-crop", 0.95)
    assert (spec.preprocess.mean, spec.labels[1]) == ([0.4], "goldfish, Carassius auratus")
    spec = read(config=config, resize="stretch", preprocess="unit")
    assert (spec.resize, spec.crop, spec.preprocess) == ("stretch", 1, "unit")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (
            {"config": {"architectures": ["DetrForObjectDetection"]}},
            "DetrFor.*classifier is needed",
        ),
        ({"processor": {"size": {"longest_edge": 9}}}, "cannot be read.*height"),
        ({"config": {"id2label": {"1": "cat"}}}, "labels.*0 is missing"),
    ],
)
def test_refusals_name_the_cause(read, files, words):
    with pytest.raises(SaliqError, match=words):
        read(**files)
