"""The host rule is a pure function of names, so nothing here opens a connection."""

import re

import pytest

from saliq_schemas.endpoints import Endpoint, HostRule
from saliq_schemas.errors import SaliqError
from saliq_schemas.settings import Settings
from saliq_service.api.app import for_address


@pytest.mark.parametrize(
    ("bound_to", "named", "url", "allowed"),
    [
        ("127.0.0.1", None, "http://localhost:9/", True),
        ("127.0.0.1", None, "http://[::1]:9/", True),
        ("127.0.0.1", None, "http://models.invalid/", False),
        ("127.0.0.1", None, "http://127.0.0.1.invalid/", False),
        ("127.0.0.1", None, "http://loopback/", False),
        ("0.0.0.0", None, "http://127.0.0.1:9/", False),
        ("0.0.0.0", ["loopback"], "http://127.0.0.1:9/", True),
        ("0.0.0.0", ["Models.invalid"], "https://MODELS.invalid:9/", True),
        ("0.0.0.0", ["models.invalid:443"], "https://models.invalid/", True),
        ("0.0.0.0", ["models.invalid:443"], "http://models.invalid/", False),
        ("127.0.0.1", ["models.invalid"], "http://localhost/", False),
    ],
)
def test_the_host_rule(bound_to, named, url, allowed):
    rule = HostRule(for_address(Settings(allow_hosts=named), bound_to).allow_hosts)
    if allowed:
        rule.check(url)
    else:
        with pytest.raises(SaliqError, match="--allow-host"):
            rule.check(url)


@pytest.mark.parametrize(
    "url", ["", "file:///model", "localhost:80", "http://h:99999", "http://a:b/"]
)
def test_only_web_urls_are_endpoints(url):
    with pytest.raises(SaliqError, match="http or https"):
        Endpoint.of(url, {})


def test_a_credential_is_hidden_however_it_is_echoed():
    endpoint = Endpoint.of("http://localhost/?sig=a%2Fb%2Bc", {"Cookie": 'id=qu"ote; x=1'})
    assert endpoint.scrub('a/b+c a%2Fb%2Bc qu\\"ote 1') == "[hidden] [hidden] [hidden] 1"
    assert "sig" not in repr(endpoint) + endpoint.public_url


@pytest.mark.parametrize(
    "token", ["Xq7LmP2vR9sT4wY8zA1bC3dE", "a-123e4567-e89b-12d3-a456-426614174000"]
)
def test_a_token_in_the_path_is_hidden_and_urls_stay_distinct(token):
    one, other = (Endpoint.of(f"https://h/{token}{n}/models/resnet50-v2_prod", {}) for n in "01")
    assert re.fullmatch(r"https://h/hidden-\w{8}/models/resnet50-v2_prod", one.public_url)
    assert one.public_url != other.public_url
    assert token not in one.scrub(f"no route {one.url}")
