"""Requests for no output, which keep a conversation in the provider's cache through a pause.

This decides how many a pause gets, and their place beside a note. The door sends them. The first
are of the whole view. Once its history is no longer worth one, the rest are of the head alone.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

from satchel.account import last_moment
from satchel.base.conversation import ConversationId
from satchel.base.lru_cache import LruCache
from satchel.base.models import DAY, HOUR, Usage
from satchel.engine.cache import may_keep_alive
from satchel.engine.checkpoints import Decision
from satchel.engine.learning import habit_of
from satchel.engine.note_requests import NoteRequest
from satchel.engine.own_calls import OwnCall
from satchel.engine.position import RequestState
from satchel.formats.wire import ReplyState
from satchel.store import Changes, ConversationState, KeptWarm, Store, StoreError, digest
from satchel.text.jsonio import Json

_SMALLEST_PREFIX = 4_000  # tokens
_NOT_A_REFUSAL = (408, 429)
_KEY_REFUSED = (401, 403)


@dataclass(frozen=True, kw_only=True)
class KeepAlive(OwnCall):
    request: Json
    size: int  # in our tokens
    is_of_head: bool = False  # the system prompt and tools alone
    most: int  # in the pause; `following` comes after them all
    number: int = 1
    refused_at: LruCache[float]  # when the last one was, by its form or its login

    @property
    def body(self) -> Json:
        return self.request

    @property
    def is_refused(self) -> bool:
        times = map(self.refused_at.get, (self._form, self._login))
        return any(last is not None and self.last_use - last < DAY for last in times)

    @property
    def _form(self) -> str:
        return f"{self.state.model_key} {self.is_of_head}"

    @property
    def _login(self) -> str:
        return digest(self.state.request.provider, *self.state.request.secrets)

    def likely_usage(self, cached: int) -> Usage:
        tokens = round(self.size * self.state.ratio) if self.is_of_head else cached
        return Usage(tokens, tokens)

    def begin(self, store: Store, now: float) -> bool:
        return not (self.is_refused or self.is_overtaken(store, now))

    def end(self, store: Store, reply: ReplyState, status: int, now: float) -> OwnCall | None:
        """A refusal ends them for a day for that model or key, as do output and a cache miss."""
        usage = reply.usage
        is_passing = status >= 500 or status in _NOT_A_REFUSAL
        if reply.error and is_passing:
            return None
        only_read = usage and not usage.output and 2 * usage.read >= usage.prompt
        if reply.error or not only_read:
            self.refused_at.put(self._login if status in _KEY_REFUSED else self._form, now)
            return None
        done = KeptWarm(now, self.number * self.size * self.model.read)
        kept_warm = ConversationState(kept_warm=done)
        if self.is_of_head:
            kept_warm = ConversationState(head_kept_warm=done)
        with suppress(StoreError):
            store.commit(Changes(self.conversation, state=kept_warm))
        if self.number < self.most:
            return replace(self, number=self.number + 1, last_use=now)
        return self.following and replace(self.following, last_use=now)


def first_call(
    note: NoteRequest | None, whole: KeepAlive | None, head: KeepAlive | None
) -> OwnCall | None:
    """The first of the pause, with the others to follow.

    A note goes first. One that can wait takes the place of the last keep-alive of the whole view.
    """
    calls = [note, whole, head]
    if note and note.is_last_resort:
        calls = [whole and replace(whole, most=whole.most - 1), note, head]
    first = None
    for call in reversed(calls):
        is_needless = isinstance(call, KeepAlive) and (call.most < 1 or call.is_refused)
        if call and not is_needless:
            first = replace(call, following=first)
    return first


def worth_sending(
    state: RequestState,
    decision: Decision,
    sent: Json,
    reply: ReplyState,
    note: NoteRequest | None,
    refused_at: LruCache[float],
) -> tuple[KeepAlive | None, KeepAlive | None]:
    """The keep-alives of the whole view that was `sent`, and those of the head that follow them."""
    account = decision.checkpoint.account
    lifetimes = decision.checkpoint.lifetimes
    model = state.model.with_cache(HOUR) if lifetimes.long_history else state.model
    has_ended = not reply.first_call
    is_over = state.is_unattended and has_ended
    is_allowed = state.continues_the_work and may_keep_alive(state) and not is_over
    cached = reply.usage.read + reply.usage.written if reply.usage and model.cache_lifetime else 0
    body = state.request.wire.keep_alive(sent)
    if not (body and is_allowed and cached >= _SMALLEST_PREFIX):
        return None, None

    head = state.head_size
    head_outlives = lifetimes.long_head and not lifetimes.long_history
    head_body = state.request.wire.keep_alive_of_head(sent)
    head_goes_alone = head >= _SMALLEST_PREFIX and not head_outlives
    # A cut writes its history anyway, so less of it is at stake as one comes near.
    nearness = decision.outlook.nearness(at_a_turn=has_ended)
    history = round((account.after_a_pause - head) * (1 - nearness))
    habit = habit_of(state, model, has_ended)
    room = account.room(habit.bearable_loss) - (note.fee if note else 0)
    at_stake = history if head_outlives else head + history
    most = habit.best_plan(account.size, at_stake, room).keep_alives
    whole = KeepAlive(
        state=state,
        conversation=ConversationId(decision.checkpoint.conversation),
        model=model,
        last_use=state.request.now,
        lifetime=model.cache_lifetime,
        delay=last_moment(model.cache_lifetime),
        request=body,
        size=account.size,
        most=most,
        refused_at=refused_at,
    )
    if not (head_body and head_goes_alone):
        return whole, None
    most = min(most, habit.best_plan(account.size - head, history, room).keep_alives)
    room -= most * account.size * model.read
    more = habit.after(most).best_plan(head, head, room).keep_alives
    of_head = replace(whole, request=head_body, size=head, most=more, is_of_head=True)
    return replace(whole, most=most), of_head
