"""The engine: synchronous, with no network and no clock.

`prepare` takes a request through three stages: load (`loading.py`), decide (`decide.py`) and commit
(`committing.py`). Its rules:

1. Whatever fails, the request still goes: with the edits that it had before, or failing that as it
   came. The one exception is `TryAgainError`, where to go would lose words or be refused.
2. New edits are stored before they are sent, with the originals that they point to. So with the
   store away nothing new is hidden. Only a second try after a refusal is stored with its reply.
3. The first decision on a log stands. A process that loses the race sends the winner's view.
4. A side request, such as a count of tokens, gets the stored edits and leaves no checkpoint.
5. An observed request gets only the stored edits too, and is decided on a chain of its own.

`sharing.py` has what is added to these rules where replicas share the store.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from satchel.account import RunningTotal, Watcher
from satchel.base.lru_cache import LruCache
from satchel.base.settings import Settings
from satchel.context import profiles
from satchel.context.facts.disk import Disk
from satchel.context.originals import Originals
from satchel.engine import (
    deferring,
    keep_alives,
    note_requests,
    receipts,
    remedies,
    sharing,
    threads,
    truncation,
)
from satchel.engine.checkpoints import Decision
from satchel.engine.committing import Committer
from satchel.engine.decide import ExternalInputs, decide, unchanged
from satchel.engine.inputs import model_limits
from satchel.engine.inputs.checkout import Checkout
from satchel.engine.inputs.memory import ProjectMemory
from satchel.engine.learning import learn_from_receipts
from satchel.engine.loading import Loader
from satchel.engine.notices import Notices, logger
from satchel.engine.own_calls import OwnCall
from satchel.engine.pages import new_pages
from satchel.engine.position import RequestState
from satchel.engine.prepared import Prepared, with_edits
from satchel.engine.reading.log import reply_mark
from satchel.engine.reading.parser import parse
from satchel.engine.reading.reader import ReaderCaches
from satchel.engine.request import Attempt, Request, TryAgainError
from satchel.engine.switches import switched
from satchel.formats.wire import Cause, ReplyState, cause_of, continues, stated_window
from satchel.store import Archive, Changes, Erased, Page, Receipt, Store, StoreError, Wanted
from satchel.text.secrets import Secrets, mask

FIRST_ATTEMPT = Attempt()


@dataclass(eq=False, repr=False)
class Engine:
    settings: Settings
    store: Store
    archive: Archive
    project: str
    notify: Callable[[str], None] = logger.warning
    memory: ProjectMemory | None = None
    recall_tool: str = ""
    # It gets each receipt in the store's place.
    take_receipt: Callable[[Receipt, Mapping[str, Page]], None] | None = None
    caches: ReaderCaches | None = None
    watch: Watcher | None = None
    checkout: Checkout | None = None
    disk: Disk | None = None
    after_receipt: Callable[[Receipt], None] = lambda receipt: None
    totals: RunningTotal = field(default_factory=RunningTotal)

    def __post_init__(self) -> None:
        if self.settings.context.profile != "auto":
            profiles.named(self.settings.context.profile)  # an unknown one is refused at once
        self._notices = Notices(self.notify)
        self._threads = threads.Threads(self.caches)
        self._keep_alives_refused_at: LruCache[float] = LruCache(100)
        self._loader = Loader(
            self.settings, self.archive, self.project, self.recall_tool, self.caches, self._forget
        )

    def parse(self, raw: bytes, label: str = "") -> Any:
        """A request's JSON, which is not to be changed. `label` is its conversation's, if known."""
        return parse(raw, label, self._loader.settled)

    def prepare(self, request: Request, attempt: Attempt = FIRST_ATTEMPT) -> Prepared:
        """What to send in the request's place. Raises nothing but `TryAgainError`."""
        return self._prepare(self._committer(), request, attempt)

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
        store = self.store.briefly()
        with suppress(StoreError):
            return not call.is_erased(store) and call.begin(store, now)
        return False

    def record_own(
        self, call: OwnCall, reply: ReplyState, status: int, now: float
    ) -> OwnCall | None:
        """The next call of the pause, if any, given the reply to one that went at `now`."""
        store = self.store.briefly()
        if call.is_note and reply.error:
            self._notices.tell("a request for the model's note failed, so a cut goes without it")
        with suppress(StoreError):
            if call.is_erased(store):
                return None
        following = call.end(store, reply, status, now)
        if reply.usage:
            receipt = self._counted(receipts.of_own_call(call, reply.usage, now), call.state)
            with suppress(StoreError):
                store.commit(Changes(receipt=None if self.take_receipt else receipt))
                self._hand_on(receipt, {})
        return following

    def recover(
        self, prepared: Prepared, error: str, *, status: int | None = None, resends: bool = True
    ) -> Prepared | None:
        """Another request to try after a refusal, or None if the refusal is the client's to see.

        `status` is the reply's HTTP status, or None if it is not known. The new request's edits
        are stored when its reply is recorded, so a refusal that no view cures changes nothing.
        Without `resends` they are stored at once, for the client's own retry.
        """
        state = prepared.state
        cause = cause_of(error, status)
        if state is None or cause is None:
            return None
        if not (resends or remedies.is_kept_untried(state, cause, status)):
            return None
        window = stated_window(error) if cause is Cause.TOO_LONG else None
        binds = cause is Cause.VOID_THINKING
        committer = self._committer()
        try:
            model_limits.learn(committer.store, state, window, binds=binds)
            if cause is Cause.ORDER_OF_ROLES:
                model_limits.learn_habit(committer.store, state, model_limits.STRICT_TEMPLATE)
            for attempt in remedies.next_attempts(state, cause, prepared.size, window):
                again = self._prepare(
                    committer, prepared.request, replace(attempt, tentative=resends)
                )
                if again.state and again.body != prepared.body:
                    return again
        except TryAgainError:
            if resends and cause.is_certain:  # or the client would see a refusal, and give up
                raise
        except Exception as failure:
            self._failed(failure, prepared.request, state)
        return None

    def measure(self, request: Request) -> dict[int, int]:
        """Our tokens in the request as it came, and before each reply, by the messages so far."""
        log = self._loader.log_of(request)
        sizes = {start.message: start.tokens for start in log.starts} if log else {}
        return sizes | {len(request.body[request.wire.field]): log.tokens if log else 0}

    # Before the request goes.

    def _prepare(self, committer: Committer, request: Request, attempt: Attempt) -> Prepared:
        state = None
        try:
            thread = self._threads.before(request)
            state = self._load(committer.store, threads.as_whole(request, thread), attempt)
            was_erased = thread and not self._threads.before(request)  # as loading finds out
            if state and not was_erased:
                edited = self._edited(committer, switched(state, self._notices.tell))
                return threads.as_asked(request, thread, edited)
            if continues(request.body) and not self._loader.observes(request):
                return self._with_history_unseen(committer, request)
        except TryAgainError:
            raise
        except Exception as error:
            self._failed(error, request, state)
        return Prepared(request, request.body)

    def _load(self, store: Store, request: Request, attempt: Attempt) -> RequestState | None:
        try:
            return self._loader.load(store, request, attempt)
        except StoreError as error:
            self._failed(error, request)
            return self._loader.load(None, request, attempt)

    def _with_history_unseen(self, committer: Committer, request: Request) -> Prepared:
        self._notices.about_unseen_history()
        owner = request.label or threads.UNSEEN
        earlier_keys = committer.store.load(Wanted(owner, self.project)).state.key_prints
        secrets: Secrets = (*request.secrets, *earlier_keys)
        originals = Originals(self.archive.folder)
        body = threads.with_shorter_results(request, self.settings.context, secrets, originals)
        if originals.files:
            committer.keep_files_of(owner, self.project, originals.files)
        return Prepared(request, body)

    def _edited(self, committer: Committer, state: RequestState) -> Prepared:
        if len(state.log.steps) > 1:  # the first reply may tell which model it is
            self._notices.about_model(state.model)
        if state.store_answered:
            committer.commit_arrivals(state)
        if state.is_side_request:
            if state.request.label:
                committer.rescue_words(state)
            return with_edits(state, unchanged(state))
        committer.hold_words(state)
        if not state.store_answered:
            return self._without_new_edits(committer, state)
        try:
            committer.renew_originals(state)
            if state.observes:
                return self._observe(committer, state)
            return self._manage(committer, state)
        except Exception as error:
            self._failed(error, state.request, state)
            return self._without_new_edits(committer, state)

    def _manage(self, committer: Committer, state: RequestState) -> Prepared:
        decision = decide(state, self._external_inputs(committer.store, state))
        prepared = with_edits(state, decision)
        chain = self._loader.managed
        if state.attempt.tentative:
            committer.keep_files(state, decision.files)
            return prepared
        if not sharing.may_go_unstored(state, decision):
            if not committer.commit_decision(state, decision, chain):
                match, _ = chain.find(committer.store, Wanted(), state.log)
                state = replace(state, match=match)
                committer.fill_gaps(state)
                return with_edits(state, unchanged(state))
            decision = replace(decision, is_stored=True)
        self._notices.about_room(state, decision)
        return replace(prepared, decision=decision)

    def _observe(self, committer: Committer, state: RequestState) -> Prepared:
        store = committer.store
        stored = unchanged(state)
        if stored.layers:  # so that the managed chain keeps up
            nothing_else = Changes(state.conversation)
            self._loader.managed.commit(store, nothing_else, state.log, stored, state.match)
        chain = self._loader.observed
        observed, _ = chain.find(store, Wanted(), state.log)
        state = replace(state, match=receipts.observed_from(state.match, observed))
        decision = decide(state, self._external_inputs(store, state))
        if not state.attempt.tentative:
            committer.commit_decision(state, decision, chain)
            decision = replace(decision, is_stored=True)
            self._notices.about_room(state, decision)
        return replace(with_edits(state, stored), decision=decision)

    def _without_new_edits(self, committer: Committer, state: RequestState) -> Prepared:
        stored = unchanged(state)
        if self.store.is_shared:
            sharing.check_without_store(state, stored)
            with suppress(StoreError):
                committer.fill_gaps(state)
        self._loader.managed.hold(state.log, stored)
        return with_edits(state, stored)

    def _external_inputs(self, store: Store, state: RequestState) -> ExternalInputs:
        focus = state.kept.focus
        external = ExternalInputs(focus=focus and mask(focus, state.secrets), disk=self.disk)
        if deferring.is_possible(state):
            external = replace(external, tool_calls=store.tool_calls(self.project))
        if self.memory and self.memory.serves(state):
            changed = self.memory.changed(state, self._notices.tell)
            guide = self.memory.guide(state.conversation, state.settings, state.recall_tool)
            external = replace(external, memory=changed, memory_guide=guide)
        return sharing.limited(state, external) if store.is_shared else external

    # After the reply.

    def _record(
        self, prepared: Prepared, state: RequestState, decision: Decision, reply: ReplyState
    ) -> OwnCall | None:
        committer = self._committer()
        state = model_limits.with_served_model(committer.store, state, reply.model)
        state = model_limits.with_shown_cache(committer.store, state, reply.usage)
        self._notices.about_model(state.model)
        mark = reply_mark(reply.first_call, reply.text)
        if len(state.log.steps) == 1 and not state.request.label:
            decision = decision.amended(conversation=state.log.name(mark))
        self._threads.keep(prepared, state.log.body, decision.checkpoint.conversation, reply)
        decision, receipt = receipts.of_reply(state, decision, prepared.size, reply)
        if window := truncation.window_shown(state, decision):
            model_limits.learn(committer.store, state, window, binds=False)
            self._notices.about_truncation(state.model, window)
        decision, note = note_requests.after(state, decision, prepared.view, reply)
        pages = {}
        if receipt and self.settings.store.keep_views:
            pages = new_pages(state, decision, receipt.trace, reply)
        receipt = receipt and self._counted(receipt, state)
        self._notices.about_reply(state, reply)
        to_store = None if self.take_receipt else receipt
        if state.is_side_request:
            committer.store.commit(Changes(receipt=to_store, pages=pages))
        else:
            chain = self._loader.observed if state.observes else self._loader.managed
            committer.commit_reply(state, decision, mark, chain, to_store, pages)
        if receipt:
            self._hand_on(receipt, pages)
        if note and note.is_urgent:  # now, since the next request may be read before it goes
            note.announce(committer.store, state.request.now)
        learn_from_receipts(committer.store, state)
        refused_at = self._keep_alives_refused_at
        alive = keep_alives.worth_sending(state, decision, prepared.view, reply, note, refused_at)
        return keep_alives.first_call(note, *alive)

    def _counted(self, receipt: Receipt, state: RequestState) -> Receipt:
        """The receipt as it is to be kept, once the totals and telemetry have seen it."""
        self.totals.add(receipt)
        if self.watch:
            try:
                self.watch(receipt, state.request.wire.name, state.request.provider)
            except Exception as error:
                self._notices.tell(f"telemetry failed ({type(error).__name__})", "telemetry")
        return self.checkout.noted_on(receipt) if self.checkout else receipt

    def _hand_on(self, receipt: Receipt, pages: Mapping[str, Page]) -> None:
        if self.take_receipt:
            self.take_receipt(receipt, pages)
        self.after_receipt(receipt)

    # Both.

    def _committer(self) -> Committer:
        return Committer(self.store.briefly(), self.archive, self._loader.unsaved)

    def _forget(self, erased: Erased) -> None:
        self.totals.forget(erased)
        self._threads.forget(erased)

    def _failed(
        self, error: Exception, request: Request, state: RequestState | None = None
    ) -> None:
        self.totals.fail()
        self._notices.about_failure(error, state.secrets if state else request.secrets)
        if not isinstance(error, StoreError | OSError):
            with suppress(Exception):  # the fault may lie in the store itself
                self.store.briefly().count_failure()
