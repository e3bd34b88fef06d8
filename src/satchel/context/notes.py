"""The notes that the model writes before a cut, and how a view shows them.

Notes add up and are never rewritten. Each covers the steps since the one before.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from satchel.context.items import Item, Kind
from satchel.context.originals import Originals
from satchel.text.tokens import count

_ARCHIVED = "notes:"  # before the number of notes that an archive file holds, from the oldest on


@dataclass(frozen=True)
class Note:
    """The fields are part of the store's format."""

    step: int  # the last of this log that it covers; 0 if it is from before the client's compaction
    findings: str  # decisions, dead ends and what was learned, under their heads
    outlook: str = ""  # the state and the next steps, which a later note outdates


def texts(notes: list[Note], tokens: int, originals: Originals) -> list[tuple[Note, str]]:
    """The text to show for each note, oldest first, within so many tokens.

    Where they outgrow that room the oldest go to the archive, and one pointer stands for them.
    """
    shown = [(note, _text(note, is_newest=note is notes[-1])) for note in notes]
    sizes = [count(text) for _, text in shown]
    archived = 0
    if sum(sizes) > tokens:
        room = tokens - count(_pointer(notes, Originals(originals.folder)))
        while archived < len(notes) and sum(sizes[archived:]) > room:
            archived += 1
        shown[:archived] = [(notes[archived - 1], _pointer(notes[:archived], originals))]
    return [(note, text) for note, text in shown if text]


def as_items(notes: list[Note], sources: Iterable[str]) -> list[Item]:
    """What `Originals.bring_back` needs to write the files of notes among these sources again."""
    numbers = (key.removeprefix(_ARCHIVED) for key in sources if key.startswith(_ARCHIVED))
    return [_item(notes[: int(number)]) for number in numbers]


def _text(note: Note, *, is_newest: bool) -> str:
    words = f"{note.findings}\n{note.outlook}".strip() if is_newest else note.findings
    when = f"at step {note.step}" if note.step else "before this conversation was summarised"
    heading = f"[Satchel: a note that the model wrote {when}. Its own words, not checked fact.]"
    return f"{heading}\n{words}" if words else ""


def _pointer(notes: list[Note], originals: Originals) -> str:
    return f"[Satchel: the model's earlier notes are in {originals.pointer(_item(notes))}]"


def _item(notes: list[Note]) -> Item:
    text = "\n\n".join(_text(note, is_newest=True) for note in notes)
    return Item(Kind.SAID, (0, 0), text, key=f"{_ARCHIVED}{len(notes)}")
