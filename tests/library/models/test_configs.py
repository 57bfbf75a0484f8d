"""The expected values are those of transformers 5.27, timm 1.1 and Ultralytics 8.4."""

import json

import numpy as np
import pytest

from saliq.models.files.configs import with_configs
from saliq_schemas.errors import SaliqError
from saliq_schemas.models import ModelSpec

HALF = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
SQUARE = {"height": 224, "width": 224}
TIMM = {"input_size": [3, 160, 192], "mean": [0.4], "std": [0.2], "crop_pct": 0.95, "tag": "a_in1k"}
YOLO = {"task": "classify", "imgsz": "[64, 64]", "names": "{0: 'cat', 1: \"bird's nest\"}"}
SIGNED = [0.5] * 3, [0.5] * 3
IMAGENET = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
OPENAI = [0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]


def of(kind, **fields):
    return {"image_processor_type": f"{kind}ImageProcessor"} | fields


@pytest.fixture
def read(tmp_path):
    def read(processor=None, config=None, metadata=None, **stated):
        files = {"config.json": config, "preprocessor_config.json": processor}
        paths = {name: tmp_path / name for name in files if files[name]}
        for name, path in paths.items():
            path.write_text(json.dumps(files[name]))
        return with_configs(ModelSpec(**stated), paths, metadata or {})[0]

    return read


@pytest.mark.parametrize(
    ("kind", "rule", "scaled", "kept", "resize", "interpolation"),
    [
        ("Beit", SIGNED, 224, 224, "stretch", "bicubic"),
        ("Bit", OPENAI, 224, 224, "center-crop", "bicubic"),
        ("CLIP", OPENAI, 224, 224, "center-crop", "bicubic"),
        ("ConvNext", SIGNED, 384, 384, "stretch", "bicubic"),
        ("DeiT", SIGNED, 256, 224, "stretch", "bicubic"),
        ("EfficientNet", ([0.5] * 3, [0.25] * 3), 346, 346, "stretch", "bicubic"),
        ("Levit", IMAGENET, 256, 224, "center-crop", "bicubic"),
        ("MobileNetV1", SIGNED, 256, 224, "center-crop", "bilinear"),
        ("MobileNetV2", SIGNED, 256, 224, "center-crop", "bilinear"),
        ("PoolFormer", IMAGENET, 248, 224, "center-crop", "bicubic"),
        ("Pvt", IMAGENET, 224, 224, "stretch", "bicubic"),
        ("Segformer", IMAGENET, 512, 512, "stretch", "bilinear"),
        ("Siglip", SIGNED, 224, 224, "stretch", "bicubic"),
        ("ViT", SIGNED, 224, 224, "stretch", "bilinear"),
    ],
)
def test_missing_keys_have_the_classs_defaults(
    read, kind, rule, scaled, kept, resize, interpolation
):
    spec = read(of(kind))
    assert (spec.size, spec.resize, spec.interpolation) == ((kept, kept), resize, interpolation)
    assert (spec.crop, spec.crop_offset, spec.preprocess.bgr) == (kept / scaled, "floor", False)
    np.testing.assert_allclose((spec.preprocess.mean, spec.preprocess.std), rule)
    assert read({"feature_extractor_type": f"{kind}FeatureExtractor", "size": None}) == spec
    for suffix in ("Fast", "Pil"):
        assert read({"image_processor_type": f"{kind}ImageProcessor{suffix}"}) == spec


@pytest.mark.parametrize(
    ("processor", "config"),
    [
        (of("MobileViT"), None),
        (of("MobileViT", do_normalize=True, **HALF), None),
        ({"feature_extractor_type": "MobileViTFeatureExtractor", "do_flip_channels": True}, None),
        ({}, {"model_type": "mobilevitv2"}),
    ],
)
def test_mobilevit_takes_blue_green_red(read, processor, config):
    spec = read(processor | {"size": 288}, config)
    assert spec.preprocess.model_dump() == {"mean": [0], "std": [1], "bgr": True}
    assert (spec.size, spec.resize, spec.crop) == ((256, 256), "center-crop", 256 / 288)


