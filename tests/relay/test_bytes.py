"""What a caller that speaks HTTP sends and gets. The agent sees only its SDK's events."""

import gzip
import json
import threading
import zlib
from contextlib import closing

import pytest
import zstandard
from support import api_replies
from support.chat import WIRE_NAMES, archived, source
from support.serving import KEY, events

from satchel.base import paths
from satchel.doors.relay import reply
from satchel.store import Database, Selection

pytestmark = pytest.mark.parametrize("kind", ["proxy", "sync", "async"])
each_wire = pytest.mark.parametrize("wire", WIRE_NAMES)


def test_a_request_with_no_edit_goes_byte_for_byte(door, provider):
    raw = b'{ "model":"claude-opus-4-5",\n"messages": [{"content":"\\u0068i","role":"user"}]}'
    door.fetch("/v1/messages", content=raw)
    assert provider.seen[0].raw == raw


def test_what_cannot_be_managed_goes_byte_for_byte(door, provider):
    raw = json.dumps(door.caller().work(9).body(), indent=3).encode()
    assert "<satchel-state>" in provider.seen[-1].text
    assert door.fetch("/v1/embeddings", content=raw).json() == {"path": "/v1/embeddings"}
    door.fetch("/v1/messages", content=b"{not json")
    door.fetch("/v1/models", "GET")
    assert [seen.raw for seen in provider.others] == [raw, b"{not json", b""]
    signed = {"authorization": "AWS4-HMAC-SHA256 Signature=made-up"}
    door.fetch("/v1/messages", content=raw, headers=signed)
    held = b'{"model": "gpt-5.5",  "previous_response_id": "resp_1", "input": []}'
    door.fetch("/v1/responses", content=held)
    assert [seen.raw for seen in provider.seen][9:] == [raw, held]


def test_a_body_that_is_not_a_request_passes_as_it_came(door, provider, monkeypatch):
    odd = [b"", b"not json", b"[1]", b"\xff\xfe", b'{"messages": 3}']
    odd.append(b'{"model": 1, "messages": [[]]}')
    monkeypatch.setattr(provider, "answer", lambda s: (provider.others.append(s), (400, {}, []))[1])
    for raw in odd:
        assert door.fetch("/v1/messages", content=raw).status_code in (400, 404)
    assert [seen.raw for seen in provider.others] == odd


def test_a_compressed_body_is_managed(door, provider):
    raw = json.dumps(door.caller("responses").work(9).body()).encode()
    for coding, module in {"gzip": gzip, "zstd": zstandard, "deflate": zlib}.items():
        headers = {"content-encoding": coding}
        response = door.fetch("/v1/responses", content=module.compress(raw), headers=headers)
        assert response.status_code == 200
        assert "<satchel-state>" in provider.seen[-1].text


@each_wire
def test_a_lone_surrogate_is_managed_and_sent_on(door, provider, wire):
    caller = door.caller(wire).user("half an emoji \ud83d")
    caller.advance(caller.post().json(), "cut \ud83d\n" + source("broken"))
    caller.work(20)
    assert "half an emoji \ud83d" in provider.seen[-1].text
    assert "cut \\ud83d\n" + source("broken") in archived()
    assert door.totals.failures == 0


def test_a_count_is_of_the_view_and_the_key_is_masked_in_the_archive(door, provider, home):
    caller = door.caller()
    caller.advance(caller.post().json(), f"API_KEY={KEY}\n" + "padding\n" * 40)
    caller.work(9)
    assert "API_KEY=[key masked by Satchel]" in archived()
    assert not any(KEY.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())
    door.fetch("/v1/messages/count_tokens", json=caller.body())
    assert "<satchel-state>" in provider.others[-1].text


@each_wire
def test_each_event_is_relayed_as_it_comes(door, provider, wire):
    arrived, sent, received = threading.Semaphore(0), [], []

    def one_by_one(events):
        for event in events:
            sent.append(api_replies.event_bytes(event))
            yield event
            assert arrived.acquire(timeout=10)

    provider.faults.append(lambda handler, seen, events: handler.send_events(one_by_one(events)))
    caller = door.caller(wire)
    caller.options = {"on_chunk": lambda chunk: (received.append(chunk), arrived.release())}
    caller.post(stream=True)
    assert received == sent
    assert door.totals.tokens == provider.seen[0].tokens


@each_wire
def test_an_error_keeps_its_status_body_and_headers_and_the_retry_its_view(door, provider, wire):
    caller = door.caller(wire).work(2)
    body, headers = (
        api_replies.error(wire, "no credit"),
        {"retry-after": "7", "x-should-retry": "true"},
    )
    for status in (400, 401, 429, 500, 529):
        provider.faults.append(lambda h, *_, status=status: h.send_json(status, body, headers))
        response = caller.post()
        assert (response.status_code, response.json()) == (status, body)
        assert headers.items() <= dict(response.headers).items()
        caller.work()
        assert provider.seen[-1].raw == provider.seen[-2].raw
        caller.work()
    assert door.totals.cuts


def test_a_refusal_that_no_cut_overcomes_comes_back_as_it_is(door, provider):
    caller, refusal = door.caller().work(5), api_replies.error("messages", "prompt is too long")
    provider.next_fault = lambda seen: lambda handler, *_: handler.send_json(400, refusal)
    response = caller.post()
    assert (response.status_code, response.json()) == (400, refusal)


def test_the_opening_of_a_refused_stream_is_not_seen(open_door, provider, monkeypatch):
    monkeypatch.setattr(reply, "HOLD_SECONDS", 30)
    caller = open_door().caller("responses").work(6)
    failed = {"type": "response.failed", "response": api_replies.too_long("responses", 0, 0)}
    provider.faults.append(lambda handler, _, events: handler.send_events([events[0], failed]))
    kinds = [event["type"] for event in events(caller.post(stream=True))]
    assert (kinds.count("response.created"), kinds[-1]) == (1, "response.completed")


def test_an_error_inside_a_stream_passes_as_it_came(door, provider):
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    for wire in WIRE_NAMES:
        provider.faults.append(lambda handler, _, events: handler.send_events([events[0], error]))
        assert events(door.caller(wire).post(stream=True))[1:] == [error]


def test_the_error_that_ends_a_broken_stream_has_the_api_s_form(door, provider):
    for wire in WIRE_NAMES:
        provider.faults.append(lambda h, _, events: h.send_events(events[:1], finish=False))
        _, last = events(door.caller(wire).post(stream=True))
        assert (last.get("type") == "error") == (wire == "messages")
        assert "cut off" in last["error"]["message"]


def test_a_plan_s_limits_reach_both_the_caller_and_the_receipt(door, provider):
    limits = {"anthropic-ratelimit-unified-5h-utilization": "0.42"}
    whole = {"content": [], "stop_reason": "end_turn", "usage": {"input_tokens": 9}}
    provider.faults.append(lambda handler, *_: handler.send_json(200, whole, limits))
    body = {"model": "claude-opus-4-5", "messages": [{"role": "user", "content": "Hi"}]}
    login = {"authorization": "Bearer sk-ant-oat01-dummy"}
    answer = door.fetch("/v1/messages", json=body, headers=login)
    assert limits.items() <= answer.headers.items()
    with closing(Database(paths.home())) as db:
        (receipt,) = db.select(Selection())
    assert (receipt.trace.on_plan, receipt.trace.plan_limits[0].used) == (True, 0.42)
