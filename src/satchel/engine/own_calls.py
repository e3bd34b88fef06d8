"""The requests of Satchel's own that follow a reply, in their order: keep-alives and a note."""

from dataclasses import dataclass, replace

from satchel.base.conversation import ConversationId
from satchel.base.models import Usage
from satchel.engine import note_requests
from satchel.engine.checkpoints import Checkpoint
from satchel.engine.inputs import notes
from satchel.engine.keep_alives import KeepAlive, KeepAlives
from satchel.engine.note_requests import NoteRequest
from satchel.engine.prepared import Prepared
from satchel.formats.wire import ReplyState
from satchel.store import Store
from satchel.text.jsonio import Json


@dataclass(frozen=True)
class OwnCall:
    """One request for a door to send when it is due, unless the pause has ended by then."""

    request: KeepAlive | NoteRequest
    last_erasure: str  # the store's mark for it, when this was planned
    then: KeepAlive | NoteRequest | None = None  # what follows once that kind is done with

    @property
    def due(self) -> float:
        """In seconds since 1970."""
        return self.request.due

    @property
    def least_wait(self) -> float:
        """The seconds that must pass after the reply's end, however long the reply took."""
        request = self.request
        return (
            request.delay if isinstance(request, NoteRequest) and not request.is_last_resort else 0
        )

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
        request = self.request
        return (
            request.likely_usage(cached)
            if isinstance(request, NoteRequest)
            else Usage(cached, cached)
        )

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
    def __init__(self, store: Store) -> None:
        self._store = store
        self.keep_alives = KeepAlives()

    def first(
        self,
        prepared: Prepared,
        checkpoint: Checkpoint,
        note: NoteRequest | None,
        reply: ReplyState,
        last_erasure: str,
    ) -> OwnCall | None:
        """The first of the pause after this reply. None if none is worth sending."""
        state, decision = prepared.state, prepared.decision
        if not (state and decision and state.continues_the_work):
            return None
        is_noted = note_requests.is_fresh(state, checkpoint.notes) or state.note.is_under_way
        will_be_noted = is_noted or bool(note and not note.is_last_resort)
        is_due = decision.outlook.cut_at_next_turn and not reply.first_call
        cut_follows = will_be_noted and bool(is_due or checkpoint.notes.cut_waits)
        keep_alive = self.keep_alives.first(state, checkpoint, prepared.body, reply, cut_follows)
        if note and note.is_urgent:  # now, since the next request may be read before it goes
            self._begin(note, state.request.now)
        return _in_order(note, keep_alive, last_erasure)

    def begin(self, call: OwnCall, now: float) -> bool:
        """False for one that a refusal, an erasure or the cache's expiry has overtaken."""
        request = call.request
        if not call.is_urgent and self._is_erased(call):
            return False
        if isinstance(request, KeepAlive):
            return self.keep_alives.may_go(request, now)
        if request.is_urgent:
            return self._store.note_progress(request.conversation, request.key) is not None
        is_late = 0 < request.lifetime <= now - request.last_use  # as after a laptop's sleep
        if not is_late:
            self._begin(request, now)
        return not is_late

    def after_keep_alive(
        self, call: OwnCall, sent: KeepAlive, reply: ReplyState, status: int, now: float
    ) -> OwnCall | None:
        """The next call of the pause, given the reply to a keep-alive that went at `now`."""
        if not self.keep_alives.has_worked(sent, reply, status, now):
            return None
        if sent.more:
            return replace(call, request=replace(sent, last_use=now, more=sent.more - 1))
        return OwnCall(replace(call.then, last_use=now), call.last_erasure) if call.then else None

    def keep_note(self, sent: NoteRequest, reply: ReplyState, now: float) -> bool:
        """False if its conversation has been erased meanwhile. Then nothing is stored."""
        progress = replace(sent.progress(now), is_over=True)
        if not reply.usage:
            progress = replace(progress, fee=0, renews_cache=False)
        note = sent.note_in(reply)
        answer = notes.as_stored([note] if note else [])
        return self._store.end_note(sent.key, progress, answer)

    def _is_erased(self, call: OwnCall) -> bool:
        if self._store.deletions().erased == call.last_erasure:
            return False
        return call.conversation in self._store.erased_since(call.last_erasure)

    def _begin(self, note: NoteRequest, now: float) -> None:
        self._store.begin_note(note.conversation, note.key, note.progress(now))
