"""How the user's pauses reach the model: from receipts, and at first from transcripts."""

import json
import time
from datetime import UTC, datetime

import pytest
from support.timed import KEY, PLAN, Timed

from satchel.account.habits import NEVER
from satchel.base.models import DAY, HOUR
from satchel.base.settings import Settings
from satchel.engine import FROM_TRANSCRIPTS, learn_from_transcripts
from satchel.engine.learning import FROM_RECEIPTS
from satchel.store import Changes, Database, LearnedPauses, Wanted


def learned(store, source):
    return store.load(Wanted()).pauses.get(source, LearnedPauses()).lengths


def test_receipts_give_each_kind_its_pauses_and_keep_alives_do_not_end_one():
    chat = Timed().work(3).pause(700).answer().user("And now?").pause(1_000).answer()
    assert chat.sent
    later = Timed(KEY | {"x-claude-code-session-id": "two"})
    later.now = chat.now + DAY
    assert learned(later.work().engine.store, FROM_RECEIPTS) == {
        "claude-code attended tool": [700],
        "claude-code attended answer": [1_000, NEVER],
    }


@pytest.mark.parametrize(("headers", "counts"), [(KEY, 2), (PLAN, 0)])
def test_receipts_are_read_once_an_hour_and_only_on_a_key(monkeypatch, headers, counts):
    asked = []
    monkeypatch.setattr(Database, "pauses", lambda store, **bounds: asked.append(bounds) or [])
    Timed(headers).work(3).pause(HOUR + 1).work(3)
    assert len(asked) == counts


def test_a_user_who_comes_back_earns_keep_alives_in_the_next_conversation():
    chat = Timed(past=[]).work(3)
    assert not chat.due
    for _ in range(30):
        chat.answer().user("And now?").pause(400)
    later = Timed(KEY | {"x-claude-code-session-id": "two"}, past=[])
    later.now = chat.now + 2 * HOUR
    assert later.work(2).answer().due


def write_transcript(folder, name, entrypoint, began):
    """A call whose result takes 400 seconds, an answer, and after 900 more a last answer."""
    call = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make"}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "a secret"}
    text = {"type": "text", "text": "a secret"}
    blocks = [(0, text), (0, call), (400, result), (400, text), (1_300, text), (1_300, text)]
    lines = []
    for at, (seconds, block) in enumerate(blocks):
        role = "assistant" if at % 2 else "user"
        line = {
            "type": role,
            "uuid": f"u{at}",
            "parentUuid": f"u{at - 1}" if at else None,
            "sessionId": name,
            "entrypoint": entrypoint,
            "timestamp": datetime.fromtimestamp(began + seconds, UTC).isoformat(),
            "message": {"id": f"m{at}", "role": role, "model": "m", "content": [block]},
        }
        lines.append(json.dumps(line))
    (folder / f"{name}.jsonl").write_text("\n".join(lines))


@pytest.fixture
def store(tmp_path, monkeypatch):
    """That of a user who has transcripts, and has just sent a request on a key."""
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    folder = tmp_path / "claude" / "projects" / "p"
    folder.mkdir(parents=True)
    write_transcript(folder, "a", "cli", time.time() - DAY)
    write_transcript(folder, "b", "sdk-cli", time.time() - DAY)
    write_transcript(folder, "under way", "cli", time.time() - 1_400)
    (folder / "broken.jsonl").write_text("{")
    store = Database(None)
    store.commit(Changes(pauses={FROM_RECEIPTS: LearnedPauses(1)}))
    return store


def test_transcripts_are_read_once_and_only_figures_are_kept(store, tmp_path):
    expected = {
        "claude-code attended tool": [400],
        "claude-code attended answer": [900, NEVER],
        "claude-code unattended tool": [400],
        "claude-code unattended answer": [900, NEVER],
    }
    learn_from_transcripts(store, Settings())
    assert learned(store, FROM_TRANSCRIPTS) == expected
    (tmp_path / "claude" / "projects" / "p" / "a.jsonl").unlink()
    learn_from_transcripts(store, Settings())
    assert learned(store, FROM_TRANSCRIPTS) == expected


@pytest.mark.parametrize("why", ["history is off", "the store is shared", "no key has been used"])
def test_transcripts_are_left_alone(store, why):
    store.is_shared = why == "the store is shared"
    if why == "no key has been used":
        store.erase_all()
    learn_from_transcripts(store, Settings(store={"history": why != "history is off"}))
    assert not learned(store, FROM_TRANSCRIPTS)
