import socket

import pytest
from support.chat import WIRE_NAMES, archived, source
from support.provider import Provider
from support.serving import HTTP, KEY, Caller, Process


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "evil.example"},
        {"host": "localhost.evil.example:80"},
        {"host": "evil.example@127.0.0.1"},
        {"origin": "https://evil.example"},
        {"origin": "http://localhost:3000"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ],
)
def test_a_web_page_cannot_use_the_proxy(proxy, provider, headers):
    response = HTTP.post(f"{proxy.url}/v1/messages", json=Caller("").body(), headers=headers)
    assert response.status_code == 403
    assert not provider.seen


def test_nothing_in_a_request_chooses_the_host(proxy, provider):
    with Provider() as other:
        address = other.url.removeprefix("http://")
        for target in (f"{other.url}/x", f"//{address}/x", f"/@{address}/x", f"@{address}/x"):
            with socket.create_connection(("127.0.0.1", proxy.port)) as client:
                lines = [
                    f"GET {target} HTTP/1.1",
                    f"host: {address}",
                    f"x-forwarded-host: {address}",
                ]
                client.sendall("\r\n".join([*lines, "", ""]).encode())
                assert client.recv(12) in (b"HTTP/1.1 400", b"HTTP/1.1 404")
        assert not other.others


def test_a_redirect_is_not_followed(proxy, provider):
    with Provider() as other:
        moved = {"location": f"{other.url}/v1/messages"}
        provider.faults.append(lambda handler, *_: handler.send_json(307, {}, moved))
        assert Caller(proxy.url).post().status_code == 307
        assert not other.seen


def test_the_key_is_nowhere_in_the_state_which_is_its_owner_s_alone(provider, home):
    with Process(provider.url, "--set", "context_window=20000") as process:
        for wire in WIRE_NAMES:
            caller = Caller(process.url, wire, "house-model", name=wire).user(f"My key is {KEY}")
            caller.advance(caller.post().json(), f"API_KEY={KEY}\n{source('env')}")
            caller.work(12)
        HTTP.post(f"{process.url}/v1/messages", json={"messages": [KEY]}, headers=caller.headers)
        printed = process.kill()
    assert "API_KEY=[key masked by Satchel]" in archived()
    assert KEY not in printed
    assert (home / "satchel.log").exists()
    for path in [home, *home.rglob("*")]:
        assert path.stat().st_mode & 0o077 == 0, path
        assert path.is_dir() or KEY.encode() not in path.read_bytes(), path
