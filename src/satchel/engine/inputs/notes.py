"""The model's notes in the store: one that is on its way, and those that outlast a compaction."""

from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from satchel.context.notes import Note
from satchel.engine.checkpoints import NoteState
from satchel.store import NoteProgress, Store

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


def news(store: Store, state: NoteState, now: float) -> NoteNews:
    progress = store.note_progress(state.asked_in, state.asked) if state.asked else None
    if progress is None:
        return NoteNews()
    if not progress.is_over:
        return NoteNews(replace(progress, is_over=now - progress.began > NOTE_SECONDS))
    return NoteNews(progress, next(iter(stored(store, state.asked)), None))


def stored(store: Store, key: str) -> list[Note]:
    return _NOTES.validate_json(store.notes(key) or "[]")


def as_stored(notes: list[Note]) -> str:
    return _NOTES.dump_json(notes).decode()
