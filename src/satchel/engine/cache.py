"""What of a conversation is in the provider's cache when a request comes, and for how long."""

from dataclasses import dataclass, replace

from satchel.base.models import HOUR, Model
from satchel.context.lifetimes import Lifetimes
from satchel.engine.position import Position, RequestState

MOST_KEEP_ALIVES = 2  # in one pause
KEEP_ALIVE_MARGIN = 15  # seconds before the cache would expire


@dataclass(frozen=True)
class Cache:
    """The defaults are those of a first request."""

    model: Model  # with the prices and the lifetime that the view's history is cached under
    lifetimes: Lifetimes = Lifetimes()  # noqa: RUF009  (it is frozen)
    history_is_warm: bool = False
    head_is_warm: bool = False
    warm_for_client_alone: bool = False  # with no keep-alive and no longer lifetime


def cache_of(state: RequestState) -> Cache:
    earlier, model, now = state.match.checkpoint, state.model, state.request.now
    if state.rules.starts_afresh:
        return _with(state, replace(earlier.lifetimes, long_history=False), Cache(model))
    if state.position is Position.JOINED:  # its last request is probably in the cache
        warm = bool(model.cache_lifetime)
        return Cache(model, Lifetimes(), warm, warm, warm)
    same_head = (earlier.model, earlier.head) == (model.name, state.log.head_key)
    note = state.note.progress
    noted_at = note.began if note and note.renews_cache else 0
    before, idle = earlier.lifetimes, now - max(earlier.time, state.kept_warm.at, noted_at)
    found = Cache(
        model,
        history_is_warm=same_head
        and idle < (HOUR if before.long_history else model.cache_lifetime),
        head_is_warm=same_head and idle < (HOUR if before.long_head else model.cache_lifetime),
        warm_for_client_alone=same_head and now - earlier.time < model.cache_lifetime,
    )
    account, head = earlier.account, state.head_size
    renewals = MOST_KEEP_ALIVES if may_keep_alive(state) else 0
    chosen = before.after(
        now - earlier.time,
        model,
        bridged=model.cache_lifetime + renewals * (model.cache_lifetime - KEEP_ALIVE_MARGIN),
        head=head,
        history=max(0, account.after_a_pause - head),
        new=state.log.tokens + state.request.unseen_head - account.log_size,
    )
    return _with(state, chosen, found)


def last_moment(lifetime: float) -> float:
    """The seconds after its last use at which a cache can still safely be read."""
    return lifetime - min(KEEP_ALIVE_MARGIN, lifetime / 4)


def may_keep_alive(state: RequestState) -> bool:
    choice, request = state.settings.cache.keep_alive, state.request
    wanted = choice == "on" or (choice == "auto" and state.request.goes_to_the_maker)
    return wanted and request.allows_own_calls and state.settings.context.mode != "observe"


def may_choose_lifetime(state: RequestState) -> bool:
    """Not on a subscription, and not where the request or the user's settings name one."""
    own = state.settings.models.get(state.model.name.lower())
    return (
        state.settings.cache.choose_lifetime
        and state.request.allows_own_calls
        and state.log.parsed.leaves_lifetime_open
        and not state.request.user_choices.cache_lifetime_is_set
        and not (own and own.cache_lifetime is not None)
        and state.settings.context.mode != "observe"
        and state.request.goes_to_the_maker
    )


def _with(state: RequestState, lifetimes: Lifetimes, cache: Cache) -> Cache:
    if not may_choose_lifetime(state):
        return cache
    model = cache.model.with_cache(HOUR) if lifetimes.long_history else cache.model
    return replace(cache, model=model, lifetimes=lifetimes)
