"""What Satchel 0.1 really stored opens whole, and its cuts still hold."""

import sqlite3
from contextlib import closing

import pytest
from support.chat import WIRE_NAMES, Chat, settings_of

from satchel.base import paths
from satchel.base.conversation import ConversationId
from satchel.memory import Memory, Pins
from satchel.store import retention
from satchel.store.interface import Selection, Wanted
from satchel.store.sqlite import Database


def resumed(format_1, wire):
    stored = format_1[wire]
    chat = Chat(wire, settings=settings_of(window=9_000), label=stored["label"])
    sent = stored["request"].get("input") or stored["request"]["messages"]
    chat.messages, chat.now = sent[1:] if wire == "chat" else sent, stored["time"]
    chat.provider.numbers = iter(range(1_000, 2_000))
    return chat


def texts_in(value):
    """Every string of a request."""
    if isinstance(value, dict):
        return [text for key in value.keys() - {"role", "type"} for text in texts_in(value[key])]
    if isinstance(value, list):
        return [text for part in value for text in texts_in(part)]
    return [value] if isinstance(value, str) else []


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_a_cut_holds_without_its_stand_in_replies_and_copied_hand_overs(format_1, wire):
    chat = resumed(format_1, wire)
    old, new = (
        {line for text in texts_in(body) for line in text.split("\n")}
        for body in (format_1[wire]["view"], chat.prepare().body)
    )
    of_a_hand_over = ("# Background only", "It had been asked", "Progress: ", "Its next step")
    gone = {line for line in old - new if not line.startswith(of_a_hand_over)}
    assert gone - {"(Results left out.)"} == {"(Earlier work; see the state pack.)"}
    assert new - old <= {"(A hand-over is left out here.)"}
    if wire == "messages":
        del chat.messages[-1]["content"][-1]["cache_control"]
    before = chat.run("ls", "a.py").seen
    assert chat.run("pwd", "/").seen.extends(before)
    text = chat.work(1, 30).cut_now()
    assert "Earlier work" not in text
    assert "Continue if you have next steps, but mind the ledger." in text


def test_receipts_pages_and_facts_are_all_read(format_1, home):
    with closing(Database(home)) as db:
        requests = {found.id: found.requests for found in db.conversations()}
        assert requests == {"old-asked": 3, "old-chat": 13, "old-messages": 13, "old-responses": 12}
        assert all(receipt.trace.categories for receipt in db.select(Selection()))
        assert sum(len(db.pages(id_)) for id_ in requests) == 45
        loaded = db.load(Wanted("old-asked", "project"))
        assert (db.failures(), loaded.state.focus) == (1, "the ledger")
        assert loaded.state.words == ["A short one."]
        assert loaded.limits["241977b96955a9ffce02cbc4"].window == 8192


def test_each_original_has_an_owner_and_goes_with_it(format_1, home):
    ids = ["old-chat", "old-messages", "old-responses"]
    with closing(Database(home)) as db:
        while ids:
            archived = {path.name for path in home.glob("archive/*/*")}
            assert archived == set().union(*map(db.owned_by, ids))
            retention.erase(home, db, ConversationId(ids.pop()))
    assert not list(home.glob("archive/*/*"))


def test_a_copied_hand_over_goes_with_its_source(format_1, home):
    with closing(Database(home)) as db:
        retention.erase(home, db, ConversationId("old-messages"))
    assert b"Work on messages" not in (home / "satchel.db").read_bytes()


@pytest.mark.parametrize(("guide", "is_owned"), [("", True), ("call satchel_recall", False)])
def test_what_the_gateway_archived_gets_its_owner(format_1, home, guide, is_owned):
    marker = "archive/other-0123abcd/0123456789abcdef.txt (9 lines, 9 bytes)"
    with closing(sqlite3.connect(home / "satchel.db")) as db, db:
        db.execute("INSERT INTO pages VALUES ('old-chat', 'x', 0, ?)", [f'"{guide} {marker}"'])
    with closing(Database(home)) as db:
        assert ("0123456789abcdef.txt" in db.owned_by("old-chat")) == is_owned


def test_pins_handovers_and_memory_versions_are_read(format_1, home, tmp_path):
    root = tmp_path / "shop"
    for path in list(home.glob("*/shop-*")):  # a project's id is a hash of where it lies
        path.rename(path.with_stem(paths.project_id(root)))
    assert [pin.text for pin in Pins(root, home).all()] == ["Never touch vendor/."]
    memory = Memory(root, home)
    handovers = memory.tasks.handovers(now=1_800_000_100)
    assert {found.task for found in handovers} >= {"old-chat", "old-messages", "old-responses"}
    assert sorted(version.number for version in memory.versions.log()) == [1, 2]
    memory.versions.revert(1)
    assert "whole cents" in memory.show()
    assert "Refunds" not in memory.show()
