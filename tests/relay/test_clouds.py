"""The real SDK's cloud clients, through the proxy and the library, to stand-ins on loopback."""

import asyncio
import json
import os
import sys
from contextlib import ExitStack

import anthropic
import boto3
import httpx2
import pytest
from support import clouds
from support.api_replies import Call
from support.chat import History, engine_of, numbered, settings_of, source
from support.clouds import AWS_KEYS, KEY_ID, REGION, SECRET, TOKEN, Cloud
from support.doors import reads_the_next_file
from support.serving import HTTP, Process

from satchel import Satchel
from satchel.doors.relay import Signer, Upstream, keys_of
from satchel.service.server import server_on

MODELS = {
    "bedrock": "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.anthropic.claude-opus-5-6",  # noqa: E501
    "mantle": "anthropic.claude-opus-5-5",
    "aws": "claude-opus-5-6",
    "vertex": "claude-opus-5-6@default",
    "foundry": "team-deployment",
}
THROTTLE = {"message": "Too many tokens, please wait before trying again."}


@pytest.fixture(autouse=True)
def dummy_credentials(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("AWS_", "BOTO_"))]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name))
    for name, value in (AWS_KEYS | clouds.NO_METADATA).items():
        monkeypatch.setenv(name, value)


def sdk(name, url, **options):
    options["max_retries"] = 0
    if name == "vertex":
        place = {"region": "europe-west1", "project_id": "p", "base_url": f"{url}/v1"}
        return anthropic.AnthropicVertex(access_token=TOKEN, **place, **options)
    if name == "foundry":
        return anthropic.AnthropicFoundry(api_key=TOKEN, base_url=f"{url}/anthropic", **options)
    kinds = {"bedrock": anthropic.AnthropicBedrock, "mantle": anthropic.AnthropicBedrockMantle}
    options |= {"workspace_id": "w"} if name == "aws" else {}
    return kinds.get(name, anthropic.AnthropicAWS)(aws_region=REGION, base_url=url, **options)


class Talk(History):
    """A conversation of one SDK client with its cloud, through one door."""

    def __init__(self, stack, name, door, login=None, settings=None, **options):
        super().__init__("messages", MODELS[name])
        self.user("Read the modules.")
        serves = "claude-opus-5-6" if name == "foundry" else None
        self.cloud = Cloud(name, reads_the_next_file, binds_thinking=True, serves=serves)
        stack.enter_context(self.cloud)
        self.notices, settings = [], settings or settings_of(20_000)
        if door == "proxy":
            engine = engine_of(settings, self.notices)
            stack.callback(engine.store.close)
            upstream = Upstream(self.cloud.url, {}, Signer(keys_of, same_chain=True))
            server = server_on(0, engine, upstream)
            stack.enter_context(server.in_background())
            self.url, http, self.totals = server.url, HTTP, lambda: engine.totals.savings
        else:
            self.satchel = Satchel(settings, notify=self.notices.append, **options)
            self.url, self.totals = self.cloud.url, lambda: self.satchel.savings
            http = stack.enter_context(self.satchel.http_client())
        self.client = sdk(name, self.url, http_client=http, **(login or {}))

    def work(self, steps=1, streams=False):
        for _ in range(steps):
            if streams:
                with self.client.messages.stream(**self.body()) as stream:
                    reply = stream.get_final_message().to_dict()
            else:
                reply = self.client.messages.create(**self.body()).to_dict()
            self.take(reply)
            call = reply["content"][-1]["id"]
            self.results([Call("", {}, call)], [numbered(source(call, 240))])
        return self

    @property
    def is_cut(self):
        return "<satchel-state>" in self.cloud.seen[-1].text


@pytest.fixture
def talk():
    with ExitStack() as stack:
        yield lambda *args, **options: Talk(stack, *args, **options)


