import json

from saliq.records.keys import own_key
from saliq_schemas.pem import public_pem
from tests.service.audit import pets


def prepare(reader):
    pets.write(reader.folder / "holdout", 10)
    (reader.folder / "candidate.onnx").write_bytes(pets.model(cheats=True))
    (reader.folder / "retrained.onnx").write_bytes(pets.model(cheats=False))
    (reader.folder / "labels.txt").write_text("\n".join(pets.LABELS))
    (reader.folder / "public-key.pem").write_bytes(public_pem(own_key()))


def check(reader):
    findings = json.loads((reader.folder / "candidate-audit/findings.json").read_bytes())
    (shortcut,) = findings["shortcuts"]
    assert (shortcut["label"], shortcut["sentence"] in reader.printed) == ("cat", True)
    assert reader.names["audit"].passed is True
    assert "files are unchanged" in reader.printed
