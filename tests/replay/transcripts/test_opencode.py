import json
import sqlite3

import pytest
from replay.transcripts.checks import extends, outline, read_text
from replay.transcripts.samples import (
    START,
    OpenCode,
    opencode2_sample,
    opencode_sample,
    text,
    tool,
)

from satchel.formats.transcripts import TranscriptError, files, opencode_db, read


@pytest.fixture
def log():
    return OpenCode()


@pytest.fixture
def turns(tmp_path, log):
    def read():
        run = read_text(tmp_path, json.dumps(log.export(), indent=2))
        assert (run.client, run.session, run.problems) == ("opencode", "ses_1", [])
        return list(run.turns)

    return read


def test_a_tool_part_becomes_a_call_and_a_result(log, turns):
    image = {"type": "file", "mime": "image/png", "url": "data:image/png;base64,AAAA"}
    log.user(text("go"), text("hidden") | {"ignored": True}, image, summary={"diffs": []})
    thought = {"type": "reasoning", "text": "hm"}
    log.reply(thought, tool("a", output="A"), tool("b", "error", error="B"), tool("c", "running"))
    log.user(text("stop"))
    log.reply(text("ok"))
    first, second = turns()
    assert (first.time, first.usage.prompt, first.usage.written) == (START + 1, 130, 20)
    assert outline(second) == [
        ("u", "go", "image"),
        ("a", "thinking", "a", "b", "c"),
        ("u", "A", "B", "[Tool execution was interrupted]", "stop"),
    ]
    failed = [block.get("is_error", False) for block in second.history[2]["content"]]
    assert failed == [False, True, True, False]
    assert extends(second, first)


@pytest.mark.parametrize(("total", "output"), [(37, 27), (30, 20)])
def test_reasoning_counts_once_as_output(log, turns, total, output):
    log.user(text("go"))
    log.reply(text("ok"), tokens={"total": total, "input": 10, "output": 20, "reasoning": 7})
    assert turns()[0].usage.output == output


@pytest.mark.parametrize("keeps_tail", [False, True])
def test_compaction_is_a_request_and_restarts_the_history(log, turns, keeps_tail):
    log.user(text("old"))
    log.reply(text("done"))
    recent = log.user(text("recent"))
    log.reply(text("done"))
    log.user({"type": "compaction", "tail_start_id": recent if keeps_tail else None})
    log.reply(text("summary"), summary=True)
    log.user(text("Continue"))
    log.reply(text("done"))
    *_, summary, after = turns()
    assert (summary.compaction, after.compaction, after.after_compaction) == (True, False, True)
    tail = [("u", "recent"), ("a", "done")] * keeps_tail
    assert outline(after)[1:] == [("a", "summary"), *tail, ("u", "Continue")]


def test_a_result_is_cleared_only_from_the_moment_the_client_cleared_it(log, turns):
    log.user(text("go"))
    log.reply(tool("a", output="A", time={"compacted": (START + 3) * 1000}))
    log.reply(text("done"))
    log.user(text("more"))
    log.reply(text("done"))
    _, before, after = turns()
    assert outline(before)[2] == ("u", "A")
    assert outline(after)[2] == ("u", "[Old tool result content cleared]")
    assert after.history[1] is before.history[1]


def test_a_failed_reply_is_not_sent_and_a_users_command_is_no_request(log, turns):
    log.user(text("go"))
    log.reply(text("half"), error={"name": "APIError"}, tokens={})
    log.reply(tool("a", output="A"), tokens={})
    log.reply(text("done"))
    (turn,) = turns()
    assert outline(turn) == [("u", "go"), ("a", "a"), ("u", "A")]


