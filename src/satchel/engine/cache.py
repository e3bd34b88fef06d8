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
    """The cache that this request finds, with the lifetimes that it is to ask for."""
    earlier = state.match.checkpoint
    model = state.model
    now = state.request.now
    if state.rules.starts_afresh:
        return _with(state, replace(earlier.lifetimes, long_history=False), Cache(model))
    if state.position is Position.JOINED:  # its last request is probably in the cache
        warm = bool(model.cache_lifetime)
        return Cache(model, Lifetimes(), warm, warm, warm)
    same_head = (earlier.model, earlier.head) == (model.name, state.log.head_key)
    note = state.note
    noted_at = note.began if note.renews_cache else 0
    before = earlier.lifetimes
    idle = now - max(earlier.time, state.kept_warm.at, noted_at)
    found = Cache(
        model,
        history_is_warm=same_head
        and idle < (HOUR if before.long_history else model.cache_lifetime),
        head_is_warm=same_head and idle < (HOUR if before.long_head else model.cache_lifetime),
        warm_for_client_alone=same_head and now - earlier.time < model.cache_lifetime,
    )
    account = earlier.account
    head = state.head_size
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
    choice = state.settings.cache.keep_alive
    request = state.request
    is_of_use = request.goes_to_the_maker and "warms_its_cache" not in request.client.habits
    wanted = choice == "on" or (choice == "auto" and is_of_use)
    return wanted and _may_act(state)


def may_choose_lifetime(state: RequestState) -> bool:
    """Whether Satchel may: not on a subscription, nor where the request or the user names one."""
    own = state.settings.models.get(state.model.name.lower())
    is_in_settings = own is not None and own.cache_lifetime is not None
    user_has_chosen = is_in_settings or state.request.user_choices.cache_lifetime_is_set
    is_open = state.log.parsed.leaves_lifetime_open and not user_has_chosen
    wanted = state.settings.cache.choose_lifetime and state.request.goes_to_the_maker
    return wanted and is_open and _may_act(state)


def _may_act(state: RequestState) -> bool:
    return state.request.allows_own_calls and not state.observes


def _with(state: RequestState, lifetimes: Lifetimes, cache: Cache) -> Cache:
    if not may_choose_lifetime(state):
        return cache
    model = cache.model.with_cache(HOUR) if lifetimes.long_history else cache.model
    return replace(cache, model=model, lifetimes=lifetimes)
