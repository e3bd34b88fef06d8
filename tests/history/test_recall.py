import os
import time

import pytest
from support.chat import WIRE_NAMES, Chat, settings_of, source

from satchel import history
from satchel.base import history_file, notices

DECISION = ("Webhooks or Kafka?", "We use webhooks, because Kafka needs a cluster.")


def test_a_decision_is_found_with_its_date_conversation_and_speaker(user):
    path = user.claude("first", DECISION)
    user.claude("second", ("Why is the build slow?", "We did not cache it."))
    best, *_ = user.hits("Why did we decide on webhooks and not a Kafka cluster?")
    assert best.pop("time")[:10] == time.strftime("%Y-%m-%d", time.localtime(_first_time(path)))
    assert best == {
        "path": str(path),
        "line": 0,
        "text": DECISION[1],
        "passage": DECISION[1],
        "client": "claude-code",
        "conversation": "first",
        "branch": "main",
        "speaker": "assistant",
        "call": "",
        "place": "first:1.0",
    }


def _first_time(path):
    return (path.stat().st_mtime // 3_600) * 3_600 - 86_400


def test_every_client_and_worktree_is_searched_and_no_other_repository(user, tmp_path):
    worktree, other = tmp_path / "feature", user.repository(tmp_path / "other")
    user.git(user.project, "worktree", "add", "-q", str(worktree))
    user.claude("c1", ("quartz one", "ok"))
    user.codex("x1", "quartz two", "ok", cwd=worktree)
    user.opencode("ses_1", "quartz three", "ok")
    user.claude("foreign", ("quartz four", "ok"), cwd=other)
    user.claude("gone", ("quartz five", "ok"), cwd=user.project / "a-deleted-clone")
    for folder in (user.project, worktree):
        found = {hit["conversation"] for hit in user.hits("quartz", cwd=folder)}
        assert found == {"c1", "x1", "ses_1"}
    assert b"four" not in user.stored()
    assert len(user.hits("quartz", "--all")) == 5
    for asked in (["recall", "--read", "foreign:0"], ["handover", "foreign"]):
        refused = user.satchel(*asked)
        assert (refused.returncode, refused.stdout) == (2, "")


@pytest.mark.parametrize(
    ("query", "line"),
    [
        ("我们为什么选择了消息队列？", "因为延迟低，所以选择消息队列"),
        ("ERR-4417", "error ERR-4417 in the ledger"),
        ("expandGraph", "renamed expandGraphCandidates"),
        ('migrating "NEAR" (x* OR', "the migration ran"),
    ],
)
def test_a_query_is_only_ever_words(user, query, line):
    others = [(f"err {n} of 4417 我们", "ok") for n in range(5)]
    user.claude("one", *others, ("go", line))
    assert user.hits(query)[0]["text"] == line


def test_a_search_is_narrowed_by_conversation_and_by_age(user):
    user.claude("old-one", ("amber then", "ok"), days_ago=20)
    user.claude("new-one", ("amber now", "ok"))
    assert [hit["text"] for hit in user.hits("amber")] == ["amber now", "amber then"]
    assert [hit["text"] for hit in user.hits("amber", "--since", "7d")] == ["amber now"]
    assert [hit["text"] for hit in user.hits("amber", "--conversation", "old")] == ["amber then"]


def test_reading_from_a_hit_gives_all_that_follows_a_page_at_a_time(user):
    output = source("report", 600)
    user.claude("one", ("go", ("Bash", {"command": "./report"}, output, False), "All is well."))
    pages = [user.satchel("recall", "--read", "one:1").stdout]
    while "it goes on at" in pages[-1]:
        place = pages[-1].rstrip("]\n").split()[-1]
        pages.append(user.satchel("recall", "--read", place).stdout)
    assert 2 < len(pages) < 6
    assert all(line in "".join(pages) for line in [*output.split("\n"), "All is well."])


def test_the_index_follows_a_transcript_that_grows_is_rewound_and_goes(user):
    user.claude("one", ("alder", "ok"))
    assert user.hits("alder")
    path = user.claude("one", ("alder", "ok"), ("birch", "ok"))
    with path.open("a") as file:
        file.write('{"type": "user", "half of a li')
    assert len(user.hits("alder birch")) == 2
    user.claude("one", ("alder", "ok"), ("cedar", "ok"))
    assert {hit["text"] for hit in user.hits("alder birch cedar")} == {"alder", "cedar"}
    path.unlink()
    assert user.hits("alder") == []


def test_a_broken_transcript_or_index_costs_only_itself(user):
    folder = user.claude("one", DECISION).parent
    place = f'{{"type": "user", "sessionId": "s", "cwd": "{user.project}", "uuid": "u", "message":'
    (folder / "bytes.jsonl").write_bytes(os.urandom(5_000))
    (folder / "deep.jsonl").write_text(place + "[" * 100_000)
    (folder / "odd.jsonl").write_text(place + '{"content": [{"type": "image", "source": 3}]}}')
    os.mkfifo(folder / "pipe.jsonl")
    assert user.hits("Kafka")
    history_file.path(user.home).write_bytes(b"not a database" * 100)
    assert user.hits("Kafka")


def test_the_agents_own_searches_are_not_indexed(user):
    looked = ("Bash", {"command": "satchel recall redis"}, "§ user\nredis is too slow", False)
    user.claude("one", ("go", looked, "ok"))
    assert user.hits("redis") == []


def test_memory_is_searched_with_the_conversations(user):
    user.satchel("memory", "add", "Decisions", "Sessions live in SQLite, as Redis needs a server.")
    user.claude("one", ("Is Redis up?", "ok"))
    best, other = user.hits("why does Redis need a server")
    assert (best["speaker"], other["speaker"]) == ("memory", "user")
    assert best["text"] == (user.project / best["path"]).read_text().split("\n")[best["line"] - 1]


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_a_conversation_with_no_transcript_is_read_from_the_store(user, wire):
    chat = Chat(wire, settings=settings_of(window=20_000, recent_tokens=2_000), label="own")
    chat.now = time.time() - 1_000
    chat.user("Webhooks or Kafka?").run("./report", f"{source('filler', 30)}\nport 5433")
    chat.work_until_cuts(1).answer(DECISION[1])
    assert [hit["speaker"] for hit in user.hits("--all", "Kafka cluster")] == ["assistant", "user"]
    (hit,) = user.hits("--all", "5433")
    assert (user.home / hit["path"]).read_text().split("\n")[hit["line"] - 1] == "port 5433"


def test_where_the_index_cannot_be_written_what_is_new_is_still_found(user, monkeypatch):
    monkeypatch.setenv("HOME", str(user.folder))
    notices.HISTORY.take(user.home)
    user.claude("one", ("alder", "ok"))
    history.refresh(user.project)
    before = user.stored()
    user.claude("one", ("alder", "ok"), ("birch", "ok"))
    user.codex("two", "cedar", "ok")
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    found = history.recall(user.project, "alder birch cedar", 10)
    assert sorted(hit.text for hit in found) == ["alder", "birch", "cedar"]
    assert "birch" in history.hand_over(user.project, "one", "")
    assert user.stored() == before


def test_the_passages_of_one_reply_are_one_hit_in_their_own_order(user):
    filler = "Nothing of note here. " * 40
    user.claude("one", ("go", f"Kafka was slow.\n\n{filler}\n\nKafka and Pulsar need a cluster."))
    [hit] = user.hits("kafka pulsar")
    first, _, last = hit["passage"].partition("\n[…]\n")
    assert first.startswith("Kafka was slow.") and last.endswith("need a cluster.")
