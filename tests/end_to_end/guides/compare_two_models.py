from tests.service.audit import twins


def prepare(reader):
    (reader.folder / "holdout").mkdir()
    for seed in range(2):
        (reader.folder / f"holdout/{seed}.png").write_bytes(twins.picture(seed))
    (reader.folder / "old.onnx").write_bytes(twins.twin(twins.CORNER))
    (reader.folder / "new.onnx").write_bytes(twins.twin(twins.OBJECT))
    (reader.folder / "labels.txt").write_text("dog\ncat")


def check(reader):
    assert "2 images: 0 changed, 2 moved" in reader.printed
    assert "0.png The answers agree, but a patch at the bottom right" in reader.printed
    assert (reader.folder / "old-audit-vs-new-audit/comparison.json").exists()
