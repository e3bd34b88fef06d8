"""Takes the model's notes into a request's edits, as they arrive or outlast a compaction.

A cut shows them. After a compaction they go into the first new result, and wait for no cut.
"""

from dataclasses import replace

from satchel.context import notes as shown_notes
from satchel.context.budget import Budget
from satchel.context.edits import Edits
from satchel.context.items import Kind
from satchel.context.notes import Note
from satchel.context.originals import Originals
from satchel.engine.checkpoints import NoteState
from satchel.engine.position import RequestState

_SHARE = 0.15  # of the room, for the notes that follow a compaction


def taken_in(
    state: RequestState, sent: Edits, budget: Budget, originals: Originals
) -> tuple[Edits, NoteState]:
    """The edits to lay over those `sent`, and where the chain then stands with its notes."""
    standing = state.match.checkpoint.notes
    notes = list(sent.model_notes)
    if state.rules.starts_afresh:
        standing = NoteState()
    elif state.note.is_over:
        standing = replace(standing, asked="", asked_in="", settled_at=state.note.step)
        notes += filter(None, [state.note.arrived])
    earlier = state.kept.notes if state.restores_words else []
    held = {(note.findings, note.outlook) for note in notes}
    lost = [replace(note, step=0) for note in earlier if (note.findings, note.outlook) not in held]
    if lost:
        notes += lost
        standing = replace(standing, await_a_result=True)
    edits = Edits(model_notes=notes if notes != sent.model_notes else [])
    may_show = standing.await_a_result and state.rules.shortens_results
    shown = _in_a_new_result(state, sent, notes, budget, originals) if may_show else Edits()
    if shown:
        return edits | shown, replace(standing, await_a_result=False)
    return edits, standing


def _in_a_new_result(
    state: RequestState, sent: Edits, notes: list[Note], budget: Budget, originals: Originals
) -> Edits:
    """The edit that shows the notes. Empty if no result of the newest step can take more text."""
    tokens = int(budget.room * _SHARE)
    for item in state.log.steps[-1].inputs:
        takes_text = not (item.fixed or item.attachments)
        if item.kind is Kind.RESULT and takes_text:
            texts = (text for _, text in shown_notes.texts(notes, tokens, originals))
            joined = "\n\n".join([sent.texts.get(item.key, item.text), *texts])
            return Edits(texts={item.key: joined}, originals=dict(originals.sources))
    return Edits()
