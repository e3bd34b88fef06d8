"""The official SDKs, used as people write them: their own objects go back into the history."""

import asyncio
import inspect
import json
import threading

import anthropic
import httpx2
import openai
import pytest
from library.errand import HOST, MODELS, TASK, check_errand, read_file
from support.api_replies import Reply
from support.chat import WIRE_NAMES
from support.serving import KEY

from satchel import Satchel
from satchel.doors.library.apis import plain
from satchel.formats.wire import WIRES, ToolDefinition


def endpoint(api, url, asynchronous=False, **options):
    options |= {"api_key": KEY, "max_retries": 0}
    if api == "messages":
        kind = anthropic.AsyncAnthropic if asynchronous else anthropic.Anthropic
        return kind(base_url=url, **options).messages
    kind = openai.AsyncOpenAI if asynchronous else openai.OpenAI
    client = kind(base_url=f"{url}/v1", **options)
    return client.responses if api == "responses" else client.chat.completions


async def settled(value):
    return await value if inspect.isawaitable(value) else value


async def streamed(api, calls, body):
    final = {"messages": "message", "responses": "response", "chat": "completion"}[api]
    if api == "chat":
        body = {**body, "stream_options": {"include_usage": True}}
        body["tools"] = [
            {**t, "function": {**t["function"], "strict": True}} for t in body["tools"]
        ]
    manager = calls.stream(**body)
    if hasattr(manager, "__aenter__"):
        async with manager as stream:
            return await getattr(stream, f"get_final_{final}")()
    with manager as stream:
        return getattr(stream, f"get_final_{final}")()


async def agent(api, satchel, ask):
    functions = {"read_file": read_file, "satchel_recall": satchel.recall}
    reader = ToolDefinition("read_file", "Read.", {"type": "object"})
    tools = [WIRES[api].definition(reader), satchel.recall_tool(api)]
    history = [{"role": "user", "content": TASK}]
    body = {"model": MODELS[api], "tools": tools}
    body |= {"input": history} if api == "responses" else {"messages": history, "max_tokens": 500}
    while True:
        reply = await ask(body)
        if api == "messages":
            history.append({"role": "assistant", "content": reply.content})
            call = reply.content[-1]
            if call.type == "text":
                return call.text
            result = functions[call.name](**call.input)
            block = {"type": "tool_result", "tool_use_id": call.id, "content": result}
            history.append({"role": "user", "content": [block]})
        elif api == "responses":
            history += reply.output
            call = reply.output[-1]
            if call.type == "message":
                return reply.output_text
            result = functions[call.name](**json.loads(call.arguments))
            history.append(
                {"type": "function_call_output", "call_id": call.call_id, "output": result}
            )
        else:
            history.append(message := reply.choices[0].message)
            if not message.tool_calls:
                return message.content
            call = message.tool_calls[0]
            result = functions[call.function.name](**json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("asynchronous", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("api", WIRE_NAMES)
def test_an_sdk_with_the_http_client_reads_back_what_a_cut_hid(
    satchel, provider, api, asynchronous, stream
):
    http = satchel.async_http_client() if asynchronous else satchel.http_client()
    calls = endpoint(api, provider.url, asynchronous, http_client=http)

    async def ask(body):
        return await (streamed(api, calls, body) if stream else settled(calls.create(**body)))

    async def run():
        try:
            return await agent(api, satchel, ask)
        finally:
            await settled(http.aclose() if asynchronous else http.close())

    check_errand(asyncio.run(run()), provider, satchel)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("api", WIRE_NAMES)
def test_prepare_and_record_take_the_sdk_s_objects(satchel, provider, api, stream):
    calls, bodies = endpoint(api, provider.url), []

    async def ask(body):
        before = repr(body)
        bodies.append({k: list(v) if isinstance(v, list) else v for k, v in body.items()})
        prepared = satchel.prepare({**body, "timeout": 30}, api=api)
        assert repr(body) == before
        reply = (
            await streamed(api, calls, prepared.body) if stream else calls.create(**prepared.body)
        )
        satchel.record(prepared, reply)
        return reply

    check_errand(asyncio.run(agent(api, satchel, ask)), provider, satchel)
    provider.script = lambda seen: Reply("Done.")
    calls.create(**bodies[-1])
    field = "input" if api == "responses" else "messages"
    assert provider.seen[-1].body[field] == plain(bodies[-1][field])  # as the SDK sends them


@pytest.mark.parametrize("api", WIRE_NAMES)
def test_recover_takes_the_sdk_s_exception(provider, api):
    satchel, calls = Satchel(notify=[].append), endpoint(api, provider.url)
    provider.window = 12_000

    async def ask(body):
        prepared = satchel.prepare(body, api=api)
        try:
            reply = calls.create(**prepared.body)
        except (anthropic.BadRequestError, openai.BadRequestError) as error:
            prepared = satchel.recover(prepared, error)
            reply = calls.create(**prepared.body)
        satchel.record(prepared, reply)
        return reply

    assert asyncio.run(agent(api, satchel, ask)) == HOST
    assert set(provider.refused) == {"too long"}


@pytest.mark.parametrize("asynchronous", [False, True], ids=["sync", "async"])
def test_leaving_a_silent_stream_frees_its_connection(satchel, provider, asynchronous):
    left = threading.Event()

    def silent(handler, seen, events):
        handler.send_events(events[:1], finish=False)
        left.wait(20)

    provider.faults.append(silent)
    limits = {"limits": httpx2.Limits(max_connections=1), "timeout": 10}
    if asynchronous:
        http = satchel.async_http_client(httpx2.AsyncClient(**limits))
    else:
        http = satchel.http_client(httpx2.Client(**limits))
    calls = endpoint("responses", provider.url, asynchronous, http_client=http)
    body = {"model": MODELS["responses"], "input": [{"role": "user", "content": TASK}]}

    async def run():
        await settled((await settled(calls.create(**body, stream=True))).close())
        return await settled(calls.create(**body))

    try:
        assert asyncio.run(run()).status == "completed"
    finally:
        left.set()
    assert satchel.savings.requests == 1


@pytest.mark.parametrize("sdk", [anthropic.Anthropic, openai.OpenAI])
def test_an_sdk_keeps_its_usual_timeout(satchel, sdk):
    assert sdk(api_key=KEY, http_client=satchel.http_client()).timeout == sdk(api_key=KEY).timeout
