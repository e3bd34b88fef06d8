"""Each wire follows a reply, whole or streamed, and puts a stream together."""

import json

import pytest
from support import api_replies
from support.api_replies import Call, Reply, event_bytes

from satchel.agent.apis import APIS
from satchel.base.models import Usage
from satchel.formats.wire import WIRES, refusals
from satchel.formats.wire.http import read_whole
from satchel.formats.wire.sse import Events

REPLY = Reply("Reading.", [Call("read", {"path": "a"}, "c1")])


@pytest.fixture(params=WIRES)
def wire(request):
    return WIRES[request.param]


def scripted(wire):
    """The whole reply and its events, for a prompt of 1,000 tokens of which 600 were cached."""
    whole, events = getattr(api_replies, f"{wire.name}_reply")(REPLY, 1, "m", 1_000, 600, "")
    return whole, [event for event in events if isinstance(event, dict)]


def chunks(*deltas, stop="tool_calls"):
    return [
        {"choices": [choice]}
        for choice in [*({"delta": d} for d in deltas), {"finish_reason": stop}]
    ]


def test_a_stream_passes_unchanged_and_tells_what_the_whole_reply_does(wire):
    whole, events = scripted(wire)
    sent, follower = b"".join(map(event_bytes, events)), Events(wire)
    passed = b"".join(follower.feed(sent[at : at + 7]) for at in range(0, len(sent), 7))
    assert passed + follower.end("closed") == sent
    for state in (follower.progress, read_whole(wire, 200, json.dumps(whole).encode())):
        assert (state.text, state.first_call, state.error) == ("Reading.", "c1", "")
        assert (state.usage.prompt, state.usage.read, state.usage.output) == (1_000, 600, 20)


def test_a_stream_that_breaks_ends_in_an_error_of_its_own_api(wire):
    follower, client = Events(wire), Events(wire)
    client.feed(follower.feed(event_bytes(scripted(wire)[1][0])) + follower.end("reset"))
    assert client.progress.finished
    assert "cut off (reset)" in client.progress.error


def test_a_refusal_for_length_is_told_from_other_errors(wire):
    def cause(body):
        return refusals.cause_of(read_whole(wire, 400, json.dumps(body).encode()).error, 400)

    assert cause(api_replies.too_long(wire.name, 9_000, 8_192)) is refusals.Cause.TOO_LONG
    assert cause(wire.error_body("no such model", 400)) is refusals.Cause.UNKNOWN


def test_a_stream_is_put_together(wire):
    _, events = scripted(wire)
    (api,) = (api for api in APIS.values() if api.wire is wire)
    reply = api.reply(events)
    assert [(c.id, c.name, c.arguments) for c in reply.calls] == [("c1", "read", {"path": "a"})]
    assert not reply.cut_short
    assert "".join(map(api.text_in, events)) == "Reading."
    items = wire.read({"model": "m", wire.field: reply.messages}).items
    assert [item.text or item.name for item in items] == ["Reading.", "read"]


def test_chat_keeps_a_vendor_s_fields():
    """The OpenAI SDK's own assembly raises on this list, and doubles the role."""
    first = {"role": "assistant", "reasoning_content": "a", "reasoning_details": [{"text": "x"}]}
    second = {"role": "assistant", "reasoning_content": "b", "reasoning_details": [{"text": "y"}]}
    (message,) = APIS["chat"].reply(chunks(first, second)).messages
    assert message == {
        "role": "assistant",
        "content": None,
        "reasoning_content": "ab",
        "reasoning_details": [{"text": "x"}, {"text": "y"}],
    }


def test_broken_arguments_are_none_and_stay_out_of_the_history():
    call = {"index": 0, "function": {"name": "read", "arguments": '{"pa'}}
    reply = APIS["chat"].reply(chunks({"tool_calls": [call]}, stop="length"))
    assert (reply.cut_short, reply.calls[0].arguments) == (True, None)
    assert reply.messages[0]["tool_calls"][0]["function"]["arguments"] == "{}"


def test_messages_keeps_thinking_with_its_signature():
    whole, events = api_replies.messages_reply(REPLY, 1, "m", 10, 0, "signed")
    assert APIS["anthropic"].reply(events).messages[0]["content"] == whole["content"]


def test_responses_drops_reasoning_that_led_to_nothing():
    done = {"type": "response.output_item.done", "item": {"type": "reasoning"}}
    reply = APIS["responses"].reply([done, {"type": "response.incomplete"}])
    assert (reply.messages, reply.cut_short) == ([], True)


def test_chat_reads_deepseek_s_name_for_a_cache_hit():
    usage = {"prompt_tokens": 10, "prompt_cache_hit_tokens": 6, "completion_tokens": 2}
    state = read_whole(WIRES["chat"], 200, json.dumps({"usage": usage}).encode())
    assert state.usage == Usage(10, read=6, output=2)


@pytest.mark.parametrize("status", [200, 400, 429, None])
@pytest.mark.parametrize(
    "words",
    [
        "Too many tokens, please wait before trying again.",
        "Too many tokens per day, please wait before trying again.",
        "throttlingException: Input tokens exceed the rate for this model",
        "serviceUnavailableException: Too many connections",
        "modelTimeoutException: The request took too long",
        "Quota exceeded for online_prediction_input_tokens_per_minute_per_base_model",
        '{"status": "RESOURCE_EXHAUSTED", "message": "Input tokens exceed the shared capacity"}',
        "Rate limit of 80000 per 60s exceeded for UserByModelByMinuteUncachedInputTokens.",
        "The provided model identifier is invalid.",
        "Invocation of model ID anthropic.claude-opus-5 with on-demand throughput isn't supported.",
        "Publisher Model `claude-opus-5-6` is not servable in region us-central1.",
    ],
)
def test_no_smaller_view_is_tried_for_a_clouds_throttle_or_wrong_model(words, status):
    assert refusals.cause_of(words, status) is None


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("Input is too long for requested model.", "TOO_LONG"),
        ("Request payload size exceeds the limit: 31457280 bytes.", "TOO_LARGE"),
        ("Value at 'body' failed to satisfy constraint: Member must have length less", "TOO_LARGE"),
        ("too many total text bytes: 9500000 > 9000000", "PERHAPS_LENGTH"),
        ("too many tokens: the prompt cannot exceed 4081", "PERHAPS_LENGTH"),
        ("The input exceeds what this deployment takes", "PERHAPS_LENGTH"),
    ],
)
def test_a_clouds_refusal_for_size_is_understood(words, cause):
    assert refusals.cause_of(words, 400) is refusals.Cause[cause]
