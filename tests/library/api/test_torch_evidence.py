"""Audits and replays of models that run in torch, and so have only their weights' digest."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import saliq
from tests.support import toys
from tests.support.checkpoints import save_transformers
from tests.support.hub import hub
from tests.support.processes import saliq as command

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("torch"), reason="needs torch")]

IMAGE, KEY = "photos/a.png", "out/signing-key.pem"
REPLAY = {"image": IMAGE, "replay": True}


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    Path(IMAGE).write_bytes(toys.photo())


@pytest.fixture
def module():
    import torch

    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 24 * 24, 3))


def retrain(module):
    module[1].weight.data *= -1


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_modules_record_replays_until_it_is_retrained(module, dtype):
    import torch

    loaded = saliq.Model(module.to(getattr(torch, dtype)), preprocess="unit", size=(24, 24))
    saliq.explain(IMAGE, loaded, budget=200).save("out")
    for model in (module, loaded):
        assert saliq.verify("out", KEY, model=model, **REPLAY).difference == 0
    retrain(module)
    for model in (module, loaded):
        with pytest.raises(saliq.Unverified, match="digests differ"):
            saliq.verify("out", KEY, model=model, tolerance=np.inf, **REPLAY)


@pytest.mark.parametrize("spec", [{}, {"size": (24, 24)}])
def test_a_retrained_module_takes_over_no_result(module, spec):
    model = saliq.Model(module, preprocess="unit", output="logits", **spec)
    plain = {"budget": 200, "sanity_check": True}
    versioned = plain | {"model_version": "1", "out": "versioned"}
    first, kept = (saliq.audit("photos", model, **each).rows for each in (plain, versioned))
    assert saliq.audit("photos", model, **versioned).rows == kept
    retrain(module)
    assert saliq.audit("photos", model, **plain).rows[0].probability != first[0].probability
    with pytest.raises(saliq.Conflict):
        saliq.audit("photos", model, **versioned)


def test_a_checkpoints_audit_goes_on_and_its_record_replays_from_the_hub(module):
    checkpoint = save_transformers(Path("vit"))
    first = saliq.audit("photos", checkpoint, budget=200)
    assert saliq.audit("photos", checkpoint, budget=200).rows == first.rows
    saliq.explain(IMAGE, module, preprocess="unit", budget=200).save("out")
    with pytest.raises(saliq.Unverified, match="digests differ"):
        saliq.verify("out", KEY, model=checkpoint, **REPLAY)
    flags = "--key", first.folder / "signing-key.pem", "--replay", "--model", "hf://team/toy"
    with hub(checkpoint) as url:
        env = {"HF_ENDPOINT": url, "XDG_CACHE_HOME": str(Path("cache").absolute())}
        done = command("verify", first.folder / "images/a.png", IMAGE, *flags, env=env)
    assert "differs by 0;" in done.stdout, done.stderr
