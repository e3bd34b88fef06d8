import time

import pytest

from satchel.base.errors import SatchelError
from satchel.base.repository import branch
from satchel.memory import Pins, erase_task, known_tasks
from satchel.memory.disk import digest, write_state

DAY = 86_400


@pytest.fixture
def pins(root, home):
    return Pins(root, home)


def texts(pins, conversation=""):
    return [pin.text for pin in pins.texts(conversation)]


def test_scratch_belongs_to_one_task_and_ends_with_it(memory, root, monkeypatch):
    for task in ("a", "a/agent", "../b"):
        memory.add("Notes", f"of {task}", task=task)
    assert memory.tasks.scratch("a") == "## Notes\n\n- of a\n"
    memory.tasks.end("a")
    assert [bool(memory.tasks.scratch(task)) for task in ("a", "a/agent", "../b")] == [
        False,
        False,
        True,
    ]
    assert list(root.iterdir()) == [root / ".git"]
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 15 * DAY)
    memory.tasks.end("c")
    assert memory.tasks.scratch("../b") == ""


def leave_handover(memory, task, goal, time_):
    """As version 0.2 did, on the branch `main`."""
    name = f"{digest(task.partition('/')[0])}-{digest(task)}.{digest('main')}.handover.json"
    fields = {"goal": goal, "progress": "half", "next_step": "next", "time": time_}
    write_state(memory.tasks._folder / name, {"task": task, "branch": "main", **fields})


def test_old_handovers_are_the_newest_of_this_branch(memory, root):
    for task, day in (("old", 0), ("a", 10), ("b", 11), ("a", 12)):
        leave_handover(memory, task, f"goal {day}", day * DAY)
    memory.tasks.end("a")
    assert [found.goal for found in memory.tasks.handovers(15 * DAY)] == ["goal 12", "goal 11"]
    (root / ".git/HEAD").write_text("ref: refs/heads/other\n")
    assert memory.tasks.handovers(15 * DAY) == []


def test_a_worktree_has_its_own_branch_and_the_repositorys_pins(pins, worktree, home, tmp_path):
    assert branch(worktree) == "feature/x"
    pins.add("shared")
    assert texts(Pins(worktree, home)) == ["shared"]
    assert texts(Pins(tmp_path, home)) == []


def test_a_view_has_the_projects_pins_and_then_its_own(pins, root, home):
    assert texts(pins) == []
    writer = Pins(root, home)
    writer.add("mine", conversation="a")
    first = writer.add("  as\r\n## typed ")
    assert texts(pins, "a") == texts(pins, "a/agent") == ["  as\r\n## typed ", "mine"]
    assert texts(pins, "ab") == [first.text]
    writer.remove(first.id[:4])
    assert texts(pins, "a") == ["mine"]


def test_a_pinned_range_is_a_copy(pins, root):
    (root / "api.py").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\nthree\r\n")
    pin = pins.add_file("api.py:2-9")
    (root / "api.py").write_text("changed")
    assert (pin.source, texts(pins)) == ("api.py:2-3", ["two\nthree\n"])
    with pytest.raises(SatchelError, match="has lines 1-1"):
        pins.add_file("api.py:5-6")


def test_pins_are_bounded(pins):
    with pytest.raises(SatchelError, match="16,000"):
        pins.add("a" * 16_001)
    pins.add("a" * 16_000)
    pins.add("b" * 16_000, conversation="a")
    with pytest.raises(SatchelError, match="40,000"):
        pins.add("c" * 16_000)
    assert len(pins.all()) == 2


@pytest.mark.parametrize("content", ["{", "[]", '{"format": 2}', '{"format": 1, "pins": [1]}'])
def test_pins_that_cannot_be_read_are_never_overwritten(pins, home, content):
    pins.add("one")
    assert texts(pins) == ["one"]
    path = next(home.glob("pins/*"))
    path.write_text(content)
    assert texts(pins) == ["one"]
    with pytest.raises(SatchelError, match=path.name):
        pins.add("two")
    assert path.read_text() == content


def test_state_is_private_and_erasing_spares_the_projects_own(memory, pins, home):
    memory.add("Facts", "one")
    pins.add("project")
    for task in ("a", "a/agent", "ab"):
        memory.add("Notes", "note", task=task)
        leave_handover(memory, task, "goal", 1)
        pins.add(task, conversation=task)
    assert not any(path.stat().st_mode & 0o077 for path in home.rglob("*"))
    erase_task(home, "a")
    assert [found.task for found in memory.tasks.handovers(1)] == ["ab"]
    assert [pin.text for pin in pins.all()] == ["project", "ab"]
    assert memory.tasks.scratch("a/agent") == ""
    assert known_tasks(home) == {"ab"}
    assert memory.versions.log()[0].action == "add Facts: one"
