"""The model's notes as they are stored, and what has become of one that is on its way."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from pydantic import TypeAdapter

from satchel.context.notes import Note
from satchel.engine.checkpoints import NoteState
from satchel.store import ConversationState, NoteProgress, Store

NOTE_SECONDS = 130  # a note that has taken longer is overdue: a door has given up by then
_NOTES = TypeAdapter(list[Note])


@dataclass(frozen=True)
class NoteNews:
    """What has become of the note that a checkpoint names."""

    progress: NoteProgress | None = None  # None if it was never sent
    arrived: Note | None = None

    @property
    def is_under_way(self) -> bool:
        return self.progress is not None and not self.progress.is_over

    @property
    def fee_paid(self) -> float:
        return self.progress.fee if self.progress and self.progress.is_over else 0


def news_of(
    notes: NoteState, stored: Callable[[str], ConversationState], store: Store | None, now: float
) -> NoteNews:
    """The news of a chain's last note. `stored` gives a conversation's state."""
    progress = stored(notes.asked_in).note_progress.get(notes.asked)
    if progress is None or store is None:
        return NoteNews()
    if not progress.is_over:
        return NoteNews(replace(progress, is_over=now - progress.began > NOTE_SECONDS))
    answer = _NOTES.validate_json(store.note(notes.asked) or "[]")
    return NoteNews(progress, answer[0] if answer else None)


def as_answer(note: Note | None) -> str:
    """The text that `Store.end_note` keeps."""
    return _NOTES.dump_json([note] if note else []).decode()


def as_json(notes: list[Note]) -> list[Any]:
    return list(_NOTES.dump_python(notes, mode="json"))


def from_json(notes: list[Any]) -> list[Note]:
    return _NOTES.validate_python(notes)
