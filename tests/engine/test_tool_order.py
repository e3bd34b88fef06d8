import json

import pytest
from support.chat import MARK, WIRE_NAMES, Chat, settings_of

from satchel.formats.wire import WIRES, ToolDefinition


def tools_of(wire, required=("a", "b"), default=1):
    properties = {"b": {"type": "string"}, "a": {"anyOf": [{"type": "null", "default": default}]}}
    schema = {"type": "object", "properties": properties, "required": list(required)}
    names = ("Read", "Bash", "Edit")
    return [WIRES[wire].definition(ToolDefinition(name, "Works.", schema)) for name in names]


def keys_reversed(value):
    if isinstance(value, dict):
        return {key: keys_reversed(part) for key, part in reversed(value.items())}
    return [keys_reversed(part) for part in value] if isinstance(value, list) else value


def started(wire="messages", **options):
    chat = Chat(wire, "claude-opus-5-6" if wire == "messages" else None, **options)
    chat.extra["tools"] = tools_of(wire)
    return chat.user("Go.").work()


def sends_as_given(chat, tools):
    chat.extra["tools"] = tools
    return json.dumps(chat.work().seen.body["tools"]) == json.dumps(tools)


@pytest.mark.parametrize("label", ["", "named"])
@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_the_same_tools_in_another_order_go_as_before_even_after_a_restart(wire, label):
    chat, tools = started(wire, label=label), tools_of(wire)
    for shuffled in (tools[::-1], keys_reversed(tools), keys_reversed(tools[::-1]), tools):
        before, chat.extra["tools"] = chat.seen, shuffled
        assert chat.work(2).seen.extends(before)
        chat.restart()
    assert chat.provider.refused == []


@pytest.mark.parametrize("change", [{"required": ("b", "a")}, {"default": True}])
def test_tools_that_differ_in_any_value_go_as_they_came(change):
    assert sends_as_given(started(), tools_of("messages", **change)[::-1])


def test_nothing_is_repaired_when_observing():
    assert sends_as_given(started(settings=settings_of(mode="observe")), tools_of("messages")[::-1])


def test_a_new_conversation_has_its_own_order():
    started()
    again = Chat(model="claude-opus-5-6").user("Go.")
    assert all(sends_as_given(again, keys_reversed(tools_of("messages"))) for _ in range(2))


def test_the_cache_marker_and_deferred_tools_keep_their_places():
    chat, (read, bash, edit) = started(), tools_of("messages")
    found = {"name": "Found", "defer_loading": True}
    chat.extra["tools"] = [edit, found, bash, read | MARK]
    assert chat.work().seen.body["tools"] == [read, found, bash, edit | MARK]
