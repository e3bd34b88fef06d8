"""Makes the originals that stored edits point to again, from the log."""

from satchel.context import notes
from satchel.context.edits import Edits
from satchel.context.originals import Originals
from satchel.engine.inputs import user_messages
from satchel.engine.position import RequestState


def rendered(state: RequestState, edits: Edits, sources: dict[str, str]) -> dict[str, bytes]:
    """The files of these originals of the edits, by name."""
    originals = Originals(state.folder)
    others = user_messages.as_items(edits.restored)
    others += notes.as_items(edits.model_notes, sources.values())
    originals.bring_back(state.log.steps, others, sources)
    return originals.files
