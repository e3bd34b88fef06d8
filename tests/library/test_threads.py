"""Histories that the server holds, through the SDKs' own loops."""

import json
import re
import subprocess
import time

import anthropic
import openai
import pytest
from library.errand import MODELS, SMALL, TASK, check_errand, read_file
from support.api_replies import Call, Reply
from support.provider import Provider
from support.serving import KEY, SATCHEL, in_thread

from satchel import Satchel
from satchel.base.settings import Settings
from satchel.formats.wire import WIRES, ReplyState, ToolDefinition

LOG = "".join(f"compiling unit {n}\n" for n in range(3000)) + f"error: bad key {KEY}\n"


def build() -> str:
    """Build the project."""
    return LOG


def builds(times):
    replies = [Reply(calls=[Call("look" if turn else "build", {})]) for turn in range(times)]
    return lambda seen: replies.pop(0) if replies else Reply("Done.")


def look() -> str:
    """Look around."""
    return "Nothing."


def runner(satchel, provider, *tools, **options):
    client = anthropic.Anthropic(
        base_url=provider.url, api_key=KEY, http_client=satchel.http_client()
    )
    return client.beta.messages.tool_runner(
        **{"model": MODELS["messages"], **options},
        max_tokens=500,
        system="You are a coding agent.",
        tools=[anthropic.beta_tool(tool) for tool in (*tools, satchel.recall)],
        messages=[{"role": "user", "content": TASK}],
        cache_control={"type": "ephemeral"},
    )


def responses(satchel, provider, key=KEY):
    http = satchel.http_client()
    return openai.OpenAI(base_url=f"{provider.url}/v1", api_key=key, http_client=http).responses


def output(call_id, text):
    return [{"type": "function_call_output", "call_id": call_id, "output": text}]


def check_continued(provider, satchel):
    """Only the first request and the cuts went whole."""
    assert sum(not seen.continues for seen in provider.seen) == 1 + satchel.savings.cuts


@pytest.mark.parametrize("model", [MODELS["messages"], "claude-opus-5-6"])
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_the_tool_runner_is_cut_in_its_thread(satchel, provider, stream, model):
    provider.binds_thinking = model == "claude-opus-5-6"
    last = runner(satchel, provider, read_file, stream=stream, model=model).until_done()
    check_errand(last.content[-1].text, provider, satchel)
    check_continued(provider, satchel)
    assert all(seen.body["thread"] for seen in provider.seen)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_a_chain_of_responses_is_cut(satchel, provider, stream):
    calls = responses(satchel, provider)
    functions = {"read_file": read_file, "satchel_recall": satchel.recall}
    reader = WIRES["responses"].definition(ToolDefinition("read_file", "Read.", {}))
    fixed = {"model": MODELS["responses"], "tools": [reader, satchel.recall_tool("responses")]}

    def ask(**new):
        answer = calls.create(**fixed, **new, stream=stream)
        return list(answer)[-1].response if stream else answer

    reply = ask(input=TASK)
    while (call := reply.output[-1]).type == "function_call":
        result = functions[call.name](**json.loads(call.arguments))
        reply = ask(input=output(call.call_id, result), previous_response_id=reply.id)
    check_errand(reply.output_text, provider, satchel)
    check_continued(provider, satchel)


def test_a_strict_template_keeps_the_guide_after_a_previous_response():
    satchel = Satchel()
    with Provider() as provider:
        provider.strict_template = True
        ask = {"model": "devstral", "input": "Hello.", "tools": [satchel.recall_tool("responses")]}
        first = responses(satchel, provider).create(**ask, instructions="Be brief.")
        responses(satchel, provider).create(
            **ask, instructions="Be brief.", previous_response_id=first.id
        )
    assert provider.seen[1].continues
    assert provider.seen[1].extends(provider.seen[0])


def test_a_gateway_s_own_field_of_that_name_is_no_thread(satchel):
    body = {"model": MODELS["chat"], "thread": "t-1", "tools": [satchel.recall_tool("chat")]}
    body["messages"] = [{"role": "user", "content": TASK}]
    assert "Satchel manages" in str(satchel.prepare(body, api="chat").body)


def test_a_thread_is_cut_behind_the_proxy(provider):
    provider.script = lambda seen: Reply(calls=[Call("read_file", {"path": f"m{seen.tokens}.py"})])
    with in_thread(provider.url, Settings.model_validate(SMALL)) as proxy:
        anthropic.Anthropic(base_url=proxy.url, api_key=KEY).beta.messages.tool_runner(
            model=MODELS["messages"],
            max_tokens=500,
            max_iterations=12,
            tools=[anthropic.beta_tool(read_file)],
            messages=[{"role": "user", "content": TASK}],
        ).until_done()
        savings = proxy.engine.totals.savings
    assert provider.refused == []
    assert savings.requests == 12
    assert sum(not seen.continues for seen in provider.seen) - 1 == savings.cuts > 0


def test_an_erased_conversation_s_thread_is_forgotten(home):
    satchel = Satchel(home=home).conversation("alice")
    with Provider() as provider:
        ask = {"model": MODELS["responses"], "input": "Hello."}
        first = responses(satchel, provider).create(**ask, instructions="Be brief.")
        subprocess.run([*SATCHEL, "gc", "--conversation", "alice"], check=True)
        responses(satchel, provider).create(**ask, previous_response_id=first.id)
    assert satchel.savings.requests == 1


