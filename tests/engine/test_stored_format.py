"""A store of format 1 must give the same view in every later release."""

import json
import sqlite3
from contextlib import closing

from support.chat import Chat

from satchel.store import Wanted, migrations

KEYS = {"step": "9cc7df148e9c60a59cc86dca", "result": "1021880648d596c39adcec82"}


def test_a_stored_cut_is_found_by_its_hash_and_applied(home):
    chat = Chat().user("<system-reminder>Any.</system-reminder>").user("Fix it.")
    for number in (1, 2):
        call = {"type": "tool_use", "id": f"t{number}", "name": "Bash", "input": {"b": 1, "a": "é"}}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": f"Output {number}"}
        chat.messages += [
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [result]},
        ]
    edits = {
        "guide": "G",
        "preface": "M",
        "left_out": [KEYS["step"]],
        "notes": {KEYS["step"]: "P"},
    }
    edits["texts"] = {KEYS["result"]: "Cleared"}
    state = {"conversation": "c", "layers": ["L"], "frames": ["", ""]}
    chat.engine.store.load(Wanted())  # opens the store
    with closing(sqlite3.connect(home / "satchel.db")) as db, db:
        assert db.execute("PRAGMA user_version").fetchone() == (migrations.FORMAT,) == (1,)
        db.execute("INSERT INTO layers VALUES ('L', ?)", [json.dumps(edits)])
        db.execute(
            "INSERT INTO checkpoints VALUES (?, 'c', ?)", [KEYS["result"], json.dumps(state)]
        )
    body = chat.prepare().body
    blocks = [
        (m["role"], b.get("text") or b.get("content") or b["id"])
        for m in body["messages"]
        for b in m["content"]
    ]
    assert body["system"][-1]["text"] == "G"
    assert blocks == [
        ("user", "M"),
        ("user", "<system-reminder>Any.</system-reminder>"),
        ("user", "Fix it."),
        ("user", "P"),
        ("assistant", "t2"),
        ("user", "Cleared"),
    ]
