"""Each wire reads a request into items, and writes a view back onto the same JSON."""

import copy

import pytest
from support.api_rules import faults

from satchel.agent.apis import APIS, Call
from satchel.base.models import HOUR
from satchel.context.edits import Shown
from satchel.context.items import Kind
from satchel.doors.library.tool_search import _form_of
from satchel.formats.wire import WIRES, Result, ToolDefinition, endpoint_at

READ = ToolDefinition("read", "Read a file.", {"type": "object"})
CALLS = {
    "messages": {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "c1", "name": "read", "input": {}}],
    },
    "responses": {"type": "function_call", "call_id": "c1", "name": "read", "arguments": "{}"},
    "chat": {
        "role": "assistant",
        "tool_calls": [
            {"id": "c1", "type": "function", "function": {"name": "read", "arguments": "{}"}}
        ],
    },
}


@pytest.fixture(params=WIRES)
def wire(request):
    return WIRES[request.param]


@pytest.fixture
def body(wire):
    """A question, a call and its result, which has a field of a vendor's own."""
    (api,) = (api for api in APIS.values() if api.wire is wire)
    (result,) = api.results({Call("c1", "read", {}): Result("the file")})
    history = [wire.message("Look.", False, []), CALLS[wire.name], {**result, "vendor": 1}]
    return api.request("m", "Be brief.", [READ], history, 500)


def view(wire, body, result=None):
    items = wire.read(body).items
    for item in items:
        item.siblings = sum(other.place[0] == item.place[0] for other in items)
    return [Shown(item, result if item.kind is Kind.RESULT else None) for item in items]


def test_a_request_that_a_wire_builds_is_valid_and_reads_back(wire, body):
    parsed = wire.read(body)
    items = [(i.kind, i.text, i.call_id) for i in parsed.items if i.text or i.call_id]
    assert items[-3:] == [
        (Kind.TYPED, "Look.", ""),
        (Kind.CALL, "", "c1"),
        (Kind.RESULT, "the file", "c1"),
    ]
    assert (parsed.model, parsed.max_output, parsed.tool_names) == ("m", 500, ["read"])
    assert not faults(wire.name, body)


def test_reading_can_start_at_a_later_message(wire, body):
    last = len(body[wire.field]) - 1
    assert [item.place for item in wire.read(body, last).items] == [(last, 0)]


def test_tools_are_named_in_the_order_of_the_head(wire, body):
    tricky = {"input_schema": {"name": "inner"}, "name": "outer"}
    body["tools"] += [{"name": "later", "defer_loading": True}, {"type": "web_search"}, tricky]
    parsed = wire.read(body)
    assert parsed.tool_names == ["read", "web_search", "outer"]
    assert all(name in text for name, text in zip(parsed.tool_names, parsed.head, strict=False))


def test_a_view_with_no_edits_is_the_request(wire, body):
    assert wire.write(body, view(wire, body), "") == body


def test_an_edit_changes_one_text_and_leaves_the_caller_s_request(wire, body):
    before = copy.deepcopy(body)
    written = wire.write(body, view(wire, body, result="cleared"), "")
    assert repr(written) == repr(before).replace("the file", "cleared")
    assert body == before


def test_the_guide_follows_the_system_prompt(wire, body):
    written = wire.write(body, view(wire, body), "A guide.")
    parsed = wire.read(written)
    text = " ".join([*parsed.head, *(i.text for i in parsed.items if i.kind is Kind.SYSTEM)])
    assert text.index("Be brief.") < text.index("A guide.")
    assert not faults(wire.name, written)


def test_only_its_own_wire_knows_a_definition(wire):
    assert _form_of(wire.definition(READ)) == wire.name


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("responses", {"input": [], "previous_response_id": "r"}),
        ("responses", {"input": "Hello."}),
        ("messages", {"messages": [], "thread": {"type": "continue"}}),
    ],
)
def test_a_request_without_its_history_is_not_read(name, body):
    assert WIRES[name].read({"model": "m", **body}) is None


def test_messages_takes_the_cache_s_lifetime_from_its_marker():
    wire = WIRES["messages"]
    assert wire.read({"model": "m", "messages": []}).cache_lifetime == 0
    for ttl, lifetime in (({}, None), ({"ttl": "1h"}, HOUR)):
        body = {"model": "m", "messages": [], "cache_control": {"type": "ephemeral", **ttl}}
        assert wire.read(body).cache_lifetime == lifetime


def test_a_path_names_its_wire():
    assert endpoint_at("/v1/chat/completions/").wire is WIRES["chat"]
    assert not endpoint_at("/v1/chat/completions/").is_side
    assert endpoint_at("/v1/messages/count_tokens").wire is WIRES["messages"]
    assert endpoint_at("/v1/messages/count_tokens").is_side
    assert endpoint_at("/v1/threads/t/messages") is None


def test_a_prewarm_has_no_options_of_a_stream_and_needs_a_model_that_takes_it():
    body = {"model": "gpt-6.1-sol", "input": [], "stream": True, "stream_options": {}}
    assert "stream_options" not in WIRES["responses"].keep_alive(body)
    assert WIRES["responses"].keep_alive(body | {"model": "gpt-5.5"}) is None


def test_a_keep_alive_starts_no_thread():
    body = {"model": "claude-opus-5-6", "messages": [], "thread": {"type": "create"}}
    assert "thread" not in WIRES["messages"].keep_alive(body)
