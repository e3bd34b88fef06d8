"""The engine: synchronous, with no network and no clock. Whatever fails, the request still goes.

`prepare` takes a request through three stages: read, decide, commit.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from satchel.account import RunningTotal, Watcher
from satchel.base.conversation import ConversationId
from satchel.base.lru_cache import LruCache
from satchel.base.settings import Settings
from satchel.context import profiles
from satchel.context.facts.disk import Disk
from satchel.context.timing import Reason
from satchel.engine import deferring, note_requests, receipts, remedies, trial
from satchel.engine.checkpoints import Checkpoint, Checkpoints, Match
from satchel.engine.decide import Decision, ExternalInputs, decide, unchanged
from satchel.engine.inputs import keys, model_limits, notes, user_messages
from satchel.engine.inputs.checkout import Checkout
from satchel.engine.inputs.memory import ProjectMemory
from satchel.engine.inputs.results import KeptResults
from satchel.engine.inputs.tool_order import ToolOrders
from satchel.engine.keep_alives import KeepAlive
from satchel.engine.notices import Notices, logger
from satchel.engine.own_calls import OwnCall, OwnCalls
from satchel.engine.position import KeptWarm, Position, RequestState
from satchel.engine.prepared import Prepared, with_edits
from satchel.engine.reading.log import Log, reply_mark
from satchel.engine.reading.reader import Reader, ReaderCaches
from satchel.engine.rendering import rendered
from satchel.engine.request import Attempt, Request, TryAgainError
from satchel.formats.wire import ReplyState, refusals
from satchel.store import (
    Archive,
    Deletions,
    Erased,
    Page,
    Receipt,
    Store,
    StoreError,
    claim_originals,
    keep_originals,
)
from satchel.text.secrets import mask, new_prints

FIRST_ATTEMPT = Attempt()
_RENEWAL_SECONDS = 3_600


class Engine:
    _is_alone = True  # no other machine serves its conversations

    def __init__(
        self,
        settings: Settings,
        store: Store,
        archive: Archive,
        project: str,
        notify: Callable[[str], None] = logger.warning,
        memory: ProjectMemory | None = None,
        recall_tool: str = "",
        take_receipt: Callable[[Receipt, Mapping[str, Page]], None] | None = None,
        caches: ReaderCaches | None = None,
        watch: Watcher | None = None,
        checkout: Checkout | None = None,
        disk: Disk | None = None,
    ) -> None:
        if settings.context.profile != "auto":
            profiles.named(settings.context.profile)  # an unknown one is refused at once
        self.settings, self.store, self.archive, self.project = settings, store, archive, project
        self.totals, self._own_calls = RunningTotal(), OwnCalls(store)
        self._memory, self._recall_tool, self._notices = memory, recall_tool, Notices(notify)
        self._take_receipt = take_receipt or store.add_receipt
        self._checkout, self._observing_settings = checkout, trial.observing(settings)
        self._deletions = Deletions()
        self._watch = watch
        self._disk = disk
        self._readers = {
            observes: Reader(project, caches, undoes_clearing=not observes)
            for observes in (False, True)
        }
        self._checkpoints = Checkpoints(store, is_alone=self._is_alone)
        self._observed = Checkpoints(store, "observed:")
        self._user_messages = user_messages.UserMessages(store, project)
        self._tool_orders = ToolOrders(store, project)
        self._results = KeptResults(store)
        self._renewed: LruCache[str] = LruCache(1_000)

    def prepare(self, request: Request, attempt: Attempt = FIRST_ATTEMPT) -> Prepared:
        state = None
        try:
            if not (log := self._log_of(request)):
                return Prepared(request, request.body)
            state, store_answered = self._read(request, attempt, log)
            stored = unchanged(state)
            if store_answered:
                self._claim_originals(state)
            if state.is_side_request:
                self._user_messages.rescue(state, self._finish_rescue)
                return with_edits(state, stored)
            try:
                if store_answered:
                    return (self._observe if state.observes else self._manage)(state, stored)
            except Exception as error:
                self._failed(error, request, state)
            return self._without_new_edits(state, stored)
        except TryAgainError:
            raise
        except Exception as error:
            self._failed(error, request, state)
            return Prepared(request, request.body)

    def record(self, prepared: Prepared, reply: ReplyState) -> OwnCall | None:
        """The first call for the pause after the provider's reply, if one is worth sending."""
        try:
            if prepared.state and prepared.decision:
                return self._record(prepared, prepared.state, prepared.decision, reply)
        except Exception as error:
            self._failed(error, prepared.request, prepared.state)
        return None

    def may_send(self, call: OwnCall, now: float) -> bool:
        """Whether a call that is due is still worth sending. If so, it is taken to go now."""
        with suppress(StoreError):
            return self._own_calls.begin(call, now)
        return False

    def record_own(
        self, call: OwnCall, reply: ReplyState, status: int, now: float
    ) -> OwnCall | None:
        """The next call of the pause, if any, given the reply to one that went at `now`."""
        sent = call.request
        if isinstance(sent, KeepAlive):
            self._add_own(call, reply, now)
            return self._own_calls.after_keep_alive(call, sent, reply, status, now)
        if reply.error:
            self._notices.tell("a request for the model's note failed, so a cut goes without it")
        with suppress(StoreError):
            if not self._own_calls.keep_note(sent, reply, now):
                return None
        self._add_own(call, reply, now)
        return call.following

    def recover(
        self, prepared: Prepared, error: str, *, status: int | None = None, resends: bool = True
    ) -> Prepared | None:
        """Another request to try after a refusal, or None if the refusal is the client's to see.

        `status` is the reply's HTTP status, or None if it is not known. The new request's edits
        are stored when its reply is recorded, so a refusal that no view cures changes nothing.
        Without `resends` they are stored at once, for the client's own retry.
        """
        state, cause = prepared.state, refusals.cause_of(error, status)
        if not (state and cause and (resends or remedies.is_kept_untried(state, cause, status))):
            return None
        window = refusals.stated_window(error) if cause is refusals.Cause.TOO_LONG else None
        binds = cause is refusals.Cause.VOID_THINKING
        try:
            model_limits.learn(self.store, state, window, binds=binds)
            for attempt in remedies.next_attempts(state, cause, prepared.size, window):
                again = self.prepare(prepared.request, replace(attempt, tentative=resends))
                if again.state and again.body != prepared.body:
                    return again
        except TryAgainError:
            if resends and cause.is_certain:  # or the client would see a refusal, and give up
                raise
        except Exception as failure:
            self._failed(failure, prepared.request, state)
        return None

    def measure(self, request: Request) -> int:
        """The size of the request as it came, in our tokens."""
        log = self._log_of(request)
        return log.tokens if log else 0

    def _manage(self, state: RequestState, stored: Decision) -> Prepared:
        self._renew_originals(state, stored)
        decision = decide(state, self._external_inputs(state))
        prepared = with_edits(state, decision)
        self._keep(state, decision.files)
        if self._commit(state, decision, self._checkpoints):
            return prepared
        # Another process decided first. What the store holds is what goes out.
        state = replace(state, match=self._checkpoints.find(state.log, state.request.label))
        return with_edits(state, unchanged(state))

    def _observe(self, state: RequestState, stored: Decision) -> Prepared:
        """Sends only the edits of earlier runs, and decides on a chain of its own."""
        log, label = state.log, state.request.label
        self._renew_originals(state, stored)
        if stored.layers:
            self._checkpoints.save(log, label, stored.checkpoint, stored.layers, overwrite=True)
        match = receipts.observed_from(state.match, self._observed.find(log, label))
        state = replace(state, match=match)
        decision = decide(state, self._external_inputs(state))
        self._commit(state, decision, self._observed)
        return replace(with_edits(state, stored), decision=decision)

    def _without_new_edits(self, state: RequestState, stored: Decision) -> Prepared:
        """After a fault. What goes is held in memory, for the next request to go on from."""
        self._checkpoints.hold(state.log, state.request.label, stored.checkpoint, stored.layers)
        self._user_messages.hold(state)
        return with_edits(state, stored)

    # Read.

    def _log_of(self, request: Request) -> Log | None:
        return self._readers[self._observes(request)].read(request)

    def _observes(self, request: Request) -> bool:
        settings = self.settings
        return settings.context.mode == "observe" or trial.leaves_unmanaged(request.label, settings)

    def _read(self, request: Request, attempt: Attempt, log: Log) -> tuple[RequestState, bool]:
        """The state, and whether the store could be asked. If not, it rests on memory alone."""
        reader = self._readers[self._observes(request)]
        try:
            log = self._results.put_back(request, log, reader)
            if self._catch_up(request, log):  # the log may hold erased text, put back from memory
                log = self._results.put_back(request, reader.read(request) or log, reader)
            match, store_answered = self._checkpoints.find(log, request.label), True
            news = notes.news(self.store, match.checkpoint.notes, request.now)
        except StoreError as error:
            self._failed(error, request)
            match = self._checkpoints.find(log, request.label, use_store=False)
            store_answered, news = False, notes.NoteNews()
        settings = self._observing_settings if self._observes(request) else self.settings
        is_alike = not match.step and match.checkpoint.conversation != request.label
        if is_alike and trial.leaves_unmanaged(request.label, settings):
            match = Match()  # another conversation opened with the same words
        inherited = match.checkpoint.key_prints
        if store_answered:
            prints = keys.prints_of(self.store, request.label, request.secrets, inherited)
        else:
            prints = inherited + new_prints(request.secrets, inherited)
        log = keys.masked_in(log, request, prints, reader)
        if settings.context.mode != "observe":
            log = self._tool_orders.as_sent_before(request, log, match)
        log.add_extra_tokens(match.checkpoint.extra_tokens)
        model = model_limits.model_for(self.store, self.settings, request, log.parsed)
        if len(log.steps) > 1:  # the first reply may tell which model it is
            self._notices.about_model(model)
        where = self.archive.folder, self._recall_tool
        kept_warm = self._kept_warm(match.checkpoint)
        state = RequestState(
            request, attempt, log, match, model, settings, *where, kept_warm, news, prints
        )
        return state, store_answered

    def _catch_up(self, request: Request, log: Log) -> bool:
        """Takes in what other processes have done to the store. True if they have erased any."""
        deletions = self.store.deletions()
        has_erased = deletions.erased not in ("", self._deletions.erased)
        if has_erased:
            self._forget(self.store.erased_since(self._deletions.erased))
        self._deletions = deletions
        return has_erased

    def _kept_warm(self, checkpoint: Checkpoint) -> KeptWarm:
        return self._own_calls.keep_alives.since(checkpoint)

    def _external_inputs(self, state: RequestState) -> ExternalInputs:
        restored = self._user_messages.lost(state) if state.restores_words else []
        noted = self._user_messages.notes(state) if state.restores_words else []
        focus = self.store.requested_cut(state.conversation)
        focus = focus and mask(focus, state.secrets)
        calls = self.store.tool_calls(self.project) if deferring.is_possible(state) else {}
        external = ExternalInputs(restored, noted, focus=focus, tool_calls=calls, disk=self._disk)
        if not (self._memory and self._memory.serves(state)):
            return external
        changed = self._memory.changed(state, self._notices.tell)
        return replace(external, memory=changed, memory_guide=self._memory.guide())

    # Commit.

    def _commit(self, state: RequestState, decision: Decision, chain: Checkpoints) -> bool:
        """False if another process has stored a decision for this very request."""
        if state.attempt.tentative:
            return True
        self._user_messages.save(state, decision.edits)
        again = state.position is Position.RETRY or bool(state.attempt.remedies)
        overwrite = again or state.rules.starts_afresh or state.observes
        log, label, checkpoint = state.log, state.request.label, decision.checkpoint
        if not chain.save(log, label, checkpoint, decision.layers, overwrite=overwrite):
            return False
        if checkpoint.cut == Reason.ASKED:
            with suppress(StoreError):
                self.store.clear_cut_request(state.conversation)
        if decision.budget:
            self._notices.about_room(state, decision.budget, checkpoint)
        return True

    def _note_files(self, state: RequestState) -> None:
        """Tells a shared store that this machine has files of the conversation."""

    def _finish_rescue(self, state: RequestState) -> None:
        self._keep(state, user_messages.quoted_history(state))

    def _keep(self, state: RequestState, files: dict[str, bytes]) -> None:
        if files:
            owner = state.conversation
            keep_originals(
                self.store, self.archive, files, conversation=owner, project=self.project
            )

    def _claim_originals(self, state: RequestState) -> None:
        """Owns the files that new results point to. A fault is left for the commit to report."""
        if self._recall_tool:  # it reads what a conversation owns, and anyone can type a marker
            return
        first = 0 if state.inherits else state.first_new_step
        texts = (item.text for step in state.log.steps[first:] for item in step.inputs)
        with suppress(StoreError):
            for name in claim_originals(self.store, texts, conversation=state.conversation):
                self.archive.mask(name, state.secrets)
                self._note_files(state)

    def _renew_originals(self, state: RequestState, stored: Decision) -> None:
        """Hourly, and after `gc`: marks what the edits point to as used, or writes it again."""
        stamp = self._renewal_stamp(state)
        if state.inherits or self._renewed.get(state.conversation) != stamp:
            self._keep(state, rendered(state, stored.edits, stored.edits.originals))
            self._renewed.put(state.conversation, stamp)

    def _renewal_stamp(self, state: RequestState) -> str:
        return f"{self._deletions.freed} {state.request.now // _RENEWAL_SECONDS:.0f}"

    def _record(
        self, prepared: Prepared, state: RequestState, decision: Decision, reply: ReplyState
    ) -> OwnCall | None:
        state = model_limits.with_served_model(self.store, state, reply.model)
        self._notices.about_model(state.model)
        log, label, checkpoint = state.log, state.request.label, decision.checkpoint
        mark = reply_mark(reply.first_call, reply.text)
        if len(log.steps) == 1 and not label:
            checkpoint = replace(checkpoint, conversation=ConversationId(log.name(mark)))
        checkpoint, receipt, pages = receipts.of_reply(
            state, replace(decision, checkpoint=checkpoint), prepared.size, reply, self.project
        )
        checkpoint, note = note_requests.after(
            state, checkpoint, decision.outlook, prepared.body, decision.edits.model_notes, reply
        )
        if receipt:
            self._count(receipt, state.request.wire.name, state.request.provider)
        self._notices.about_reply(state, reply)
        if not state.is_side_request:
            chain = self._observed if state.observes else self._checkpoints
            checkpoint = replace(checkpoint, results_kept=self._results.keep(state))
            chain.hold(log, label, checkpoint, decision.layers, mark)
            chain.save(log, label, checkpoint, decision.layers, mark, overwrite=True)
            self._tool_orders.save(checkpoint.conversation, log)
        if receipt:
            self._file(receipt, pages if self.settings.store.keep_views else {})
        if self._memory and not (state.is_side_request or state.observes):
            self._memory.hand_over(state, decision.edits, reply)
        return self._own_calls.first(prepared, checkpoint, note, reply, self._deletions.erased)

    def _count(self, receipt: Receipt, wire: str, provider: str) -> None:
        self.totals.add(receipt)
        if self._watch:
            try:
                self._watch(receipt, wire, provider)
            except Exception as error:
                self._notices.tell(f"telemetry failed ({type(error).__name__})", "telemetry")

    def _add_own(self, call: OwnCall, reply: ReplyState, now: float) -> None:
        if reply.usage:
            receipt = receipts.of_own_call(call, reply.usage, now, self.project)
            self._count(receipt, call.request.wire, call.request.provider)
            with suppress(StoreError):
                self._file(receipt, {})

    def _file(self, receipt: Receipt, pages: Mapping[str, Page]) -> None:
        self._take_receipt(self._checkout.noted_on(receipt) if self._checkout else receipt, pages)

    def _forget(self, erased: Erased) -> None:
        """Drops what is held of these conversations."""
        for reader in self._readers.values():
            reader.forget(erased)
        self._checkpoints.forget(erased)
        self._observed.forget(erased)
        self._user_messages.forget(erased)
        self._tool_orders.forget(erased)
        self.totals.forget(erased)
        self._renewed.drop(lambda conversation, stamp: conversation in erased)

    def _failed(
        self, error: Exception, request: Request, state: RequestState | None = None
    ) -> None:
        self.totals.fail()
        self._notices.about_failure(error, state.secrets if state else request.secrets)
        if not isinstance(error, StoreError | OSError):
            with suppress(Exception):  # the fault may lie in the store itself
                self.store.count_failure()
