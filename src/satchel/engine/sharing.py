"""What differs where several replicas share a store.

Nothing that shapes a view rests on one replica's memory while the store answers. An ordinary
request takes two round trips. The first loads all that a decision needs, and claims the request.
The second, after the reply, commits the checkpoint and the receipt. New edits need one more, since
they are stored before they are sent.

The claim is what lets a request with no new edits go before it is stored. A replica that finds a
request claimed makes only those edits that the claimant must make too.
"""

from dataclasses import replace

from satchel.context.items import Kind
from satchel.engine import room
from satchel.engine.checkpoints import Decision
from satchel.engine.decide import ExternalInputs
from satchel.engine.position import Position, RequestState
from satchel.engine.reading.log import Log
from satchel.engine.request import Purpose, Request, TryAgainError
from satchel.store import Claim


def claim_on(request: Request, log: Log) -> Claim | None:
    """The claim to make. None for a request whose decision is stored at once anyway, or never."""
    is_work = request.purpose is Purpose.REPLY and not log.steps[-1].holds(Kind.ASIDE)
    may_wait = len(log.steps) > 1 and not log.parsed.asks_compaction
    return Claim(log.key, request.now) if is_work and may_wait else None


def limited(state: RequestState, external: ExternalInputs) -> ExternalInputs:
    """The inputs, less those that would set this replica against one that had the request first."""
    is_late = state.position is Position.NEXT and state.loaded.has_won is False
    if is_late and not state.attempt.remedies:
        return replace(external, focus=None, memory={}, may_choose_to_cut=False)
    is_cut_already = state.match.exact and state.match.checkpoint.cut
    return replace(external, focus=None) if is_cut_already else external


def may_go_unstored(state: RequestState, decision: Decision) -> bool:
    """Whether the decision may wait for the reply's commit: it is claimed, and has nothing new."""
    earlier = state.match.checkpoint
    follows_on = state.position is Position.NEXT and state.match.step == len(state.log.steps) - 2
    was_recorded = bool(earlier.page)  # the last reply was, so this one is likely to be
    has_new_edits = decision.checkpoint.layers != earlier.layers or bool(decision.files)
    is_special = bool(decision.checkpoint.cut or state.attempt.remedies)
    return all([state.loaded.has_won, follows_on, was_recorded, not has_new_edits, not is_special])


def check_without_store(state: RequestState, stored: Decision) -> None:
    """Raises `TryAgainError` unless the edits in this replica's memory will do for the request."""
    if state.observes:
        return
    fits = state.size_with(stored.edits) <= room.budget_for(state).limit
    if state.attempt.remedies or not fits:
        raise TryAgainError(state.request, "needs a cut")
    known = state.match.step
    unknown = state.log.steps[0 if known is None else known + 2 :]
    if state.model.binds_thinking and any(step.holds(Kind.THINKING) for step in unknown):
        raise TryAgainError(state.request, "rests on edits that another replica made")
