"""Requests for no output, which keep a conversation in the provider's cache through a pause.

This decides whether and when one is due, and its place beside a note. The door sends it.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

from satchel.base.conversation import ConversationId
from satchel.base.lru_cache import LruCache
from satchel.base.models import DAY, HOUR, Usage
from satchel.engine.cache import MOST_KEEP_ALIVES, last_moment, may_keep_alive
from satchel.engine.checkpoints import Checkpoint, Decision
from satchel.engine.note_requests import NoteRequest, is_noted
from satchel.engine.own_calls import OwnCall
from satchel.engine.position import RequestState
from satchel.formats.wire import ReplyState
from satchel.store import Changes, ConversationState, KeptWarm, Store, StoreError
from satchel.text.jsonio import Json

# How often the next request comes in the time that one keep-alive buys: where the client is running
# a tool, and where it waits for the user.
_CHANCE_IN_A_TURN = 0.6
_CHANCE_AFTER_A_TURN = 0.2
_SMALLEST_PREFIX = 4_000  # tokens
_NOT_A_REFUSAL = (408, 429)


@dataclass(frozen=True, kw_only=True)
class KeepAlive(OwnCall):
    request: Json
    spent: float  # on this one and those before it in the pause, in fresh input tokens of ours
    refused_at: LruCache[float]  # when the last one was, by provider and model

    @property
    def body(self) -> Json:
        return self.request

    def likely_usage(self, cached: int) -> Usage:
        return Usage(cached, cached)

    def begin(self, store: Store, now: float) -> bool:
        return not (_is_refused(self.state, self.refused_at) or self.is_overtaken(store, now))

    def end(self, store: Store, reply: ReplyState, status: int, now: float) -> OwnCall | None:
        """A refusal ends them for a day for that model, as does output, or a miss of the cache."""
        usage = reply.usage
        is_passing = status >= 500 or status in _NOT_A_REFUSAL
        if reply.error and is_passing:
            return None
        only_read = usage and not usage.output and 2 * usage.read >= usage.prompt
        if reply.error or not only_read:
            self.refused_at.put(self.state.model_key, now)
            return None
        kept_warm = ConversationState(kept_warm=KeptWarm(now, self.spent))
        with suppress(StoreError):
            store.commit(Changes(self.conversation, state=kept_warm))
        return self.following and replace(self.following, last_use=now)


def first_call(
    state: RequestState,
    decision: Decision,
    sent: Json,
    reply: ReplyState,
    note: NoteRequest | None,
    refused_at: LruCache[float],
) -> OwnCall | None:
    """The first of the pause after the request that was `sent`, with the others to follow.

    A note goes first. One that can wait takes the place of the last keep-alive.
    """
    notes = decision.checkpoint.notes
    note_is_next = note is not None and not note.is_last_resort
    will_be_noted = note_is_next or is_noted(state, notes)
    is_due = decision.outlook.cut_at_next_turn and not reply.first_call
    cut_follows = bool(is_due or notes.cut_waits) and will_be_noted
    calls = _worth_sending(state, decision.checkpoint, sent, reply, refused_at, cut_follows)
    if note:
        calls = [note, *calls] if note_is_next else [*calls[:-1], note]
    first = None
    for call in reversed(calls):
        first = replace(call, following=first)
    return first


def _worth_sending(
    state: RequestState,
    checkpoint: Checkpoint,
    sent: Json,
    reply: ReplyState,
    refused_at: LruCache[float],
    cut_follows: bool,
) -> list[OwnCall]:
    request = state.request
    conversation = ConversationId(checkpoint.conversation)
    model = state.model.with_cache(HOUR) if checkpoint.lifetimes.long_history else state.model
    has_ended = not reply.first_call
    is_allowed = state.continues_the_work and request.allows_keep_alives and may_keep_alive(state)
    is_over = conversation.agent and has_ended  # nobody speaks to a subagent again
    if is_over or not (is_allowed and reply.usage) or _is_refused(state, refused_at):
        return []
    head = state.head_size
    at_stake = head if cut_follows else checkpoint.account.after_a_pause
    if checkpoint.lifetimes.long_head and not checkpoint.lifetimes.long_history:
        at_stake -= head
    chance = _CHANCE_AFTER_A_TURN if has_ended else _CHANCE_IN_A_TURN
    cost = max(1, checkpoint.account.size * model.read)
    affordable = min(MOST_KEEP_ALIVES, max(1, int(checkpoint.account.room_to_spend / cost)))
    pays = chance * at_stake * (model.write - model.read) > cost
    is_cached = model.cache_lifetime and reply.usage.read + reply.usage.written >= _SMALLEST_PREFIX
    body = request.wire.keep_alive(sent) if pays and is_cached else None
    if body is None:
        return []
    return [
        KeepAlive(
            state=state,
            conversation=conversation,
            model=model,
            last_use=request.now,
            lifetime=model.cache_lifetime,
            delay=last_moment(model.cache_lifetime),
            request=body,
            spent=number * cost,
            refused_at=refused_at,
        )
        for number in range(1, affordable + 1)
    ]


def _is_refused(state: RequestState, refused_at: LruCache[float]) -> bool:
    last = refused_at.get(state.model_key)
    return last is not None and state.request.now - last < DAY
