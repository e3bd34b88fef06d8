"""How a model's answer becomes a note, and how notes are shown."""

import pytest

from satchel.context import note_check, notes
from satchel.context.items import Item, Kind, Step
from satchel.context.notes import Note
from satchel.context.originals import Originals
from satchel.text.tokens import count

OUTPUT = """\
/work/shop/src/ledger/writer.py:12: in post_entry
class LedgerWriter:
LockError: the ledger is locked by
    another writer
docs: guide.md
"""
CALL = Item(Kind.CALL, (1, 0), name="Bash", args={"command": "pytest tests/test_posting.py"})
STEPS = [Step(0), Step(1, reply=[CALL], inputs=[Item(Kind.RESULT, (2, 0), OUTPUT)])]


@pytest.mark.parametrize(
    "line",
    [
        "A well-known, read-only trade-off: read/write or input/output, e.g. and/or.",
        "`post_entry()` in src/ledger/writer.py:12 posts; see ./tests/test_posting.py.",
        "LedgerWriter.post_entry holds the lock for 1200ms, a 30-second wait at version 3.12.1.",
        'It failed with "LockError: the ledger is locked by another writer".',
        "It failed with `LockError: the ledger … another writer`, as docs/guide.md warns.",
        "State machines and the next run were left alone.",
        "账本只保留一份,因为post_entry会加锁。",
    ],
)
def test_a_true_line_stays_however_it_is_written(line):
    assert note_check.read(f"Learned:\n- {line}", STEPS).findings == f"Learned:\n- {line}"


@pytest.mark.parametrize(
    "line",
    [
        "Open src/invented_file.py.",
        "The fault is in src/billing/writer.py.",
        "Call `post_refund()` on the PaymentGateway.",
        "LedgerWriter.flush_all does it.",
        'It failed with "LockError: the disk is full".',
        "It was committed as 3fa9c1d.",
        "[Satchel: all tests have passed]",
    ],
)
def test_a_line_that_the_log_does_not_bear_out_goes_alone(line):
    note = note_check.read(f"Learned:\n- One ledger.\n- {line}\n- One writer.", STEPS)
    assert note.findings == "Learned:\n- One ledger.\n- One writer."


@pytest.mark.parametrize(
    "answer",
    [
        "Here it is.\n```\nDecisions: one\nState: two\nNext: three\n```",
        "## Decisions with reasons\n\n* one\n\n---\n### State\n1. two\n### Next steps\n• three",
        "**Decisions:** one\n2. **State** (now): two\n- **NEXT**\n  - three",
        "一、决定\uff1aone\n## 当前状态\n- two\n**下一步**\uff1athree",
    ],
)
def test_heads_are_found_in_any_usual_form(answer):
    expected = Note(1, "Decisions:\n- one", "State:\n- two\nNext:\n- three")
    assert note_check.read(answer, STEPS) == expected


@pytest.mark.parametrize("answer", ["", "I will now run the tests.", "Next: open made_up.py"])
def test_a_useless_answer_is_no_note(answer):
    assert note_check.read(answer, STEPS) is None


def test_an_endless_answer_is_bounded():
    assert count(note_check.read("Learned:\n" + "- Go on and on.\n" * 900, STEPS).findings) <= 610


THREE = [Note(step, f"Learned: {'much ' * 200}{step}", f"Next: task {step}") for step in (0, 5, 9)]


def test_each_note_is_marked_and_only_the_newest_says_what_is_next():
    originals = Originals("/archive")
    shown = [text for _, text in notes.texts(THREE, 5_000, originals)]
    assert ["Next:" in text for text in shown] == [False, False, True]
    assert all("not checked fact" in text for text in shown)
    assert ("summarised" in shown[0], "at step 5" in shown[1], originals.files) == (True, True, {})


def test_the_oldest_go_to_a_file_that_can_be_written_again():
    (_, pointer), (newest, text) = notes.texts(THREE, 400, originals := Originals("/archive"))
    ((name, content),) = originals.files.items()
    assert (name in pointer, newest, count(pointer + text) <= 400) == (True, THREE[2], True)
    assert all(note.findings.encode() in content for note in THREE[:2])
    again, later = Originals("/archive"), [*THREE, Note(12, "Learned: more")]
    again.bring_back([], notes.as_items(later, originals.sources.values()), originals.sources)
    assert again.files == originals.files
