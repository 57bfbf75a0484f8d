"""Audits of an `s3://` prefix, on a real S3 server."""

import json
import os
from contextlib import contextmanager
from datetime import timedelta
from unittest.mock import patch

import pytest
from PIL import Image

import saliq
from saliq.audits import buckets, inputs
from tests.service.audit.twins import CORNER, OBJECT, picture, rows, twin
from tests.support import threads, toys
from tests.support.s3 import s3_bucket

pytestmark = pytest.mark.slow

NAMES = ["100% #1 *.png", "a.png", "sub/café+.png"]


@contextmanager
def filled_bucket(folder):
    """Only this server's address and key are in the environment, so no other is looked for."""
    with s3_bucket(folder) as (env, bucket, server):
        mask = Image.new("L", (48, 48))
        mask.paste(255, (14, 14, 34, 34))
        for seed, name in enumerate(NAMES):
            bucket.put(f"data/photos/{name}", picture(seed))
            bucket.put(f"data/photos/masks/{name}", toys.encode(mask))
        for name in ("photos/.hidden/b.png", "photos/labels.csv", "photos-old/c.png"):
            bucket.put(f"data/{name}", picture(9))
        bucket.put("data/photos/empty", b"")
        others = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        access = {name: value for name, value in env.items() if name.startswith("AWS_")}
        with patch.dict(os.environ, others | access, clear=True):
            yield bucket, server


@pytest.fixture(scope="class")
def bucket(tmp_path_factory, api):
    with filled_bucket(tmp_path_factory.mktemp("bucket") / "s3") as (bucket, _):
        yield bucket


@pytest.mark.usefixtures("bucket")
class TestABucketThatAnswers:
    def test_a_prefix_is_audited_like_a_folder(self, flags_for, tmp_path):
        prefix = "s3://maps/data/photos/"
        flags = *flags_for(twin(OBJECT)), "--masks", f"{prefix}masks", "--max-outside", 0.5
        done = threads.saliq("audit", prefix, *flags, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        assert "text or models: 2" in done.stdout
        found = rows(tmp_path / "photos-audit")
        assert sorted(found) == NAMES
        assert all(row["outside"] < 0.2 for row in found.values())

    def test_the_library_takes_a_prefix_and_coco_boxes(self, tmp_path):
        boxes = {
            "images": [{"id": 1, "file_name": "café+.png", "width": 96, "height": 96}],
            "annotations": [{"image_id": 1, "bbox": [28, 28, 40, 40]}],
        }
        (tmp_path / "boxes.json").write_text(json.dumps(boxes))
        (tmp_path / "model.onnx").write_bytes(twin(CORNER))
        audit = saliq.audit(
            "s3://maps/data/photos/sub",
            tmp_path / "model.onnx",
            preprocess="unit",
            boxes=tmp_path / "boxes.json",
            out=tmp_path / "out",
        )
        assert [(row.name, row.outside > 0.9) for row in audit.rows] == [("café+.png", True)]

    def test_a_file_that_has_gone_costs_only_its_row(self, bucket, tmp_path):
        bucket.put("brief/a.png", picture(0))
        [case] = inputs.cases("s3://maps/brief", tmp_path, None, None)
        bucket.delete("brief/a.png")
        with pytest.raises(OSError, match="no longer in the bucket"):
            case.image()

    @pytest.mark.parametrize(
        ("prefix", "env", "words"),
        [
            ("s3://maps/data/photo", {}, "holds no images"),
            ("s3:///photos", {}, "s3://BUCKET/PREFIX"),
            ("s3://maps/data", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "signature.*AWS_ACCESS_KEY_ID"),
        ],
    )
    def test_a_refusal_names_its_cause(self, prefix, env, words, tmp_path):
        with patch.dict(os.environ, env), pytest.raises(saliq.SaliqError, match=words):
            inputs.cases(prefix, tmp_path, None, None)


def test_a_bucket_that_goes_down_stops_the_audit(flags_for, tmp_path, monkeypatch):
    monkeypatch.setattr(buckets, "RETRY_TIME", timedelta(milliseconds=100))
    with filled_bucket(tmp_path / "s3") as (_, server):

        def list_and_stop(url):
            files = buckets.list_files(url)
            server.kill()
            server.wait()
            return files

        monkeypatch.setattr(inputs, "list_files", list_and_stop)
        flags = flags_for(twin(OBJECT))
        done = threads.saliq("audit", "s3://maps/data/photos/sub", *flags, cwd=tmp_path)
    assert done.returncode == 1
    assert "cannot be fetched from the bucket" in done.stderr
    assert not (tmp_path / "sub-audit/manifest").exists()
