"""The requests of Satchel's own that follow a reply, in their order: keep-alives and a note."""

from contextlib import suppress
from dataclasses import dataclass, replace

from satchel.base.conversation import ConversationId
from satchel.base.models import Usage
from satchel.engine import model_notes, note_requests
from satchel.engine.checkpoints import Checkpoint
from satchel.engine.keep_alives import KeepAlive, KeepAlives
from satchel.engine.note_requests import NoteRequest
from satchel.engine.prepared import Prepared
from satchel.engine.unsaved import Unsaved
from satchel.formats.wire import ReplyState
from satchel.store import Changes, ConversationState, KeptWarm, Store, StoreError, Wanted
from satchel.text.jsonio import Json


@dataclass(frozen=True)
class OwnCall:
    """One request for a door to send when it is due, unless the pause has ended by then."""

    request: KeepAlive | NoteRequest
    last_erasure: str  # the store's mark for it, when this was planned
    then: KeepAlive | NoteRequest | None = None  # what follows once that kind is done with
    spent: float = 0  # on this pause's keep-alives so far, in fresh input tokens of ours

    @property
    def due(self) -> float:
        """In seconds since 1970."""
        return self.request.due

    @property
    def least_wait(self) -> float:
        """The seconds that must pass after the reply's end, however long the reply took."""
        if isinstance(self.request, KeepAlive) or self.request.is_last_resort:
            return 0
        return self.request.delay

    @property
    def body(self) -> Json:
        return self.request.body

    @property
    def conversation(self) -> ConversationId:
        return self.request.conversation

    @property
    def is_note(self) -> bool:
        return isinstance(self.request, NoteRequest)

    @property
    def is_urgent(self) -> bool:
        """Whether it goes at once, and even if the pause has ended."""
        return isinstance(self.request, NoteRequest) and self.request.is_urgent

    def likely_usage(self, cached: int) -> Usage:
        """What it would take after a request of so many tokens, for a replay to price."""
        if isinstance(self.request, KeepAlive):
            return Usage(cached, cached)
        return self.request.likely_usage(cached)

    @property
    def following(self) -> "OwnCall | None":
        return OwnCall(self.then, self.last_erasure) if self.then else None


def _in_order(
    note: NoteRequest | None, keep_alive: KeepAlive | None, last_erasure: str
) -> OwnCall | None:
    """The first of a pause. A note that can wait takes the place of the last keep-alive."""
    if note is None:
        return OwnCall(keep_alive, last_erasure) if keep_alive else None
    if not note.is_last_resort:
        return OwnCall(note, last_erasure, then=keep_alive)
    if keep_alive and keep_alive.more:
        return OwnCall(replace(keep_alive, more=keep_alive.more - 1), last_erasure, then=note)
    return OwnCall(note, last_erasure)


class OwnCalls:
    def __init__(self, unsaved: Unsaved) -> None:
        self._unsaved = unsaved
        self._keep_alives = KeepAlives()

    def first(
        self,
        store: Store,
        prepared: Prepared,
        checkpoint: Checkpoint,
        note: NoteRequest | None,
        reply: ReplyState,
    ) -> OwnCall | None:
        """The first call of the pause after this reply. None if none is worth sending."""
        state = prepared.state
        decision = prepared.decision
        assert state
        assert decision
        if not state.continues_the_work:
            return None
        is_noted = note_requests.is_fresh(state, checkpoint.notes) or state.note.is_under_way
        note_is_next = note is not None and not note.is_last_resort
        is_due = decision.outlook.cut_at_next_turn and not reply.first_call
        cut_is_next = bool(is_due or checkpoint.notes.cut_waits)
        cut_follows = cut_is_next and (is_noted or note_is_next)
        keep_alive = self._keep_alives.first(state, checkpoint, prepared.body, reply, cut_follows)
        if note and note.is_urgent:  # now, since the next request may be read before it goes
            _begin_note(store, note, state.request.now)
        return _in_order(note, keep_alive, state.loaded.deletions.erased)

    def begin(self, store: Store, call: OwnCall, now: float) -> bool:
        """False for a call that is overtaken: by a request, refusal or erasure, or by expiry."""
        request = call.request
        loaded = store.load(Wanted(call.conversation))
        if isinstance(request, NoteRequest) and request.is_urgent:
            return request.key in loaded.state.note_progress
        any_is_erased = loaded.deletions.erased != call.last_erasure
        if any_is_erased and call.conversation in store.erased_since(call.last_erasure):
            return False
        if store.last_request(call.conversation) > request.last_use:
            return False
        if isinstance(request, KeepAlive):
            return self._keep_alives.may_go(request, now)
        if 0 < request.lifetime <= now - request.last_use:  # as after a laptop's sleep
            return False
        _begin_note(store, request, now)
        return True

    def end(
        self, store: Store, call: OwnCall, reply: ReplyState, status: int, now: float
    ) -> tuple[bool, OwnCall | None]:
        """Whether a call that went at `now` was for an erased conversation, and the next call."""
        sent = call.request
        if isinstance(sent, NoteRequest):
            is_erased = not _end_note(store, sent, reply, now)
            return is_erased, None if is_erased else call.following
        if not self._keep_alives.has_worked(sent, reply, status, now):
            return False, None
        spent = call.spent + sent.cost
        self._keep_warm(store, call.conversation, KeptWarm(now, spent))
        if sent.more:
            again = replace(sent, last_use=now, more=sent.more - 1)
            return False, replace(call, request=again, spent=spent)
        if call.then:
            return False, OwnCall(replace(call.then, last_use=now), call.last_erasure)
        return False, None

    def _keep_warm(self, store: Store, conversation: str, kept_warm: KeptWarm) -> None:
        try:
            store.commit(Changes(conversation, state=ConversationState(kept_warm=kept_warm)))
        except StoreError:
            self._unsaved.hold_kept_warm(conversation, kept_warm)


def _begin_note(store: Store, note: NoteRequest, now: float) -> None:
    begun = ConversationState(note_progress={note.key: note.progress(now)})
    store.commit(Changes(note.conversation, state=begun))


def _end_note(store: Store, sent: NoteRequest, reply: ReplyState, now: float) -> bool:
    """False if its conversation has been erased meanwhile. Then nothing is stored."""
    progress = replace(sent.progress(now), is_over=True)
    if not reply.usage:
        progress = replace(progress, fee=0, renews_cache=False)
    with suppress(StoreError):
        return store.end_note(sent.key, progress, model_notes.as_answer(sent.note_in(reply)))
    return True
