from tests.support import toys


def prepare(reader):
    (reader.folder / "photo.jpg").write_bytes(toys.photo())


def check(reader):
    explanation = reader.names["explanation"]
    assert explanation.target.label == "lamp"
    assert (explanation.target.probability, explanation.top) == (None, None)
    assert explanation.trust.verdict == "weak"
    assert "--release-evaluation" in reader.printed
    assert "first\t1 of 1000" in reader.printed
    assert "auditor\t0 of 200" in reader.printed
    assert reader.printed.count('"statistic"') == 1
    assert reader.api.get("/v1/models/private").json()["spec"]["protocol"] == "gate"
