import os
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from satchel.base.errors import SatchelError
from satchel.memory import FILE_NAME, Memory, edits, files
from satchel.memory.document import Document

TEXT = "# Notes\n\n## Facts\n\n* one\n\n```md\n## Pitfalls\n```\n\n## Pitfalls\n\n- two  \n- three"
DAY = 86_400


def bullets(count, text="fact"):
    return "".join(f"- {text} {number}\n" for number in range(count))


def later(monkeypatch, days):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + days * DAY)


@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("end", ["", "\n"])
def test_changes_leave_all_other_bytes_alone(memory, file, bom, newline, end):
    def saved(text):
        return (bom + text + end).replace("\n", newline).encode()

    file.write_bytes(saved(TEXT))
    file.chmod(0o664)
    memory.add("PITFALLS", "four")
    assert file.read_bytes() == saved(TEXT + "\n- four")
    memory.forget("FOUR")
    assert file.read_bytes() == saved(TEXT)
    memory.set("facts", "- new")
    assert file.read_bytes() == saved("# Notes\n\n## Facts\n\n- new\n\n" + TEXT.split("```\n\n")[1])
    assert file.stat().st_mode & 0o777 == 0o664
    assert sorted(path.name for path in file.parent.iterdir()) == [FILE_NAME, ".git"]


def test_an_entry_goes_before_subsections_and_a_new_section_at_the_end(memory, file):
    file.write_text("## A\n* one\n### Sub\n- two\n")
    memory.add("## a", "- three")
    memory.add("决定", "> four\nfive")
    assert (
        file.read_text() == "## A\n* one\n* three\n\n### Sub\n- two\n\n## 决定\n\n> four\n> five\n"
    )


PIECES = ["\n", "\r", "## x", "# ", "```", "~~~", "---", "<!--", "<<<<<<< a", ">", "- ", "  ", "é"]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), st.booleans())
def test_text_cannot_change_the_sections(text, replace):
    before = Document("## A\n\n- one\n\n## B\n\n- two\n")
    try:
        edit = (
            edits.replace(before, "A", text) if replace else edits.add(before, {}, "A", text, 9, 0)
        )
    except SatchelError:
        return
    after = Document(edit.text)
    assert [heading.title for heading in after.headings] == ["A", "B"]
    assert (after.entries[-1].text, after.conflicts) == ("- two", [])
    assert replace or len(after.entries) == 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"## A\n<<<<<<< HEAD\n- a\n=======\n- b\n>>>>>>> x\n", "merge conflict"),
        ("## é\n".encode("cp1252"), "not UTF-8"),
        (b"## A\n```\ncode\n", "opens on line 2"),
    ],
)
def test_a_file_that_cannot_be_edited_safely_is_left_as_it_is(memory, file, content, cause):
    file.write_bytes(content)
    with pytest.raises(SatchelError, match=cause):
        memory.add("A", "entry")
    assert file.read_bytes() == content


def test_forget_takes_one_entry_unless_asked_for_all(memory, file):
    file.write_text("## A\n- port\n- port 80\n- port 81\n- other\n")
    assert memory.forget("port").removed == ["- port"]
    with pytest.raises(SatchelError, match="2 entries"):
        memory.forget("port")
    memory.forget("port", every=True)
    assert file.read_text() == "## A\n- other\n"


@pytest.mark.parametrize("name", [FILE_NAME, ".agent-memory.archive.md"])
def test_nothing_is_written_or_searched_through_a_link_out(memory, root, file, tmp_path, name):
    outside = tmp_path / "outside.md"
    outside.write_text("- secret\n- secret\n")
    file.write_text("- a\n- a\n")
    (root / name).unlink(missing_ok=True)
    (root / name).symlink_to(outside)
    with pytest.raises(SatchelError, match="link out of the project"):
        memory.tidy()
    assert memory.search("secret") == []
    assert outside.read_text() == "- secret\n- secret\n"


def test_a_link_within_the_project_stays_a_link(memory, root, file):
    (root / "NOTES.md").write_text("## A\n")
    file.symlink_to("NOTES.md")
    memory.add("A", "one")
    assert file.is_symlink()
    assert (root / "NOTES.md").read_text() == "## A\n\n- one\n"


def test_without_a_home_to_write_in_nothing_is_lost(memory, root, file, tmp_path):
    (tmp_path / "blocked").write_text("")
    sandboxed = Memory(root, tmp_path / "blocked/home")
    assert "versioned later" in sandboxed.add("A", "one").notes[0]
    sandboxed.set("A", "- two")
    assert file.read_text() == "## A\n\n- two\n"
    assert [hit.archived for hit in memory.search("one")] == [True]
    assert len(memory.versions.log()) == 1