def test_the_replay_of_an_expired_thread_has_the_same_view_and_keeps_its_thinking():
    satchel = Satchel()
    with Provider(builds(4), binds_thinking=True) as provider:
        for turn, _ in enumerate(runner(satchel, provider, build, look, model="claude-opus-5-6")):
            if turn == 2:
                provider.held.expire()
    _, shortened, before, _, replay, _ = provider.seen
    assert provider.refused == ["thread_not_found"]
    assert shortened.continues
    assert len(shortened.raw) < len(LOG) / 10
    assert not replay.continues
    assert replay.extends(before)


def test_a_refusal_for_length_in_a_thread_is_overcome(provider):
    provider.window = 14_000
    satchel = Satchel()
    assert runner(satchel, provider, read_file).until_done().content[-1].text == "kestrel-7"
    assert provider.refused == ["too long"]


def test_a_thread_s_own_refusal_is_the_sdk_s_to_answer(satchel, provider):
    for turn, reply in enumerate(runner(satchel, provider, read_file, max_iterations=5)):
        if turn == 3:
            provider.held.continued.add(reply.id)
    assert provider.refused == ["thread_already_continued"]
    assert satchel.savings.cuts == 0


@pytest.mark.parametrize("thread", [True, False])
def test_a_thread_s_cache_marker_never_changes(monkeypatch, unguarded, provider, thread):
    monkeypatch.setattr(WIRES["messages"], "own_origin", provider.url)
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    options = {
        "max_iterations": 9,
        "model": "claude-opus-5-6",
    }
    options |= {} if thread else {"thread": False}
    for _ in runner(Satchel(), provider, read_file, **options):
        now += 1_200
    assert provider.refused == []
    assert any("ttl" in seen.body["cache_control"] for seen in provider.seen) != thread


@pytest.mark.parametrize("link", ["previous_response_id", "conversation", "thread"])
def test_of_an_unseen_history_new_results_are_shortened_and_that_is_said_once(link):
    notices = []
    satchel = Satchel(notify=notices.append, secrets=[KEY])
    body = {"model": MODELS["responses"], link: "id_1", "input": output("call_1", LOG)}
    api, field = "responses", "input"
    if link == "thread":
        api, field = "messages", "messages"
        result = {"type": "tool_result", "tool_use_id": "call_1", "content": LOG}
        body = {"model": MODELS[api], "messages": [{"role": "user", "content": [result]}]}
        body["thread"] = {"type": "continue", "previous_message_id": "id_1"}
    sent, again = (satchel.prepare(body, api=api).body for _ in range(2))
    assert sent == again
    assert sent | {field: None} == body | {field: None}
    assert len(str(sent)) < len(LOG) / 10
    path = re.search(r"is in (\S+\.txt)", str(sent))[1]
    assert "compiling unit 1500" in satchel.recall(path, "1500")
    assert KEY not in satchel.recall(path, "error")
    assert len(notices) == 1
    assert "send it whole" in notices[0]


@pytest.mark.parametrize(
    "context", [{"mode": "observe"}, {"mode": "lossless"}, {"never_clear": ["build"]}]
)
def test_settings_that_keep_results_whole_hold_for_an_unseen_history(context):
    body = {"model": MODELS["responses"], "conversation": "c", "input": output("call_1", LOG)}
    assert Satchel({"context": context}).prepare(body, api="responses").body == body


def test_a_history_is_put_back_only_for_the_key_that_made_it():
    satchel = Satchel(SMALL)
    with Provider() as provider:
        ask = {"model": MODELS["responses"], "input": "Hello."}
        first = responses(satchel, provider).create(**ask)
        responses(satchel, provider, f"{KEY}-2").create(**ask, previous_response_id=first.id)
        assert satchel.savings.requests == 1
        for _ in range(2):  # a reply may be asked for again
            responses(satchel, provider).create(**ask, previous_response_id=first.id)
        assert satchel.savings.requests == 3


def test_of_a_history_that_is_sent_whole_only_the_last_two_replies_are_held():
    satchel = Satchel().conversation("alice")
    with Provider() as provider:

        def is_managed(**request):
            before = satchel.savings.requests
            responses(satchel, provider).create(model=MODELS["responses"], **request)
            return satchel.savings.requests > before

        ask, history, ids = responses(satchel, provider).create, [], []
        other = ask(model=MODELS["responses"], input="Another matter.")
        for number in range(4):
            history.append({"role": "user", "content": f"Part {number}."})
            ids.append(ask(model=MODELS["responses"], input=history).id)
            history.append({"role": "assistant", "content": "Done."})
        held = [is_managed(input="Go on.", previous_response_id=id_) for id_ in (other.id, *ids)]
    assert held == [True, False, False, True, True]


def test_a_streamed_reply_is_put_together_as_the_sdk_does_it():
    cited = {"type": "char_location", "cited_text": "x"}
    call = {"type": "tool_use", "id": "c", "name": "look", "input": {}}
    blocks = [
        ({"type": "text", "text": ""}, [{"text": "A"}, {"citation": cited}, {"text": "b"}]),
        ({"type": "compaction", "content": None}, [{"content": "So far."}]),
        (call, [{"partial_json": ""}]),
        (call, [{"partial_json": '{"a"'}, {"partial_json": ": 1}"}]),
        (call, [{"partial_json": '{"cut'}]),
    ]
    reply = ReplyState()
    for at, (block, deltas) in enumerate(blocks):
        events = [{"type": "content_block_start", "content_block": block}]
        events += [{"type": "content_block_delta", "delta": delta} for delta in deltas]
        for event in [*events, {"type": "content_block_stop", "incomplete": at == 4}]:
            WIRES["messages"].note(reply, {**event, "index": at})
    assert reply.blocks == [
        {"type": "text", "text": "Ab", "citations": [cited]},
        {"type": "compaction", "content": "So far."},
        call,
        call | {"input": {"a": 1}},
    ]
