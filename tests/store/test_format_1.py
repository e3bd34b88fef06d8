"""What Satchel 0.1 really stored opens whole, and gives the same views."""

import json

import pytest
from support.chat import WIRE_NAMES, Chat, settings_of


def resumed(format_1, wire):
    stored = format_1[wire]
    chat = Chat(wire, settings=settings_of(window=9_000), label=stored["label"])
    sent = stored["request"].get("input") or stored["request"]["messages"]
    chat.messages, chat.now = sent[1:] if wire == "chat" else sent, stored["time"]
    chat.provider.numbers = iter(range(1_000, 2_000))
    return chat


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_a_conversation_keeps_its_view_byte_for_byte_until_its_next_cut(format_1, wire):
    chat = resumed(format_1, wire)
    assert json.dumps(chat.prepare().body) == json.dumps(format_1[wire]["view"])
    if wire == "messages":
        del chat.messages[-1]["content"][-1]["cache_control"]
    before = chat.run("ls", "a.py").seen
    assert chat.run("pwd", "/").seen.extends(before)
    text = chat.work(1, 30).cut_now()
    assert "Earlier work" not in text
    assert "Continue if you have next steps, but mind the ledger." in text
