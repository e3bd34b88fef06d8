"""The two HTTP clients under faults. Each test runs on both."""

import asyncio
import json
import threading

import httpx2
import pytest
from library.errand import SMALL
from support import api_replies
from support.api_replies import Reply
from support.chat import PATHS, WIRE_NAMES, archived
from support.provider import Provider
from support.serving import KEY, Caller, events, reads_a_file

from satchel import Satchel, SatchelError
from satchel.library import relay


@pytest.fixture
def provider():
    with Provider(reads_a_file, thinks=True) as provider:
        yield provider


@pytest.fixture(params=["sync", "async"])
def connect(request):
    """Gives a Satchel's client as a function that sends, and reports each chunk of the reply."""
    with asyncio.Runner() as runner:
        closers = []

        def blocking(satchel):
            client = satchel.http_client()
            closers.append(client.close)

            def send(method, url, on_chunk, **options):
                with client.stream(method, url, **options) as response:
                    return response, [on_chunk(chunk) for chunk in response.iter_bytes()]

            return send

        def awaiting(satchel):
            client = satchel.async_http_client()
            closers.append(lambda: runner.run(client.aclose()))

            async def send(method, url, on_chunk, **options):
                async with client.stream(method, url, **options) as response:
                    return response, [on_chunk(chunk) async for chunk in response.aiter_bytes()]

            return lambda *args, **options: runner.run(send(*args, **options))

        def connect(satchel):
            send = (blocking if request.param == "sync" else awaiting)(satchel)

            def fetch(url, method="POST", on_chunk=lambda chunk: chunk, **options):
                head, chunks = send(method, url, on_chunk, **options)
                content = b"".join(chunks)
                return httpx2.Response(head.status_code, headers=head.headers, content=content)

            return fetch

        yield connect
        for close in closers:
            close()


class Agent(Caller):
    def __init__(self, fetch, *args):
        super().__init__(*args)
        self.fetch, self.options = fetch, {}

    def post(self, **fields):
        url = self.url + PATHS[self.wire]
        return self.fetch(url, json=self.body() | fields, headers=self.headers, **self.options)


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_a_stream_s_first_event_arrives_before_the_next_is_sent(connect, satchel, provider, wire):
    arrived, waited, sent = threading.Event(), [], []

    def halting(handler, seen, all_events):
        def paced():
            yield all_events[0]
            waited.append(arrived.wait(20))
            yield from all_events[1:]

        sent.extend(all_events)
        handler.send_events(paced())

    provider.faults.append(halting)
    agent = Agent(connect(satchel), provider.url, wire)
    agent.options = {"on_chunk": lambda chunk: arrived.set() or chunk, "timeout": 30}
    assert agent.post(stream=True).content == b"".join(map(api_replies.event_bytes, sent))
    assert waited == [True]
    assert satchel.savings.tokens == provider.seen[0].tokens


@pytest.mark.parametrize("in_stream", [False, True])
def test_an_overflow_is_retried_unseen(connect, provider, monkeypatch, in_stream):
    monkeypatch.setattr(relay, "HOLD_SECONDS", 30)
    notices = []
    agent = Agent(connect(Satchel(notify=notices.append)), provider.url, "responses").work(6)
    refusal = api_replies.too_long("responses", 0, 0)
    failed = {"type": "response.failed", "response": refusal}
    provider.faults.append(
        lambda handler, _, all_events: (
            handler.send_events([all_events[0], failed])
            if in_stream
            else handler.send_json(400, refusal)
        )
    )
    kinds = [event["type"] for event in events(agent.post(stream=True))]
    assert (kinds.count("response.created"), kinds[-1]) == (1, "response.completed")
    assert provider.seen[-1].tokens < provider.seen[-2].tokens
    assert any("too long" in notice for notice in notices)


def test_a_second_refusal_is_the_caller_s(connect, provider):
    agent = Agent(connect(Satchel(notify=[].append)), provider.url).work(6)
    provider.window = 10
    response = agent.post()
    assert (response.status_code, provider.refused) == (400, ["too long"] * 2)
    assert "prompt is too long" in response.text


