import json

import pytest

from satchel.base.errors import SatchelError
from satchel.cli import pin
from satchel.memory import FILE_NAME, Pins
from satchel.store.interface import Conversation
from satchel.store.sqlite import Database


def test_init_touches_the_clients_files_only_when_told_to(satchel, project):
    (project / "AGENTS.md").write_bytes(b"# Mine\r\n")
    assert "--yes" in satchel("memory", "init").stdout
    assert sorted(path.name for path in project.iterdir()) == [FILE_NAME, ".git", "AGENTS.md"]
    assert (project / "AGENTS.md").read_bytes() == b"# Mine\r\n"
    satchel("memory", "init", "--yes")
    assert (project / "AGENTS.md").read_bytes().startswith(b"# Mine\r\n\r\nRead .agent-memory.md")
    assert f"@{FILE_NAME} " in (project / "CLAUDE.md").read_text()
    assert satchel("memory", "init", "--yes").stdout == f"{FILE_NAME} is there already.\n"


def test_changes_can_be_found_explained_and_undone(satchel):
    satchel("memory", "add", "Decisions", "- 缓存使用 SQLite, which hurts nobody")
    satchel("memory", "set", "decisions", "-", stdin=b"- Redis\n- Redis\n- Kafka\n")
    assert "Archived (duplicate): - Redis" in satchel("memory", "tidy").stdout
    assert satchel("memory", "forget", "kafka").stdout == "Forgot: - Kafka\n"
    assert len(json.loads(satchel("memory", "log", "--json").stdout)) == 4
    assert "\n-- Kafka\n" in satchel("memory", "diff").stdout
    satchel("memory", "revert", "1")
    found = satchel("memory", "search", "缓存").stdout
    assert found == f"{FILE_NAME}:3: [Decisions] - 缓存使用 SQLite, which hurts nobody\n"


def test_show_adds_this_tasks_scratch_and_points_to_the_handovers(satchel, project):
    satchel("memory", "add", "Notes", "try port 81", "--scratch", CODEX_THREAD_ID="t1")
    shown = satchel("memory", "show", CODEX_THREAD_ID="t1")
    assert "- try port 81" in shown.stdout
    assert "satchel handover --list" in shown.stderr
    assert list(project.iterdir()) == [project / ".git"]


def test_pin_here_is_for_the_conversation_that_runs_it(satchel):
    assert "  conversation talk  x" in satchel("pin", "--here", "x", CODEX_THREAD_ID="talk").stdout
    assert "inside a client" in satchel("pin", "--here", "x").stderr


def test_pin_does_what_was_meant(satchel, project, home):
    (project / "api.py").write_text("one\ntwo\nthree\n")
    satchel("pin", "remove", "no", "tests")
    satchel("pin", "api.py:2-3")
    pins = Pins(project, home).all()
    assert [found.text for found in pins] == ["remove no tests", "two\nthree\n"]
    satchel("pin", "remove", pins[0].id)
    assert satchel("pin", "list").stdout == f"{pins[1].id}  project  api.py:2-3  two three\n"


def test_a_conversation_is_named_by_its_start(home, monkeypatch):
    known = [Conversation(id_, "project", 1, 0) for id_ in ("abc1", "abc1/agent", "abd2")]
    monkeypatch.setattr(Database, "stored_conversations", lambda db: known)
    assert pin._resolved("abc", home) == "abc1"
    assert pin._resolved("f" * 36, home) == "f" * 36
    with pytest.raises(SatchelError, match="2 conversations"):
        pin._resolved("ab", home)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["memory", "add", "Facts", " "], "empty"),
        (["memory", "add", "Facts", "x", "--scratch"], "--task"),
        (["memory", "add", "Facts", "x", "--module", ".."], "outside the project"),
        (["memory", "revert", "7"], "no versions"),
        (["pin", "src/typo.py:1-9"], "no file src/typo.py"),
        (["pin", "x", "--conversation", "zz"], "no conversations"),
    ],
)
def test_a_mistake_gets_one_line(satchel, project, args, cause):
    done = satchel(*args)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert cause in done.stderr
    assert list(project.iterdir()) == [project / ".git"]
