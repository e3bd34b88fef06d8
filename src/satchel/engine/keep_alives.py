"""Requests for no output, which keep a conversation in the provider's cache through a pause.

This decides whether and when one is due. The door sends it.
"""

from dataclasses import dataclass

from satchel.base.conversation import ConversationId
from satchel.base.lru_cache import LruCache
from satchel.base.models import DAY, HOUR, Model
from satchel.engine.cache import MOST_KEEP_ALIVES, last_moment, may_keep_alive
from satchel.engine.checkpoints import Checkpoint
from satchel.engine.position import RequestState
from satchel.formats.wire import ReplyState
from satchel.text.jsonio import Json

# How often the next request comes in the time that one keep-alive buys: where the client is running
# a tool, and where it waits for the user.
_CHANCE_IN_A_TURN = 0.6
_CHANCE_AFTER_A_TURN = 0.2
_SMALLEST_PREFIX = 4_000  # tokens
_NOT_A_REFUSAL = (408, 429)


@dataclass(frozen=True)
class KeepAlive:
    """Times are in seconds since 1970."""

    body: Json
    conversation: ConversationId
    provider: str
    model: Model
    last_use: float  # of the cache
    more: int  # how many may follow it in this pause
    cost: float  # about what it takes, in fresh input tokens of ours
    wire: str = ""  # its name

    @property
    def due(self) -> float:
        return self.last_use + last_moment(self.model.cache_lifetime)


class KeepAlives:
    def __init__(self) -> None:
        self._refused_at: LruCache[float] = LruCache(100)  # by provider and model

    def first(
        self,
        state: RequestState,
        checkpoint: Checkpoint,
        sent: Json,
        reply: ReplyState,
        cut_follows: bool,
    ) -> KeepAlive | None:
        """The one to follow the request that was `sent`. None if none is allowed or worth it."""
        request = state.request
        conversation = ConversationId(checkpoint.conversation)
        model = state.model.with_cache(HOUR) if checkpoint.lifetimes.long_history else state.model
        has_ended = not reply.first_call
        is_allowed = request.allows_keep_alives and may_keep_alive(state)
        is_over = conversation.agent and has_ended  # nobody speaks to a subagent again
        if is_over or not (is_allowed and reply.usage):
            return None
        head = state.head_size
        at_stake = head if cut_follows else checkpoint.account.after_a_pause
        if checkpoint.lifetimes.long_head and not checkpoint.lifetimes.long_history:
            at_stake -= head
        chance = _CHANCE_AFTER_A_TURN if has_ended else _CHANCE_IN_A_TURN
        cost = max(1, checkpoint.account.size * model.read)
        affordable = min(MOST_KEEP_ALIVES, max(1, int(checkpoint.account.room_to_spend / cost)))
        pays = chance * at_stake * (model.write - model.read) > cost
        is_cached = reply.usage.read + reply.usage.written >= _SMALLEST_PREFIX
        body = request.wire.keep_alive(sent) if pays and is_cached else None
        if body is None:
            return None
        first = KeepAlive(
            body,
            conversation,
            request.provider,
            model,
            request.now,
            affordable - 1,
            cost,
            request.wire.name,
        )
        return None if self._is_refused(first) else first

    def has_worked(self, sent: KeepAlive, reply: ReplyState, status: int, now: float) -> bool:
        """Whether one that was sent at `now` has renewed the cache, by its reply.

        A refusal ends them for a day for that model, as does a reply that shows that the
        provider wrote output, or did not read the cache.
        """
        usage = reply.usage
        is_passing = status >= 500 or status in _NOT_A_REFUSAL
        if reply.error and is_passing:
            return False
        only_read = usage and not usage.output and 2 * usage.read >= usage.prompt
        if reply.error or not only_read:
            self._refused_at.put(_model_key(sent), now)
            return False
        return True

    def may_go(self, due: KeepAlive, now: float) -> bool:
        is_late = now >= due.last_use + due.model.cache_lifetime  # as after a laptop's sleep
        return not (is_late or self._is_refused(due))

    def _is_refused(self, keep_alive: KeepAlive) -> bool:
        refused_at = self._refused_at.get(_model_key(keep_alive))
        return refused_at is not None and keep_alive.last_use - refused_at < DAY


def _model_key(keep_alive: KeepAlive) -> str:
    return f"{keep_alive.provider} {keep_alive.model.name}"
