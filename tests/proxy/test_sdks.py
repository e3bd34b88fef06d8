"""The official SDKs, through cuts, streamed and not."""

import anthropic
import openai
import pytest
from support.chat import numbered, source
from support.serving import KEY, Caller


def ask(url, wire, body, stream, headers):
    options = {"api_key": KEY, "max_retries": 0, "default_headers": headers}
    if wire == "messages":
        api = anthropic.Anthropic(base_url=url, **options).messages
    else:
        client = openai.OpenAI(base_url=f"{url}/v1", **options)
        api = client.responses if wire == "responses" else client.chat.completions
    if not stream:
        return api.create(**body).to_dict()
    if wire == "messages":
        with api.stream(**body) as events:
            return events.get_final_message().to_dict()
    if wire == "responses":
        return list(api.create(**body, stream=True))[-1].response.to_dict()
    chunks = list(api.create(**body, stream=True, stream_options={"include_usage": True}))
    message = chunks[0].choices[0].delta.to_dict()
    return {"choices": [{"message": message}], "usage": chunks[-1].usage.to_dict()}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("wire", ["messages", "responses", "chat"])
def test_a_conversation_goes_through_a_cut_with_the_provider_s_own_usage(
    proxy, provider, wire, stream
):
    caller = Caller(proxy.url, wire)
    for _ in range(10):
        reply = ask(proxy.url, wire, caller.body(), stream, caller.headers)
        caller.advance(reply)
    usage = reply["usage"]
    counted = (
        "input_tokens",
        "prompt_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
    )
    assert sum(usage.get(key) or 0 for key in counted) == provider.seen[-1].tokens
    assert "<satchel-state>" in provider.seen[-1].text
    assert provider.refused == []
    assert proxy.engine.totals.savings.tokens == sum(seen.tokens for seen in provider.seen)


@pytest.mark.parametrize("wire", ["messages", "responses", "chat"])
def test_a_stream_that_is_cut_off_raises(proxy, provider, wire):
    provider.faults.append(lambda handler, seen, events: handler.send_events(events[:1], False))
    caller = Caller(proxy.url, wire)
    with pytest.raises((anthropic.APIError, openai.APIError), match="cut off"):
        ask(proxy.url, wire, caller.body(), True, caller.headers)


def test_a_token_count_is_of_the_view_and_makes_no_edit(proxy, provider):
    caller = Caller(proxy.url).work(10)
    cuts = proxy.engine.totals.savings.cuts
    caller.messages[-1]["content"][0]["content"] = big = numbered(source("big", 2_000))
    body = {key: value for key, value in caller.body().items() if key != "max_tokens"}
    counted = anthropic.Anthropic(base_url=proxy.url, api_key=KEY).messages.count_tokens(**body)
    assert counted.input_tokens > 0
    assert all(part in provider.others[-1].text for part in ("<satchel-state>", big))
    assert proxy.engine.totals.savings.cuts == cuts
