"""What passes through, and what the client gets when the provider fails."""

import gzip
import json
import select
import socket
import threading
import zlib

import httpx2
import pytest
import zstandard
from support import api_replies
from support.chat import PATHS, WIRE_NAMES, archived, settings_of, source
from support.provider import Provider
from support.serving import HTTP, KEY, Caller, events, in_thread, reads_a_file

from satchel.proxy import bodies, relay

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


def test_a_request_with_no_edit_goes_byte_for_byte(proxy, provider):
    raw = b'{ "model":"claude-opus-4-5",\n"messages": [{"content":"\\u0068i","role":"user"}]}'
    HTTP.post(f"{proxy.url}/v1/messages", content=raw)
    assert provider.seen[0].raw == raw


@each_wire
def test_each_event_is_relayed_as_it_comes(proxy, provider, wire):
    arrived = threading.Semaphore(0)
    sent = []

    def one_by_one(events):
        for event in events:
            sent.append(api_replies.event_bytes(event))
            yield event
            assert arrived.acquire(timeout=10)

    provider.faults.append(lambda handler, seen, events: handler.send_events(one_by_one(events)))
    caller, received = Caller(proxy.url, wire), []
    with HTTP.stream(
        "POST", proxy.url + PATHS[wire], json=caller.body() | {"stream": True}
    ) as response:
        for chunk in response.iter_raw():
            received.append(chunk)
            arrived.release()
    assert received == sent


@each_wire
@pytest.mark.parametrize("status", [400, 401, 429, 500, 529])
def test_an_error_keeps_its_status_body_and_headers_and_the_retry_its_view(
    proxy, provider, wire, status
):
    caller = Caller(proxy.url, wire).work(7)
    body, headers = api_replies.error(wire, "no"), {"retry-after": "7", "x-should-retry": "true"}
    provider.faults.append(lambda handler, *_: handler.send_json(status, body, headers))
    response = caller.post()
    assert (response.status_code, response.json()) == (status, body)
    assert headers.items() <= dict(response.headers).items()
    assert caller.post().status_code == 200
    assert provider.seen[-1].raw == provider.seen[-2].raw


@each_wire
def test_an_error_inside_a_stream_passes_as_it_came(proxy, provider, wire):
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    provider.faults.append(lambda handler, seen, events: handler.send_events([events[0], error]))
    assert events(Caller(proxy.url, wire).post(stream=True))[1:] == [error]


@each_wire
@pytest.mark.parametrize("cleanly", [True, False])
def test_a_stream_that_stops_early_ends_in_an_error(proxy, provider, wire, cleanly):
    def stop_mid_event(handler, seen, events):
        handler.send_events(events[:1], finish=False)
        handler.wfile.write(b'9\r\ndata: {"t\r\n' + b"0\r\n\r\n" * cleanly)

    provider.faults.append(stop_mid_event)
    _, last = events(Caller(proxy.url, wire).post(stream=True))
    assert "cut off" in error_message(wire, last)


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
    assert relay.TIMEOUT.read > 600
    monkeypatch.setattr(relay, "TIMEOUT", httpx2.Timeout(0.2))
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


@each_wire
@pytest.mark.parametrize("stream", [False, True])
def test_too_long_gets_one_deeper_cut_and_the_lesson_is_kept(provider, wire, stream):
    provider.window = 14_000
    with in_thread(provider.url) as proxy:
        caller = Caller(proxy.url, wire)
        while not provider.refused:
            assert caller.post(stream=stream).status_code == 200
            caller.work()
    with in_thread(provider.url) as proxy:
        caller.url = proxy.url
        caller.work(12)
    assert provider.refused == ["too long"]


def test_a_window_that_the_provider_named_holds_for_new_conversations(provider):
    provider.window = 14_000
    with in_thread(provider.url) as proxy:
        Caller(proxy.url, name="first").work(9)
        Caller(proxy.url, name="second").work(9)
    assert provider.refused == ["too long"]


def test_too_long_inside_a_responses_stream_is_overcome_unseen(provider, monkeypatch):
    monkeypatch.setattr(relay, "_HOLD_SECONDS", 30)
    error = {"code": "context_length_exceeded", "message": "Too much."}
    failed = {"type": "response.failed", "response": {"status": "failed", "error": error}}
    with in_thread(provider.url) as proxy:
        caller = Caller(proxy.url, "responses").work(8)
        provider.faults.append(
            lambda handler, seen, events: handler.send_events([events[0], failed])
        )
        kinds = [event["type"] for event in events(caller.post(stream=True))]
    assert (kinds.count("response.created"), kinds[-1]) == (1, "response.completed")
    assert provider.seen[-1].tokens < 0.6 * provider.seen[-2].tokens


def test_a_second_refusal_is_the_client_s_to_see(proxy, provider):
    caller = Caller(proxy.url).work(5)
    refusal = api_replies.error("messages", "prompt is too long")
    provider.faults.extend([lambda handler, *_: handler.send_json(400, refusal)] * 3)
    assert (caller.post().json(), len(provider.faults)) == (refusal, 1)


def test_void_thinking_gets_one_retry_without_it_and_the_lesson_is_kept():
    settings = settings_of(window=20_000)
    with (
        Provider(reads_a_file, binds_thinking=True) as provider,
        in_thread(provider.url, settings) as proxy,
    ):
        Caller(proxy.url, model="house-model").work(25)
        assert proxy.engine.totals.cuts > 2
        assert len(provider.refused) == 1
        assert any("without that thinking" in notice for notice in proxy.notices)


@pytest.mark.parametrize(
    "raw",
    [b"", b"not json", b"[1]", b"\xff\xfe", b'{"messages": 3}', b'{"model": 1, "messages": [[]]}'],
)
def test_a_body_that_is_not_a_request_passes_as_it_came(proxy, provider, raw, monkeypatch):
    arrived = []
    monkeypatch.setattr(provider, "answer", lambda seen: (arrived.append(seen), (400, {}, []))[1])
    assert HTTP.post(f"{proxy.url}/v1/messages", content=raw).status_code in (400, 404)
    assert [seen.raw for seen in [*arrived, *provider.others]] == [raw]


@each_wire
def test_a_lone_surrogate_is_managed_and_sent_on(proxy, provider, wire):
    caller = Caller(proxy.url, wire).user("half an emoji \ud83d")
    caller.advance(caller.post().json(), "cut \ud83d\n" + source("broken"))
    caller.work(20)
    assert "half an emoji \ud83d" in provider.seen[-1].text
    assert "cut \\ud83d\n" + source("broken") in archived()
    assert proxy.engine.totals.failures == 0


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [("gzip", gzip.compress), ("zstd", zstandard.compress), ("deflate", zlib.compress)],
)
def test_a_compressed_body_is_managed(proxy, provider, encoding, pack):
    caller = Caller(proxy.url, "responses").work(9)
    raw = pack(json.dumps(caller.body()).encode())
    response = HTTP.post(
        f"{proxy.url}/v1/responses", content=raw, headers={"content-encoding": encoding}
    )
    assert response.status_code == 200
    assert "<satchel-state>" in provider.seen[-1].text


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
