"""One row of the table of networks, with the real clients. A benchmark runs all of it."""

import pytest
from support.clients import using
from support.company import make_certificates
from support.networks import Row, way_of

# Every proxy of the tests leads to the provider, so its name need not be known here.
ALL_SET = "http_proxy=http://{a} https_proxy=http://{a} all_proxy=socks5://{socks}"


@pytest.mark.parametrize("client", [*map(using, ("claude", "codex", "opencode"))])
def test_a_proxy_that_is_set_after_enable_is_used_as_alone(client, tmp_path):
    certificates = make_certificates(tmp_path)
    assert way_of(client, Row(ALL_SET, {}), certificates, tmp_path, "enable") == "a"
