import os
import time

import pytest

from satchel.memory import FILE_NAME, files
from satchel.memory.disk import locked
from satchel.memory.loading import Loaded


def test_a_project_without_memory_loads_nothing_and_gains_nothing(memory, root, home):
    assert memory.load(["src/a.py", "\0", "/"]) == Loaded()
    assert (memory.tasks.scratch("t"), memory.tasks.handovers(0), memory.versions.log()) == (
        "",
        [],
        [],
    )
    memory.tasks.end("t")
    assert not home.exists()
    assert list(root.iterdir()) == [root / ".git"]


def test_the_template_is_no_memory(memory):
    memory.init()
    assert memory.load() == Loaded()


def test_windows_line_endings_and_mark_are_dropped(memory, file):
    file.write_bytes(b"\xef\xbb\xbf## A\r\n- one\r\n")
    assert memory.load() == Loaded({FILE_NAME: "## A\n- one\n"})


def test_modules_load_for_the_paths_under_them(memory, root, tmp_path):
    for module in ("", "src", "src/api", "docs"):
        (root / module).mkdir(exist_ok=True)
        memory.add("Facts", f"about {module}", module)
    (tmp_path / FILE_NAME).write_text("- outside\n")
    expected = [FILE_NAME, f"src/{FILE_NAME}", f"src/api/{FILE_NAME}"]
    for path in ("src/api/new/a.py", str(root / "src/api"), "docs/../src/api/a.py"):
        assert list(memory.load([path]).files) == expected
    assert list(memory.load(["../a.py", str(tmp_path / "a.py"), "srcs/a"]).files) == [FILE_NAME]


def test_an_unchanged_file_is_not_read_again(memory, file, monkeypatch):
    file.write_text("- one\n")
    now = time.time_ns()
    monkeypatch.setattr(time, "time_ns", lambda: now + 10**9)
    first = memory.load()
    monkeypatch.setattr(files, "read_bytes", None)
    assert memory.load() == first


def test_a_hand_edit_is_loaded_and_versioned(memory, file):
    for text in ("- one\n", "- two\n"):
        file.write_text(text)
        assert memory.load().files == {FILE_NAME: text}
    file.unlink()
    assert memory.load() == Loaded()
    assert [version.action for version in memory.versions.log()] == [
        "hand edit",
        "hand edit",
        "first seen",
    ]
    assert "-- one\n+- two\n" in memory.versions.diff(2)
    memory.versions.revert()
    assert file.read_text() == "- two\n"
    memory.versions.revert(1)
    assert file.read_text() == "- one\n"


def test_loading_waits_for_no_writer_and_needs_no_versions(memory, root, file, home):
    memory.add("A", "one")
    with locked(root):
        assert "- one" in memory.load().files[FILE_NAME]
    next(home.rglob("versions.db")).write_text("damaged" * 100)
    file.write_text("- two\n")
    assert memory.load() == Loaded({FILE_NAME: "- two\n"})


@pytest.mark.parametrize("end", [">>>>>>> theirs\n", ""])
def test_a_conflict_is_reported_and_left_out(memory, file, end):
    file.write_text(f"## A\n- one\n<<<<<<< ours\n- Never a.\n=======\n- Always a.\n{end}")
    loaded = memory.load()
    assert loaded.files == {FILE_NAME: "## A\n- one\n"}
    assert "merge conflict" in loaded.problems[0]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda file: file.symlink_to("../outside.md"), "link out of the project"),
        (lambda file: file.symlink_to(".git/HEAD"), "other than Markdown"),
        (lambda file: file.write_bytes(b"- caf\xe9\n"), ":1 is not UTF-8"),
        (lambda file: file.mkdir(), "not a regular file"),
        (os.mkfifo, "not a regular file"),
    ],
)
def test_a_bad_file_is_a_problem_not_an_error(memory, file, tmp_path, make, cause):
    (tmp_path / "outside.md").write_text("- secret\n")
    make(file)
    loaded = memory.load()
    assert loaded.files == {}
    assert cause in loaded.problems[0]


@pytest.mark.parametrize("fact", ["fact", "long " * 200])
def test_an_oversized_file_loads_its_rules_and_says_what_is_missing(memory, file, fact):
    facts = "".join(f"- {fact} {number}\n" for number in range(200))
    file.write_text(f"## Facts\n{facts}- Never push.\n\n> Port 80.\n\n{facts}- newest\n")
    loaded = memory.load()
    lines = loaded.files[FILE_NAME].splitlines()
    assert {"## Facts", "- Never push.", "> Port 80.", "- newest"} <= set(lines)
    assert len(lines) <= 200
    assert len(loaded.files[FILE_NAME]) < 41_000
    assert lines[-1] == f"[Some entries are left out under Facts. Read {FILE_NAME} for them.]"
    assert "over its limit" in loaded.problems[0]


@pytest.mark.parametrize(
    "deep", ["- " * 30 + "a\n", "".join(f"{'  ' * depth}- a\n" for depth in range(30))]
)
def test_a_rule_after_a_deeply_nested_list_is_an_entry_of_its_own(memory, file, deep):
    facts = "".join(f"- Fact {number}.\n" for number in range(300))
    file.write_text(f"{deep}{facts}- Never use floats.\n{facts}")
    assert "- Never use floats." in memory.load().files[FILE_NAME]


def test_a_flood_of_short_lines_is_reported_and_not_parsed(memory, file):
    file.write_text("- a\n" * 30_000)
    assert memory.load() == Loaded({}, [f"{FILE_NAME} is over 25,000 lines, so it is not used"])
