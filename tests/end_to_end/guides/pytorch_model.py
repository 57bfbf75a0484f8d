import pytest


def check(reader):
    explanation = reader.names["explanation"]
    assert explanation.target.probability == pytest.approx(reader.names["yours"], abs=1e-4)
    assert "cat" in explanation.target.label
    assert explanation.trust.verdict == "reliable"
    assert "cat" in reader.names["from_hub"].target.label
