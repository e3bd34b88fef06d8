"""An engine that is one of several on a shared store.

Nothing that shapes a view rests on one replica's memory while the store answers. An ordinary
request takes two round trips. The first reads all that a decision needs, and claims the request.
The second, after the reply, writes the checkpoint and the receipt. New edits need one more, since
they are stored before they are sent.

The claim is what lets a request with no new edits go before it is stored. A replica that finds a
request claimed makes only those edits that the claimant must make too.
"""

from contextlib import suppress
from dataclasses import replace

from satchel.base.conversation import ConversationId
from satchel.context.items import Kind
from satchel.engine import room
from satchel.engine.checkpoints import Checkpoint, Checkpoints
from satchel.engine.decide import Decision, ExternalInputs
from satchel.engine.engine import FIRST_ATTEMPT, Engine
from satchel.engine.own_calls import OwnCall
from satchel.engine.position import KeptWarm, Position, RequestState
from satchel.engine.prepared import Prepared
from satchel.engine.reading.log import Log
from satchel.engine.rendering import rendered
from satchel.engine.request import Attempt, Purpose, Request, TryAgainError
from satchel.formats.wire import ReplyState
from satchel.store import Claim, SharedStore, StoreError
from satchel.store.shared import SharedArchive


class Replica(Engine):
    store: SharedStore
    archive: SharedArchive
    _is_alone = False

    def prepare(self, request: Request, attempt: Attempt = FIRST_ATTEMPT) -> Prepared:
        """Raises `TryAgainError` if the store is away, and the request cannot go without it."""
        # What a decision rests on is written when it is committed. The rest can be done again.
        with suppress(StoreError), self.store.batch():
            prepared = super().prepare(request, attempt)
        return prepared

    def record(self, prepared: Prepared, reply: ReplyState) -> OwnCall | None:
        with suppress(StoreError), self.store.batch():
            return super().record(prepared, reply)
        return None

    def recover(
        self, prepared: Prepared, error: str, *, status: int | None = None, resends: bool = True
    ) -> Prepared | None:
        with suppress(StoreError), self.store.batch():
            again = super().recover(prepared, error, status=status, resends=resends)
        return again

    def may_send(self, call: OwnCall, now: float) -> bool:
        """Also False if another replica has taken the conversation's next request."""
        with suppress(StoreError), self.store.batch():
            is_paused = self.store.last_request(call.conversation) <= call.request.last_use
            return (is_paused or call.is_urgent) and super().may_send(call, now)
        return False

    def record_own(
        self, call: OwnCall, reply: ReplyState, status: int, now: float
    ) -> OwnCall | None:
        with suppress(StoreError), self.store.batch():
            following = super().record_own(call, reply, status, now)
            since = Checkpoint(call.conversation, time=call.request.last_use)
            if (pause := self._own_calls.keep_alives.since(since)).at:
                self.store.save_kept_warm(call.conversation, *pause)
        return following

    # Read.

    def _catch_up(self, request: Request, log: Log) -> bool:
        keys, held = self._checkpoints.nearest(log, request.label)
        conversation = request.label or ConversationId(log.name(log.first_reply))
        self.store.look_ahead(conversation, keys, held, self._claim(request, log))
        known = self._deletions
        has_erased = super()._catch_up(request, log)
        if self._deletions != known:
            self.store.forget()
            self.archive.prune()
        return has_erased

    def _claim(self, request: Request, log: Log) -> Claim | None:
        """None for a request whose decision is stored at once in any case, or never."""
        is_work = request.purpose is Purpose.REPLY and not log.steps[-1].holds(Kind.ASIDE)
        may_wait = len(log.steps) > 1 and not (
            self._observes(request) or log.parsed.asks_compaction
        )
        return Claim(log.key, request.now) if is_work and may_wait else None

    def _has_won(self, state: RequestState) -> bool | None:
        """Whether this request was the first with its log. None if it made no claim."""
        claim = self._claim(state.request, state.log)
        return self.store.has_won(state.conversation, claim) if claim else None

    def _kept_warm(self, checkpoint: Checkpoint) -> KeptWarm:
        with suppress(StoreError):
            if checkpoint.conversation:
                pause = KeptWarm(*self.store.kept_warm(checkpoint.conversation))
                return pause if pause.at > checkpoint.time else KeptWarm()
        return super()._kept_warm(checkpoint)

    def _external_inputs(self, state: RequestState) -> ExternalInputs:
        external = super()._external_inputs(state)
        is_late = state.position is Position.NEXT and self._has_won(state) is False
        if is_late and not state.attempt.remedies:
            return replace(external, focus=None, memory={}, may_choose_to_cut=False)
        is_cut_already = state.match.exact and state.match.checkpoint.cut
        return replace(external, focus=None) if is_cut_already else external

    # Commit.

    def _manage(self, state: RequestState, stored: Decision) -> Prepared:
        prepared = super()._manage(state, stored)
        self.store.flush()
        if prepared.state and prepared.decision and prepared.state.match is not state.match:
            self._copy_originals(prepared.state, prepared.decision)  # another replica's decision
        return prepared

    def _commit(self, state: RequestState, decision: Decision, chain: Checkpoints) -> bool:
        earlier = state.match.checkpoint
        is_ordinary = (
            state.position is Position.NEXT
            and state.match.step == len(state.log.steps) - 2
            and bool(earlier.page)  # the last reply was recorded, so this one is likely to be
            and decision.checkpoint.layers == earlier.layers
            and not (decision.checkpoint.cut or state.attempt.remedies)
        )
        if is_ordinary and decision.budget and self._has_won(state):
            self._notices.about_room(state, decision.budget, decision.checkpoint)
            return True  # `_record` stores it
        if decision.files:
            self._note_files(state)
        if decision.files and not state.match.edits.originals:
            self.store.save_renewal(state.conversation, self._renewal_stamp(state))
        is_ours = super()._commit(state, decision, chain)
        self.store.flush()
        return is_ours

    def _record(
        self, prepared: Prepared, state: RequestState, decision: Decision, reply: ReplyState
    ) -> OwnCall | None:
        if decision.budget:  # it was decided here, and perhaps not yet stored
            self._user_messages.save(state, decision.edits)
        if decision.edits.originals:
            self._note_files(state)
        call = super()._record(prepared, state, decision, reply)
        self.store.flush()
        return call

    def _renew_originals(self, state: RequestState, stored: Decision) -> None:
        """The stamp is in the store, so that one replica does it for all."""
        self._copy_originals(state, stored)
        if not stored.edits.originals:
            return
        stamp = self._renewal_stamp(state)
        if state.inherits or self.store.renewal(state.conversation) != stamp:
            self._keep(state, rendered(state, stored.edits, stored.edits.originals))
            self.store.save_renewal(state.conversation, stamp)

    def _copy_originals(self, state: RequestState, decision: Decision) -> None:
        """Puts the files that the view names on this machine. They are rendered from the log."""
        sources = decision.edits.originals
        lacking = {name: sources[name] for name in self.archive.lacking(sources)}
        self.archive.copy(rendered(state, decision.edits, lacking))

    # Faults.

    def _without_new_edits(self, state: RequestState, stored: Decision) -> Prepared:
        if not state.observes and state.request.purpose is not Purpose.COUNT:
            fits = state.size_with(stored.edits) <= room.budget_for(state).limit
            if state.attempt.remedies or not fits:
                raise TryAgainError(state.request, "needs a cut")
            if _has_thinking_of_an_unknown_view(state):
                raise TryAgainError(state.request, "rests on edits that another replica made")
        with suppress(StoreError):
            self._copy_originals(state, stored)
        return super()._without_new_edits(state, stored)

    def _note_files(self, state: RequestState) -> None:
        self.archive.note_copies(state.conversation)

    def _finish_rescue(self, state: RequestState) -> None:
        super()._finish_rescue(state)
        self.store.flush()

    def _failed(
        self, error: Exception, request: Request, state: RequestState | None = None
    ) -> None:
        """Writes that were held back are lost with the round trip, so none counts as done."""
        self._user_messages.doubt_saved()
        self._tool_orders.doubt_saved()
        if state:
            self._results.doubt_saved(state.conversation)
        super()._failed(error, request, state)


def _has_thinking_of_an_unknown_view(state: RequestState) -> bool:
    known = state.match.step
    unknown = state.log.steps[0 if known is None else known + 2 :]
    return state.model.binds_thinking and any(step.holds(Kind.THINKING) for step in unknown)