@pytest.fixture
def database(tmp_path):
    path = tmp_path / "my #1?.db"
    db = sqlite3.connect(path)
    db.executescript("""
        PRAGMA journal_mode = WAL;
        PRAGMA synchronous = OFF;
        CREATE TABLE session (id, time_created);
        CREATE TABLE message (id, session_id, time_created, data);
        CREATE TABLE part (id, message_id, session_id, data);
        INSERT INTO session VALUES ('ses_1', 1), ('ses_2', 2);
        INSERT INTO message VALUES ('bad', 'ses_2', 1, '{');
    """)
    for message in reversed(opencode_sample()[0]["messages"]):
        key, info = message["info"].pop("id"), message["info"]
        row = (key, info["time"]["created"], json.dumps(info))
        db.execute("INSERT INTO message VALUES (?, 'ses_1', ?, ?)", row)
        for number, part in enumerate(message["parts"]):
            row = (f"{key}-{number}", key, json.dumps(part))
            db.execute("INSERT INTO part VALUES (?, ?, 'ses_1', ?)", row)
    db.commit()
    yield path, db
    db.close()


@pytest.mark.parametrize("running", [False, True])
def test_the_database_gives_a_run_for_each_session_and_is_left_as_it_was(
    tmp_path, database, running
):
    path, db = database
    if not running:
        db.close()
    before = (sorted(tmp_path.iterdir()), path.read_bytes())
    good, bad = read(path)
    assert (sorted(tmp_path.iterdir()), path.read_bytes()) == before
    assert good.path == f"{path}#ses_1"
    assert list(good.turns) == list(read_text(tmp_path, json.dumps(opencode_sample()[0])).turns)
    assert bad.problems == ["message 1: broken JSON at column 2"]


def test_a_session_past_the_size_limit_is_named_and_skipped(database, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 100)
    large, _ = read(database[0])
    assert not large.turns
    assert large.problems == ["the session is larger than the limit of 100 bytes"]


def test_another_database_is_refused(database):
    path, db = database
    db.execute("DROP TABLE part")
    with pytest.raises(TranscriptError, match="not OpenCode's"):
        list(read(path))


def test_version_2_s_messages_give_the_same_kind_of_requests(tmp_path):
    run = read_text(tmp_path, json.dumps(opencode2_sample()[0]))
    first, second, summary, after = run.turns
    assert (run.problems, first.model, first.usage.prompt, first.usage.output) == ([], "m", 115, 27)
    assert outline(second)[:2] == [("u", "go", "image"), ("a", "thinking", "a", "b", "c")]
    both, failure, image, update, command = second.history[2]["content"]
    assert (both["content"], image["content"][0]["type"]) == ("A\nB", "image")
    assert failure["is_error"] and json.loads(failure["content"])["error"]["message"] == "No"
    assert update["text"].startswith("<system-update>") and command["text"].endswith("a.py")
    assert (summary.compaction, after.after_compaction) == (True, True)
    assert outline(after)[1:] == [("a", "summary"), ("u", "news")]


def test_after_an_upgrade_a_session_is_read_once_as_version_2_has_it(tmp_path, database):
    path, db = database
    db.executescript("""
        CREATE TABLE session_v2 (id, time_created, directory);
        CREATE TABLE session_message (id, session_id, seq, type, data);
        CREATE TABLE session_part (message_id, session_id, ordinal, data);
        INSERT INTO session_v2 VALUES ('ses_1', 1, '/shop');
    """)
    for number, message in enumerate(opencode2_sample()[0]["messages"]):
        key, kind = message.pop("id"), message.pop("type")
        for ordinal, part in enumerate(message.pop("content") if number == 1 else ()):
            row = (key, ordinal, json.dumps(part))
            db.execute("INSERT INTO session_part VALUES (?, 'ses_1', ?, ?)", row)
        row = (key, number, kind, json.dumps(message))
        db.execute("INSERT INTO session_message VALUES (?, 'ses_1', ?, ?, ?)", row)
    db.commit()
    copied, left = read(path)
    assert list(copied.turns) == list(read_text(tmp_path, json.dumps(opencode2_sample()[0])).turns)
    assert left.session == "ses_2"
    assert [folder for _, folder, _ in opencode_db.sessions_in(path)] == ["/shop", ""]
