import re
import sys
from pathlib import Path

import pytest
from support.chat import Chat, numbered, settings_of, source

from satchel.base.cuts import Reason
from satchel.base.errors import SatchelError
from satchel.context import profiles
from satchel.store.cut_requests import ask_for_cut

FAILURE = "\n".join(f"  at frame_{n}" for n in range(30)) + "\nerror: attempt {} broke"


def compact(chat, conversation="", focus=""):
    return ask_for_cut(chat.engine.store, ["project"], conversation, focus, chat.now)


def test_compact_makes_the_next_request_a_cut_once():
    chat = Chat().user("Work.").work(12)
    before = chat.seen.tokens
    compact(chat)
    assert chat.work(2).cuts == [Reason.ASKED]
    assert chat.seen.tokens < 0.7 * before


def test_a_focus_keeps_what_it_names():
    chat = Chat().user("Work.").read("billing", 60).work(12)
    compact(chat, focus="the billing module")
    assert numbered(source("billing", 60)) in chat.work(1).seen.text
    assert "the billing module" in chat.pack


def test_several_active_conversations_are_listed_and_one_can_be_named():
    one, two = (Chat(label=name).user(f"Work, {name}.").work(3) for name in ("one-1", "two-2"))
    Chat(label="one-1/agent").user("Look.").work(1)
    with pytest.raises(SatchelError, match=r"(?s)2 conversations.*(one-1.*two-2|two-2.*one-1)"):
        compact(one)
    assert compact(one, "tw") == "two-2"
    assert (one.work().cuts, two.work().cuts) == ([], [Reason.ASKED])


def after_three_failures(profile):
    chat = Chat(settings=settings_of(profile=profile, recent_tokens=500), label=profile)
    chat.user(f"Work as {profile}.").work(6)
    outputs = [f"{source(f'try{n}', 60)}\n{FAILURE.format(n)}" for n in range(3)]
    for n, output in enumerate(outputs):
        chat.run(f"./try {n}", output, failed=True)
    compact(chat.work(2), profile)
    chat.send()
    return sum(output in chat.seen.text for output in outputs)


def test_debug_keeps_more_of_what_was_tried_and_auto_picks_it():
    assert [after_three_failures(name) for name in ("code", "debug", "auto")] == [1, 3, 3]


def test_auto_picks_docs_when_prose_is_being_edited():
    chat = Chat().user("Write.")
    chat.step(("Edit", {"file_path": "/GUIDE.MD", "old_string": "a", "new_string": "b"}, "ok"))
    log = chat.prepare().state.log
    assert profiles.for_cut("auto", log.steps) is profiles.named("docs")


def test_review_is_lossless():
    chat = Chat(settings=settings_of(profile="review")).user("Review.").work(12)
    compact(chat)
    assert numbered(source("mod1")) in chat.work().seen.text


def test_the_profile_in_the_docs_plugs_in(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/compaction.md").read_text()
    (tmp_path / "keep_sql.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    (tmp_path / "keep_sql-1.dist-info").mkdir()
    (tmp_path / "keep_sql-1.dist-info/METADATA").write_text("Name: keep-sql\nVersion: 1\n")
    (tmp_path / "keep_sql-1.dist-info/entry_points.txt").write_text(
        "[satchel.profiles]\nsql = keep_sql:KeepSql\n"
    )
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    schema, kept = numbered(source("schema", 60)), []
    for profile in ("code", "sql"):
        chat = Chat(settings=settings_of(profile=profile), label=profile).user(
            f"Work as {profile}."
        )
        compact(chat.step(("Read", {"file_path": "/db/schema.sql"}, schema)).work(20), profile)
        kept.append(schema in chat.work().seen.text)
    assert kept == [False, True]


def test_an_unknown_profile_is_named():
    with pytest.raises(SatchelError, match="'fast': choose from auto, code"):
        Chat(settings=settings_of(profile="fast"))


def test_every_changed_file_is_named_however_many():
    chat = Chat(settings=settings_of(window=17_000)).user("Rename.")
    for n in range(150):
        chat.step(
            (
                "Write",
                {"file_path": f"/src/part{n % 3}/file_{n}.py", "content": source(f"f{n}", 12)},
                "ok",
            )
        )
    assert len(chat.cuts) > 2
    assert [n for n in range(149) if f"file_{n}.py" not in chat.seen.text] == []
