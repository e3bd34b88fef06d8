"""Deferred tools, checked against the SDKs' own types and carried through a cut."""

import copy

import pytest
from anthropic import types as claude
from library.errand import Loop
from openai.types import chat, responses
from pydantic import TypeAdapter

from satchel import SatchelError, ToolSearch

SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}}
TOOLS = [
    {"name": "create_issue", "description": "Open a bug.", "inputSchema": SCHEMA, "server": "hub"},
    {"name": "get_weather", "description": "Rain.", "input_schema": SCHEMA, "strict": True},
    {"type": "function", "name": "send_mail", "parameters": SCHEMA, "strict": True},
    {"type": "function", "function": {"name": "read_file", "description": "Read a file."}},
]


def conforms(value, kind):
    """Validation drops the fields that a type lacks, so equality shows that there are none."""
    adapter = TypeAdapter(kind)
    return adapter.dump_python(adapter.validate_python(value), mode="json") == value


def test_messages_defers_definitions_and_answers_with_references(satchel):
    given = copy.deepcopy(TOOLS)
    search = ToolSearch(given, api="messages", always=["read_file"])
    assert all(conforms(tool, claude.ToolParam) for tool in search.tools)
    assert [tool["name"] for tool in search.tools if not tool.get("defer_loading")] == [
        search.name,
        "read_file",
    ]
    assert search.tools[3] == {**TOOLS[1], "defer_loading": True}
    assert given == TOOLS

    call = claude.ToolUseBlock(type="tool_use", id="t1", name=search.name, input={"query": "bug"})
    result = search.answer(call)
    assert result["content"] == [{"type": "tool_reference", "tool_name": "create_issue"}]
    assert conforms(result["content"][0], claude.ToolReferenceBlockParam)
    assert conforms({**result, "content": ""}, claude.ToolResultBlockParam)
    assert search.answer(call.model_copy(update={"name": "read_file"})) is None
    for nothing in ({"query": "zebra"}, {}, None):
        assert "No tool matches" in search.answer({**call.to_dict(), "input": nothing})["content"]

    loop = Loop(satchel)
    loop.messages += [
        {"role": "assistant", "content": [call.to_dict()]},
        {"role": "user", "content": [result]},
    ]
    view = loop.hide("a line that a cut will hide").provider.seen[-1].body["messages"]
    assert any(result in message["content"] for message in view)


def test_responses_searches_on_the_client_and_answers_with_definitions(satchel):
    search = ToolSearch(TOOLS, api="responses", always=["read_file"])
    finder, loaded = search.tools
    assert conforms(finder, responses.ToolSearchToolParam)
    assert conforms(loaded, responses.FunctionToolParam)

    call = responses.ResponseToolSearchCall(
        type="tool_search_call",
        id="ts_1",
        call_id="c1",
        execution="client",
        status="completed",
        arguments={"query": "send mail"},
    )
    output = search.answer(call)
    assert output["tools"] == [{**TOOLS[2], "defer_loading": True}]
    assert conforms(output["tools"][0], responses.FunctionToolParam)
    assert conforms({**output, "tools": []}, responses.ResponseToolSearchOutputItemParamParam)
    assert search.answer({**call.to_dict(), "arguments": '{"query": "send mail"}'}) == output
    assert search.answer({**call.to_dict(), "execution": "server"}) is None

    loop = Loop(satchel, "responses")
    loop.messages += [call.to_dict(), output]
    assert output in loop.hide("a line that a cut will hide").provider.seen[-1].body["input"]


def test_chat_has_search_alone():
    search = ToolSearch(TOOLS, api="chat", limit=1)
    (found,) = search.search("open a bug")
    assert found["function"]["name"] == "create_issue"
    assert conforms(found, chat.ChatCompletionFunctionToolParam)
    with pytest.raises(SatchelError, match="cannot defer"):
        _ = search.tools


def test_the_recall_tool_has_each_api_s_form(satchel):
    assert conforms(satchel.recall_tool("messages"), claude.ToolParam)
    assert conforms(satchel.recall_tool("responses"), responses.FunctionToolParam)
    assert conforms(satchel.recall_tool("chat"), chat.ChatCompletionFunctionToolParam)


@pytest.mark.parametrize(
    ("tools", "options", "message"),
    [
        ({"tools": TOOLS}, {}, "must be a list"),
        ([{"description": "Nameless."}], {}, 'tool 1 has no "name"'),
        (TOOLS * 2, {}, "more than one tool is named 'create_issue'"),
        (TOOLS, {"always": ["nope"]}, "'nope', which is not among"),
        (TOOLS, {"limit": 0}, "limit must be"),
    ],
)
def test_bad_input_is_named(tools, options, message):
    with pytest.raises(SatchelError, match=message):
        ToolSearch(tools, api="messages", **options)
