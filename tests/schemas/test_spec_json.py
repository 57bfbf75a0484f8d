"""Digests of a spec's JSON seed a gate's draws and resume audits, so it must never change."""

import pytest

from saliq_schemas.errors import SaliqError
from saliq_schemas.models import URL_FIELDS, FullSpec, ModelSpec

FRAMING = '{"resize":"stretch","crop":1.0,"crop_offset":"round","interpolation":"bicubic",'
EMPTY = FRAMING + (
    '"preprocess":null,"size":null,"channels":null,"layout":null,"dtype":null,"fixed_batch":null,'
    '"output":null,"labels":null,"file":null,"input_name":null,"output_name":null,"protocol":null,'
    '"binary":null,"max_batch":null,"concurrency":null,"rate":null,"timeout":null,"decimals":null,'
    '"top_k":null}'
)
FULL = FRAMING + (
    '"preprocess":{"mean":[0.5],"std":[0.25],"bgr":false},"size":[24,32],"channels":3,'
    '"layout":"nhwc","dtype":"float32","fixed_batch":null,"output":"probabilities",'
    '"labels":["a","b"],"file":null,"input_name":"x","output_name":null,"protocol":"mlflow",'
    '"binary":null,"max_batch":null,"concurrency":null,"rate":2.0,"timeout":null,"decimals":3,'
    '"top_k":null,"classes":2}'
)
"""saliq 0.1.0 wrote both of these."""
FOR_A_URL = {
    "protocol": "mlflow",
    "headers": {"x-token": "secret"},
    "binary": False,
    "max_batch": 2,
    "concurrency": 2,
    "rate": 2,
    "timeout": 2,
    "decimals": 0,
    "top_k": 2,
}


def test_a_spec_has_the_json_that_it_was_released_with():
    assert ModelSpec().model_dump_json() == EMPTY
    full = FullSpec.model_validate_json(FULL).model_copy(update={"headers": {"a": "b"}})
    assert full.model_dump_json() == full.identity() == FULL


def test_the_fields_that_are_left_out_while_empty_keep_their_places():
    names = " ".join(FullSpec.model_fields)
    assert "interpolation range preprocess" in names
    assert "dtype quantization flat batch_axis fixed_batch output score_scale labels" in names
    assert names.endswith("top_k classes reading")


@pytest.mark.parametrize("name", FOR_A_URL)
def test_a_local_model_refuses_each_setting_of_a_url(name):
    assert tuple(FOR_A_URL) == URL_FIELDS
    spec = ModelSpec(size=(8, 8), **{name: FOR_A_URL[name]})
    spec.require_local(but=name)
    with pytest.raises(SaliqError, match=f"spec.{name}: only a URL"):
        spec.require_local()
