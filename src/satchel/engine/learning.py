"""Finds the user's pauses for `account/habits.py`: in receipts, and at first in transcripts.

Only their kinds and lengths are stored. They come with every load, so a request looks nothing up.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from satchel.account import LONG, Habit, pause_kind, with_pauses
from satchel.base.models import HOUR, Model
from satchel.engine.position import RequestState
from satchel.formats import transcripts
from satchel.formats.transcript_places import own_transcripts
from satchel.store import Changes, LearnedPauses, Store, StoreError, last_used

FROM_RECEIPTS = "receipts"
FROM_TRANSCRIPTS = "transcripts"
_NEWEST_TRANSCRIPTS = 100
_LARGEST_TRANSCRIPT = 20_000_000  # bytes; the proxy's own process reads it


def habit_of(state: RequestState, model: Model, *have_answered: bool) -> Habit:
    """This user's pauses in such runs of this client: after an answer, a tool's call, or both."""
    stored = state.loaded.pauses
    sources = [stored[name].lengths for name in (FROM_TRANSCRIPTS, FROM_RECEIPTS) if name in stored]
    kinds = [state.pause_kind(has_answered=answered) for answered in have_answered]
    known = ([each for source in sources for each in source.get(kind, ())] for kind in kinds)
    return Habit.of(model, *known)


def learn_from_receipts(store: Store, state: RequestState) -> None:
    """Counts anew after one reply an hour, on a login where the count is of use."""
    now = state.request.now
    counted = state.loaded.pauses.get(FROM_RECEIPTS, LearnedPauses())
    if state.request.allows_own_calls and abs(now - counted.time) > HOUR:
        with suppress(StoreError):
            lengths = with_pauses({}, store.pauses(longer_than=LONG, before=now - HOUR))
            store.commit(Changes(pauses={FROM_RECEIPTS: LearnedPauses(now, lengths)}))
