"""Checks a cut before it is used, by reading the view that it makes."""

from collections.abc import Iterable, Iterator

from satchel.context.edits import Edits, view
from satchel.context.items import Step, exchanges
from satchel.context.pack import State, open_failures


def missing(steps: list[Step], edits: Edits, state: State, pins: Iterable[str]) -> Iterator[str]:
    """What the view must hold word for word and does not, each as a line that would mend it."""
    seen = "\n".join(
        item.text if item and text is None else text or "" for item, text, _ in view(steps, edits)
    )
    yield from (f"The user said: {rule}" for rule in state.rules if rule not in seen)
    yield from (f"The user pinned: {pin}" for pin in pins if pin not in seen)
    changed = {path: None for e in exchanges(steps) if e.changes_files for path in e.action.paths}
    yield from (f"Edited: {path}" for path in changed if path.rpartition("/")[2] not in seen)
    failure = next(open_failures(state.since_asked), None)
    if failure and failure.action.label[:100] not in seen:
        yield f"Still failing: {failure.action.label}"