def test_void_thinking_is_retried_without_it(connect, satchel, provider):
    provider.binds_thinking = True  # though this model is not known to
    Agent(connect(satchel), provider.url).work(9)
    assert satchel.savings.cuts
    assert len(provider.refused) == 1
    assert "bound to a different conversation" in provider.refused[0]


def test_other_errors_come_back_as_they_are(connect, satchel, provider):
    body = api_replies.error("messages", "slow down")
    provider.faults.append(lambda handler, *_: handler.send_json(429, body, {"retry-after": "7"}))
    agent = Agent(connect(satchel), provider.url)
    response = agent.post()
    assert (response.status_code, response.headers["retry-after"]) == (429, "7")
    assert (response.json(), len(provider.seen), satchel.savings.requests) == (body, 1, 0)
    provider.faults.append(
        lambda handler, _, all_events: handler.send_events(all_events[:2], False)
    )
    with pytest.raises(httpx2.RemoteProtocolError):
        agent.post(stream=True)


def test_what_cannot_be_managed_goes_byte_for_byte(connect, satchel, provider):
    fetch, raw = connect(satchel), json.dumps(Caller("").body(), indent=3).encode()
    assert fetch(f"{provider.url}/v1/embeddings", content=raw).json() == {"path": "/v1/embeddings"}
    fetch(f"{provider.url}/v1/messages", content=b"{not json")
    fetch(f"{provider.url}/v1/models", "GET")
    assert [seen.raw for seen in provider.others] == [raw, b"{not json", b""]
    signed = {"authorization": "AWS4-HMAC-SHA256 Signature=made-up"}
    fetch(f"{provider.url}/v1/messages", content=raw, headers=signed)
    held = b'{"model": "gpt-5.5",  "previous_response_id": "resp_1", "input": []}'
    fetch(f"{provider.url}/v1/responses", content=held)
    assert [seen.raw for seen in provider.seen] == [raw, held]


def test_a_count_is_of_the_view_and_the_key_is_masked_in_the_archive(connect, provider, home):
    fetch = connect(Satchel(SMALL, home=home, notify=[].append))
    agent = Agent(fetch, provider.url)
    agent.advance(agent.post().json(), f"API_KEY={KEY}\n" + "padding\n" * 40)
    agent.work(9)
    assert "API_KEY=[key masked by Satchel]" in archived()
    assert not any(KEY.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())
    fetch(f"{provider.url}/v1/messages/count_tokens", json=agent.body())
    assert "<satchel-state>" in provider.others[-1].text


def test_a_summary_call_goes_through_the_same_client(connect, provider):
    answer = {"decisions": [{"decision": "Keep one ledger", "reason": "two would drift apart"}]}
    answer |= {"failed_attempts": [], "next": []}
    provider.script = lambda seen: (
        Reply(json.dumps(answer)) if "<record>" in seen.text else reads_a_file(seen)
    )
    settings = {"context": {"max_context_tokens": 24_000, "summary_model": "same"}}
    Agent(connect(Satchel(settings, notify=[].append)), provider.url).work(14)
    assert "Keep one ledger" in provider.seen[-1].text


def test_the_proxy_variables_hold(connect, satchel, provider, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", provider.url)
    with Provider() as bypassed:
        assert Agent(connect(satchel), bypassed.url).post().status_code == 200
    assert provider.seen[0].path == f"{bypassed.url}/v1/messages"
    assert not bypassed.seen


def test_a_client_of_one_s_own_keeps_its_options(satchel, provider):
    own = httpx2.Client(base_url=provider.url, headers={"x-team": "blue"}, timeout=77)
    with satchel.http_client(own) as client:
        assert client.post("/v1/messages", json=Caller("").body()).status_code == 200
        assert client.timeout.read == 77
    assert provider.seen[0].headers["x-team"] == "blue"
    assert own.is_closed
    with pytest.raises(SatchelError, match=r"must be an httpx2\.AsyncClient"):
        satchel.async_http_client(own)
