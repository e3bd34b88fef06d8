"""Tells a run that went through Satchel, whose usage is not that of the client alone."""

from contextlib import closing, suppress
from itertools import pairwise

from satchel.base import paths
from satchel.context.items import Kind
from satchel.formats.transcripts import Run, Turn, reading_requests
from satchel.formats.wire import WIRES
from satchel.store import Database, StoreError

_LEAST_FALL = 2_000  # tokens
_CHARS_PER_TOKEN = 4
# A prompt that holds less than this share of its history has had some of it hidden.
_LEAST_SHARE_SENT = 0.7


def managed_names() -> set[str]:
    """The names of the conversations and subagents that have managed requests on this machine."""
    with suppress(StoreError), closing(Database(paths.home())) as store:
        return {name for id_ in store.managed_conversations() for name in id_.split("/") if name}
    return set()


def shows_a_cut(run: Run) -> bool:
    """The history only grew, yet the prompt fell by more than leaving out thinking explains."""
    first = next((turn for turn in run.turns if turn.usage.prompt), None)
    head = max(0, first.usage.prompt - _history_tokens(run, first)) if first else 0
    return any(
        before.usage.prompt - after.usage.prompt > _LEAST_FALL
        and before.model == after.model
        and after.history[: len(before.history)] == before.history
        and max(0, after.usage.prompt - head) < _LEAST_SHARE_SENT * _history_tokens(run, after)
        and _history_tokens(run, after) > _LEAST_FALL
        for before, after in pairwise(turn for turn in run.turns if turn.usage.prompt)
    )


@reading_requests()
def _history_tokens(run: Run, turn: Turn) -> int:
    """A low estimate, which leaves out thinking and media."""
    wire = WIRES[run.wire]
    parsed = wire.read(wire.recorded_request(turn.history))
    items = [item for item in parsed.items if item.kind is not Kind.THINKING] if parsed else []
    return sum(len(item.text) for item in items) // _CHARS_PER_TOKEN
