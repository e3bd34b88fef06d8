"""What the proxy adds to the relay: addresses, limits, hang-ups and errors of its own."""

import gzip
import json
import select
import socket
import threading

import httpx2
import pytest
import zstandard
from support.chat import WIRE_NAMES
from support.serving import HTTP, KEY, Caller, in_thread

from satchel.doors.relay import TIMEOUT, bodies

each_wire = pytest.mark.parametrize("wire", WIRE_NAMES)


def error_message(wire, value):
    assert (value.get("type") == "error") == (wire == "messages")
    return value["error"]["message"]


def test_other_endpoints_and_headers_pass_through_under_the_upstream_s_prefix(provider):
    with in_thread(f"{provider.url}/team/a?api-version=1") as proxy:
        headers = {
            "x-api-key": KEY,
            "authorization": "Bearer b",
            "anthropic-beta": "x",
            "x-new": "1",
        }
        response = HTTP.get(f"{proxy.url}/v1/models/a%2Fb?limit=2", headers=headers)
    assert (response.status_code, response.json()) == (
        404,
        {"path": "/team/a/v1/models/a%2Fb?api-version=1&limit=2"},
    )
    assert headers.items() <= provider.others[0].headers.items()


def test_an_upstream_that_ends_in_v1_is_not_doubled(provider):
    with in_thread(f"{provider.url}/v1/") as proxy:
        Caller(proxy.url, "chat").work()
    assert provider.seen[0].path == "/v1/chat/completions"


@each_wire
def test_an_upstream_that_is_down_gives_an_error_in_the_api_s_form(wire):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with in_thread(f"http://127.0.0.1:{closed.getsockname()[1]}") as proxy:
            response = Caller(proxy.url, wire).post()
    assert response.status_code == 502
    assert "no complete answer" in error_message(wire, response.json())


@each_wire
def test_an_upstream_that_stays_silent_past_the_limit_gives_a_504(
    proxy, provider, wire, monkeypatch
):
    assert TIMEOUT.read > 600
    monkeypatch.setattr("satchel.service.proxy.TIMEOUT", httpx2.Timeout(0.2))
    provider.faults.append(lambda handler, *_: select.select([handler.connection], [], [], 10))
    response = Caller(proxy.url, wire).post()
    assert response.status_code == 504
    assert error_message(wire, response.json())


def test_a_whole_reply_that_is_cut_off_is_an_error(proxy, provider):
    def half(handler, *_):
        handler.wfile.write(
            b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 99\r\n\r\n{"
        )
        handler.close_connection = True

    provider.faults.append(half)
    assert Caller(proxy.url).post().status_code == 502


@pytest.mark.parametrize("begun", [False, True])
def test_a_client_that_hangs_up_cancels_the_upstream_request(proxy, provider, begun):
    waiting, closed = threading.Event(), threading.Event()

    def wait_for_close(handler, seen, events):
        if begun:
            handler.send_events(events[:1], finish=False)
        waiting.set()
        if select.select([handler.connection], [], [], 10)[0] and not handler.connection.recv(1):
            closed.set()

    provider.faults.append(wait_for_close)
    raw = json.dumps(Caller(proxy.url).body() | {"stream": True}).encode()
    with socket.create_connection(("127.0.0.1", proxy.port)) as client:
        client.sendall(
            b"POST /v1/messages HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n%s"
            % (len(raw), raw)
        )
        assert waiting.wait(10)
        assert not begun or client.recv(15) == b"HTTP/1.1 200 OK"
    assert closed.wait(10)


@pytest.mark.parametrize("form", ["plain", "chunked", "gzip", "zstd"])
def test_a_body_over_the_limit_is_refused(proxy, provider, form, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_BYTES", 2**20)
    raw = b" " * (2**20 + 1)
    pack = {
        "plain": bytes,
        "chunked": lambda raw: iter([raw]),
        "gzip": gzip.compress,
        "zstd": zstandard.compress,
    }
    headers = {"content-encoding": form} if form in ("gzip", "zstd") else {}
    response = HTTP.post(f"{proxy.url}/v1/messages", content=pack[form](raw), headers=headers)
    assert (response.status_code, response.json()["error"]["type"]) == (413, "request_too_large")
    assert not provider.others


@pytest.mark.parametrize("first", ['"x"', '"\\ud83d"'])
@pytest.mark.parametrize(("depth", "status"), [(150, 200), (201, 400), (100_000, 400)])
def test_nesting_past_the_limit_is_refused(proxy, first, depth, status):
    body = (
        json.dumps(Caller(proxy.url).body())[:-1]
        + f', "a": {first}, "b": {"[" * depth}1{"]" * depth}}}'
    )
    response = HTTP.post(f"{proxy.url}/v1/messages", content=body)
    assert response.status_code == status
    assert status == 200 or "200 levels" in response.text


def test_a_websocket_is_told_to_use_http(proxy):
    headers = {"connection": "upgrade", "upgrade": "websocket"}
    assert HTTP.get(f"{proxy.url}/v1/responses", headers=headers).status_code == 426
