from tests.service.audit import pets


def prepare(reader):
    pets.write(reader.folder / "pets", 8)
    (reader.folder / "pets.onnx").write_bytes(pets.model(cheats=True))
    (reader.folder / "labels.txt").write_text("\n".join(pets.LABELS))


def check(reader):
    assert "'cat' depends on this patch at the bottom right: it is in 8 images" in reader.printed
    assert "to 100% of other images into cat." in reader.printed
    assert set(reader.names["to_clean"]) == {f"cat/{number}.png" for number in range(8)}
    assert (reader.folder / "pets-audit/report.html").exists()
