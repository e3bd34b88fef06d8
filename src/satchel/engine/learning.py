"""Finds the user's pauses for `account/habits.py`: in receipts, and at first in transcripts.

Only their kinds and lengths are stored. They come with every load, so a request looks nothing up.
"""

import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from satchel.account import LONG, Habit, pause_kind, with_pauses
from satchel.base.errors import SatchelError
from satchel.base.models import HOUR, Model
from satchel.base.settings import Settings
from satchel.engine.position import RequestState
from satchel.formats.clients import client_named
from satchel.formats.transcript_places import own_transcripts
from satchel.store import Changes, LearnedPauses, Store, StoreError, Wanted, last_used

if TYPE_CHECKING:
    from satchel.formats.transcripts import Run

FROM_RECEIPTS = "receipts"
FROM_TRANSCRIPTS = "transcripts"
_NEWEST_TRANSCRIPTS = 200
_MOST_BYTES = 50_000_000  # of them all, since the proxy's own process reads them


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


def learn_from_transcripts(store: Store, settings: Settings) -> None:
    """Counts once, in the newest ones, after receipts have been counted. It takes some seconds."""
    if store.is_shared or not (store.is_open and settings.store.has_history):
        return
    with suppress(StoreError):
        if store.load(Wanted()).pauses.keys() == {FROM_RECEIPTS}:
            now = time.time()
            lengths = with_pauses({}, _in_own_transcripts(before=now - HOUR))
            store.commit(Changes(pauses={FROM_TRANSCRIPTS: LearnedPauses(now, lengths)}))


def _in_own_transcripts(before: float) -> list[tuple[str, float | None]]:
    from satchel.formats import transcripts

    found: list[tuple[str, float | None]] = []
    room = _MOST_BYTES
    newest = sorted(map(Path, own_transcripts()), key=last_used, reverse=True)
    for file in newest[:_NEWEST_TRANSCRIPTS]:
        with suppress(SatchelError, OSError), transcripts.reading_requests():
            size = file.stat().st_size
            if size <= room:
                room -= size
                found[:0] = (p for run in transcripts.read(file) for p in pauses_in(run, before))
    return found


def pauses_in(run: "Run", before: float) -> list[tuple[str, float | None]]:
    """As `Store.pauses`, for those of a recorded run that began before that time."""
    client = client_named(run.client)
    is_unattended = bool(run.parent) or client.runs_once(run.origin)
    times = [turn.time for turn in run.turns]
    lengths = [*(later - earlier for earlier, later in pairwise(times)), None]
    pauses = []
    for at, (began, seconds) in enumerate(zip(times, lengths, strict=False)):
        if 0 < began < before and (seconds is None or seconds > LONG):
            has_answered = not run.first_call(at)
            kind = pause_kind(client.name, is_unattended=is_unattended, has_answered=has_answered)
            pauses.append((kind, seconds))
    return pauses