@pytest.mark.parametrize("door", ["proxy", "library"])
@pytest.mark.parametrize("name", MODELS)
def test_each_cloud_is_managed_through_a_cut_streamed_or_not(talk, name, door):
    chat = talk(name, door).work(3).work(3, streams=True).work()
    assert chat.is_cut
    assert {seen.body["model"] for seen in chat.cloud.seen} == {MODELS[name]}
    totals = chat.totals()
    assert (totals.requests, totals.unpriced, totals.failures) == (7, 0, 0)
    assert not [notice for notice in chat.notices if "satchel_recall" not in notice]
    body = chat.body()
    del body["max_tokens"]
    assert 0 < chat.client.messages.count_tokens(**body).input_tokens < 20_000
    assert "<satchel-state>" in chat.cloud.others[-1].text
    assert chat.cloud.refused == []
    # Neither a lifetime, a deferred tool nor a keep-alive is sent to a cloud.
    assert not any(b'"ttl"' in seen.raw or b"defer_loading" in seen.raw for seen in chat.cloud.seen)
    assert len(chat.cloud.seen) == 7


def test_the_async_client_signs_what_it_has_cut(talk):
    chat = talk("bedrock", "library").work(6)

    async def ask():
        async with anthropic.AsyncAnthropicBedrock(
            aws_region=REGION, base_url=chat.url, http_client=chat.satchel.async_http_client()
        ) as client:
            return [event.type async for event in await client.messages.create(**body)]

    body = chat.body() | {"stream": True}
    assert asyncio.run(ask())[-1] == "message_stop"
    assert (chat.is_cut, chat.cloud.refused, chat.totals().requests) == (True, [], 7)


def test_a_bearer_token_passes_untouched_and_needs_no_botocore(talk, monkeypatch):
    chat = talk("bedrock", "proxy", login={"api_key": TOKEN})
    monkeypatch.setitem(sys.modules, "botocore", None)
    assert chat.work(6).is_cut
    assert {seen.headers["authorization"] for seen in chat.cloud.seen} == {f"Bearer {TOKEN}"}


@pytest.mark.parametrize("name", ["bedrock", "vertex"])
def test_a_request_for_a_note_goes_to_its_own_models_path(talk, name):
    settings = settings_of(20_000, summary_model="eu.anthropic.claude-haiku-4-5-20251001-v1:0")
    chat = talk(name, "library", settings=settings).work(6, streams=True)
    assert any("/eu.anthropic.claude-haiku-4-5-20251001-v1:0" in s.path for s in chat.cloud.seen)
    assert (chat.is_cut, chat.cloud.refused) == (True, [])


def test_an_overflow_is_cured_and_signed_again(talk):
    chat = talk("bedrock", "library", settings=settings_of()).work(5)
    words = {"message": "Input is too long for requested model."}
    refusal = clouds.frame(words, "exception", "validationException")
    chat.cloud.faults.append(lambda handler, *_: handler.send_frames([refusal]))
    assert (chat.work(streams=True).is_cut, chat.cloud.refused) == (True, [])


@pytest.mark.parametrize(
    "fault",
    [
        lambda handler, *_: handler.send_json(429, THROTTLE),
        lambda handler, *_: handler.send_json(400, THROTTLE),
        lambda h, *_: h.send_frames([clouds.frame(THROTTLE, "exception", "throttlingException")]),
    ],
)
def test_a_throttle_reaches_the_client_and_cuts_nothing(talk, fault):
    chat = talk("bedrock", "library", settings=settings_of()).work(3)
    chat.cloud.faults.append(fault)
    with pytest.raises(anthropic.APIStatusError, match="Too many tokens"):
        chat.work(streams=True)
    assert len(chat.cloud.seen) == 4
    assert chat.work().cloud.seen[-1].extends(chat.cloud.seen[-2])


def test_a_damaged_frame_reaches_the_sdk_as_an_error_that_names_it(talk):
    def damage(handler, seen, events):
        first, second = map(clouds.event_frame, events[:2])
        handler.send_frames([first, second[:-1] + bytes([second[-1] ^ 1]), first])

    chat = talk("bedrock", "proxy")
    chat.cloud.faults.append(damage)
    with pytest.raises(anthropic.APIStatusError, match="a frame that fails its checksum"):
        chat.work(streams=True)
    assert chat.totals().requests == 0