def test_tidy_archives_duplicates_and_stale_entries_but_no_rule(memory, file, monkeypatch):
    kept = "Prose.\n\n1. a step\n\n> stressed\n\n- Never push.\n"
    file.write_text(f"## A\n- old\n- Never push\n\n{kept}")
    memory.load()
    later(monkeypatch, 31)
    memory.add("A", "fresh")
    before = file.read_bytes()
    moved = [("- old", "untouched for 31 days"), ("- Never push", "duplicate")]
    assert memory.tidy(dry_run=True).archived == moved
    assert file.read_bytes() == before
    assert memory.search("old")[0].archived is False
    assert memory.tidy().archived == moved
    assert file.read_text() == f"## A\n\n{kept}- fresh\n"
    assert memory.search("old")[0].archived


def test_a_list_item_is_judged_with_the_line_that_introduces_it(memory, file, monkeypatch):
    file.write_text("## A\nNever edit these:\n- a.py\n\n**Slow:**\n- a.py\n")
    memory.load()
    assert memory.tidy().archived == []
    later(monkeypatch, 31)
    memory.tidy()
    assert file.read_text() == "## A\nNever edit these:\n- a.py\n\n**Slow:**\n"


def test_past_the_limit_only_what_satchel_wrote_is_tidied(memory, file, monkeypatch):
    by_hand = "## A\n" + bullets(197) + "- fact 0\n"
    file.write_text(by_hand)
    memory.add("A", "stale")
    later(monkeypatch, 40)
    assert memory.add("A", "new").archived == [("- stale", "untouched for 40 days")]
    assert file.read_text() == by_hand + "- new\n"


def test_a_full_file_gives_up_its_oldest_entry_that_is_no_rule(memory, file):
    file.write_text("## A\n" + bullets(496))
    for text in ("Never push.", "first", "second"):
        memory.add("A", text)
    assert memory.add("A", "third").archived == [("- first", "overflow")]
    assert file.read_text().endswith("- Never push.\n- second\n- third\n")


def test_a_file_overfilled_by_hand_takes_only_rules(memory, file):
    by_hand = "## A\n" + bullets(520)
    file.write_text(by_hand)
    assert "archived, not loaded" in memory.add("A", "a detail").notes[0]
    memory.add("A", "Never push.")
    assert file.read_text() == by_hand + "- Never push.\n"
    assert memory.search("detail")[0].archived


@pytest.mark.parametrize("moment", ["before the swap", "during the swap"])
def test_a_hand_edit_in_the_middle_of_a_write_survives(memory, file, monkeypatch, moment):
    file.write_text("## A\n- one\n")
    owner, name = (os, "fsync") if moment == "before the swap" else (files.Path, "replace")
    original = getattr(owner, name)

    def interrupted(*args):
        monkeypatch.setattr(owner, name, original)
        with file.open("a") as editor:
            editor.write("- by hand\n")
        return original(*args)

    monkeypatch.setattr(owner, name, interrupted)
    memory.add("A", "two")
    assert file.read_text() == "## A\n- one\n- by hand\n- two\n"


WRITER = """
import sys
from pathlib import Path
from satchel.memory import Memory
memory = Memory(Path(sys.argv[1]), Path(sys.argv[2]))
for number in range(15):
    memory.add("Facts", f"writer {sys.argv[3]} entry {number}")
"""


def test_twenty_writers_lose_nothing(root, home, file):
    file.write_text("```\n" + "\n" * 470 + "```\n")  # Nearly full, so most adds overflow.
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, root, home, str(n)]) for n in range(20)
    ]
    writers[0].wait()
    with file.open("a") as editor:
        editor.write("\n## Mine\n- by hand\n")
    assert [writer.wait() for writer in writers] == [0] * 20
    parts = [path.read_text().splitlines() for path in root.glob(".agent-memory*")]
    entries = [line for part in parts for line in part if line.startswith("- writer")]
    assert sorted(entries) == sorted(
        f"- writer {w} entry {n}" for w in range(20) for n in range(15)
    )
    assert max(map(len, parts)) <= 500 + 3  # The hand edit may have been the last change.
    assert "- by hand" in file.read_text()
    assert all(path.name == ".git" or path.suffix == ".md" for path in root.iterdir())


def test_a_search_gives_the_phrase_first_and_then_the_rarer_word(memory):
    for text in ["port one", "port two", "staging is slow", "the staging port", "we import it"]:
        memory.add("Facts", text)
    found = [hit.text for hit in memory.search("staging port")]
    assert found == ["- the staging port", "- staging is slow", "- port one", "- port two"]
