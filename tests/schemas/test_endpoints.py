"""The host rule is a pure function of names, so nothing here opens a connection."""

import pytest

from schemas.endpoints import Endpoint, HostRule
from schemas.errors import SaliqError
from schemas.settings import Settings
from service.app import for_address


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