def test_another_makers_model_on_bedrock_is_only_signed_again(talk):
    chat = talk("bedrock", "proxy")
    body = {"messages": [{"role": "user", "content": [{"text": "Hello."}]}]}
    request = httpx2.Request("POST", f"{chat.url}/model/amazon.nova-pro-v1:0/invoke", json=body)
    chat.client._prepare_request(request)
    assert HTTP.send(request).status_code == 200
    assert chat.cloud.others[0].raw == request.content


ROLE = {
    "aws_access_key": "ASIAACCOUNT1FIRST",
    "aws_secret_key": "other",
    "aws_session_token": "session",
}


def test_the_library_never_signs_as_someone_else(talk, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "the-machines-own-role")
    chat = talk("bedrock", "library", login=ROLE)
    chat.cloud.secrets = {"ASIAACCOUNT1FIRST": ("other", "session")}
    assert (chat.work(2).totals().requests, chat.cloud.refused) == (0, [])
    (notice,) = chat.notices
    assert "not the client's" in notice and "aws_session" in notice


def test_the_library_signs_with_the_session_that_it_is_given(talk):
    session = boto3.Session("ASIAACCOUNT1LATER", "later", "renewed")
    chat = talk("bedrock", "library", login=ROLE, aws_session=session)
    chat.cloud.secrets = {"ASIAACCOUNT1LATER": ("later", "renewed")}
    assert (chat.work(6).is_cut, chat.cloud.refused) == (True, [])


@pytest.mark.parametrize("missing", ["finds no AWS credentials", "extra `aws`"])
def test_what_is_missing_is_said(talk, monkeypatch, missing):
    login = {"aws_access_key": KEY_ID, "aws_secret_key": SECRET}
    direct, proxied = (talk("bedrock", door, login=login) for door in ("library", "proxy"))
    if "extra" in missing:
        monkeypatch.setattr("satchel.doors.relay.aws_keys.find_spec", lambda name: None)
    for name in AWS_KEYS:
        monkeypatch.delenv(name)
    assert direct.work().cloud.refused == []
    assert missing in direct.notices[0]
    with pytest.raises(anthropic.PermissionDeniedError, match=missing):
        proxied.work()
    assert not proxied.cloud.seen


def test_the_proxy_command_takes_up_keys_that_were_renewed_in_a_file(monkeypatch, tmp_path):
    for name in AWS_KEYS:
        monkeypatch.delenv(name)
    body = History(model=MODELS["bedrock"]).user("Hello.").body()
    with Cloud("bedrock") as cloud, Process(cloud.url) as proxy:
        for key_id in ("AKIDFIRST", "AKIDSECOND"):
            keys = f"[default]\naws_access_key_id={key_id}\naws_secret_access_key={SECRET}\n"
            (tmp_path / "AWS_SHARED_CREDENTIALS_FILE").write_text(keys)
            cloud.secrets = {key_id: (SECRET, None)}
            client = sdk("bedrock", proxy.url, aws_access_key=key_id, aws_secret_key=SECRET)
            assert client.messages.create(**body).content[0].text == "Done."
        stranger = sdk("bedrock", proxy.url, aws_access_key="AKIDOTHER", aws_secret_key="other")
        with pytest.raises(anthropic.PermissionDeniedError, match="not the client's"):
            stranger.messages.create(**body)
        assert SECRET not in proxy.kill() + json.dumps([seen.headers for seen in cloud.seen])


def test_a_deployment_takes_the_window_and_rules_of_the_model_that_answers(talk):
    chat = talk("foundry", "library", settings=settings_of())
    first = chat.satchel.prepare(chat.body(), api="messages")
    chat.satchel.record(first, sdk("foundry", chat.url).messages.create(**first.body))
    model = chat.satchel.prepare(chat.body(), api="messages")._state.state.model
    assert (model.name, model.window, model.binds_thinking) == ("team-deployment", 1_000_000, True)
    assert chat.notices == []


def test_temporary_keys_of_another_account_are_not_the_clients(talk):
    session = boto3.Session("ASIAACCOUNT2FIRST", "theirs", "theirs")
    chat = talk("bedrock", "library", login=ROLE, aws_session=session)
    chat.cloud.secrets = {"ASIAACCOUNT1FIRST": ("other", "session")}
    assert (chat.work().totals().requests, chat.cloud.refused) == (0, [])
