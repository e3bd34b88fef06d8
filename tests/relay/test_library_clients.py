"""What only the library's two HTTP clients promise."""

import json

import httpx2
import pytest
import zstandard
from support.provider import Provider
from support.serving import Caller

from satchel import Satchel, SatchelError
from satchel.doors.relay import bodies

each_client = pytest.mark.parametrize("kind", ["sync", "async"])


@each_client
def test_the_proxy_variables_hold(open_door, provider, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", provider.url)
    door = open_door()
    with Provider() as bypassed:
        door.url = bypassed.url
        assert door.caller().post().status_code == 200
    assert provider.seen[0].path == f"{bypassed.url}/v1/messages"
    assert not bypassed.seen


@each_client
def test_a_body_that_the_proxy_would_refuse_goes_as_it_came(door, provider, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_BYTES", 10)
    raw = zstandard.compress(json.dumps(door.caller().body()).encode())
    door.fetch("/v1/messages", content=raw, headers={"content-encoding": "zstd"})
    assert (provider.seen[0].raw, door.totals.requests) == (raw, 0)


def test_a_client_of_one_s_own_keeps_its_options(provider):
    satchel = Satchel()
    own = httpx2.Client(base_url=provider.url, headers={"x-team": "blue"}, timeout=77)
    with satchel.http_client(own) as client:
        assert client.post("/v1/messages", json=Caller("").body()).status_code == 200
        assert client.timeout.read == 77
    assert provider.seen[0].headers["x-team"] == "blue"
    assert own.is_closed
    with pytest.raises(SatchelError, match=r"must be an httpx2\.AsyncClient"):
        satchel.async_http_client(own)


def test_a_timeout_of_the_caller_s_own_is_not_taken_for_a_short_reply():
    def interrupted():
        yield b'{"content": ['
        raise TimeoutError

    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, content=interrupted()))
    with (
        Satchel().http_client(httpx2.Client(transport=transport)) as client,
        pytest.raises(TimeoutError),
    ):
        client.post("http://127.0.0.1/v1/messages", json=Caller("").body())