@pytest.mark.parametrize(
    ("kind", "fields", "framing"),
    [
        ("ViTFeatureExtractor", {"size": 224}, ("stretch", 1, "bilinear")),
        ("ViTImageProcessor", {"size": SQUARE, "resample": 3}, ("stretch", 1, "bicubic")),
        ("ViTImageProcessor", {"size": 224, "crop_size": 200}, ("stretch", 1, "bilinear")),
        ("PoolFormerImageProcessor", {"size": SQUARE}, ("center-crop", 224 / 248, "bicubic")),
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
        (of("ViT", do_normalize=False), (0, 1, False)),
        (of("ViT", do_rescale=False, do_normalize=False), (0, 1 / 255, False)),
        (of("ViT", include_top=True, do_flip_channel_order=True), (0.5, 0.5, False)),
        (of("MobileViT", size=288, do_flip_channel_order=False), (0, 1, False)),
        (
            of("EfficientNet", rescale_factor=1 / 127.5, rescale_offset=True, do_normalize=False),
            (0.5, 0.25, False),
        ),
        (of("EfficientNet", include_top=False), (0.5, 0.5, False)),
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
            {"config": {"architectures": ["DetrForSegmentation"]}},
            "DetrFor.*classifier is needed",
        ),
        ({"processor": of("ViT", resample=9)}, "cannot be read"),
        ({"metadata": YOLO | {"task": "segment"}}, "Ultralytics.*'segment'"),
        ({"metadata": YOLO | {"imgsz": "[64,"}}, "cannot be read"),
        ({"config": {"id2label": {"1": "cat"}}}, "labels.*0 is missing"),
    ],
)
def test_refusals_name_the_cause(read, files, words):
    with pytest.raises(SaliqError, match=words):
        read(**files)


@pytest.mark.parametrize(
    ("processor", "config", "words", "asked"),
    [
        (of("ViTMatte", **HALF), None, "ViTMatte", ["preprocess"]),
        (of("ViT", auto_map={"AutoImageProcessor": "own.Class"}), None, "not know", ["preprocess"]),
        (HALF, {"model_type": "novel"}, "novel", ["preprocess"]),
        ({"size": 224, "do_rescale": True}, None, "names no class", ["preprocess"]),
        (of("Novel", size=256, crop_size=224, **HALF), None, "Novel", ["preprocess", "resize"]),
        (of("MobileViT", size=288, do_flip_channels=False), None, "flips", ["preprocess"]),
        (of("MobileViT"), None, "pads that to", ["resize"]),
        (of("Beit", size=256, crop_size=224), None, "some versions", ["resize"]),
        (of("ViT", crop_size=200, do_center_crop=True), None, "some versions", ["resize"]),
        (of("ViT", size={"longest_edge": 9}), None, "cannot resize", ["resize"]),
        (of("CLIP", do_center_crop=False), None, "size of its own", ["resize"]),
        (of("DeiT", crop_size=[224, 192]), None, "different shares", ["resize"]),
        (None, {"pretrained_cfg": TIMM | {"crop_pct": 1.15}}, "pads.*1.15", ["resize"]),
        (None, {"pretrained_cfg": TIMM | {"crop_mode": "border"}}, "pads.*border", ["resize"]),
    ],
)
def test_what_cannot_be_known_is_asked_for(read, processor, config, words, asked):
    with pytest.raises(SaliqError, match=words + "".join(f".*Give spec.{n}" for n in asked)):
        read(processor, config)
    answers = {name: {"preprocess": "caffe", "resize": "center-crop"}[name] for name in asked}
    spec = read(processor, config, **answers)
    assert spec.model_dump(include=set(asked)) == answers


def test_timms_own_defaults(read):
    spec = read(config={"pretrained_cfg": {"input_size": [3, 96, 96]}})
    assert (spec.interpolation, spec.crop, spec.preprocess.mean) == ("bicubic", 0.875, IMAGENET[0])


def test_ultralytics_metadata(read):
    spec = read(metadata=YOLO)
    assert (spec.preprocess, spec.size, spec.labels) == ("unit", (64, 64), ["cat", "bird's nest"])
    assert (spec.resize, spec.crop, spec.interpolation) == ("center-crop", 1, "bilinear")
    assert read(metadata=YOLO | {"imgsz": "[64, 96]"}).resize == "stretch"
    assert read(metadata=YOLO, labels=["a", "b"]).labels == ["a", "b"]
    assert read(metadata={"task": "another exporter's word"}) == ModelSpec()
    yolov5 = read(metadata={"stride": "32", "names": YOLO["names"]})
    assert (yolov5.labels, yolov5.preprocess) == (spec.labels, None)


def test_a_folders_labels_are_never_dropped_or_picked_by_chance(tmp_path):
    paths = {name: tmp_path / name for name in ("labels.txt", "labels.json")}
    paths["labels.json"].write_text('["cat", "dog"]')
    for text, words in (("", "labels.txt: the file is empty"), ("dog\ncat", "differ")):
        paths["labels.txt"].write_text(text)
        with pytest.raises(SaliqError, match=words):
            with_configs(ModelSpec(), paths)
        assert with_configs(ModelSpec(labels=["a", "b"]), paths)[0].labels == ["a", "b"]
