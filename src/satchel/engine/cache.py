"""What of a conversation is in the provider's cache when a request comes, and for how long."""

import math
from dataclasses import dataclass, replace

from satchel.base.models import HOUR, Model
from satchel.engine.checkpoints import Lifetimes
from satchel.engine.learning import habit_of
from satchel.engine.position import Position, RequestState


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
        return Cache(model)
    if state.position is Position.JOINED:  # its last request is probably in the cache
        warm = bool(model.cache_lifetime)
        return Cache(model, Lifetimes(), warm, warm, warm)
    same_head = (earlier.model, earlier.head) == (model.name, state.log.head_key)
    note = state.note
    noted_at = note.began if note.renews_cache else 0
    before = earlier.lifetimes
    idle = now - max(earlier.time, state.kept_warm.at, noted_at)
    head_idle = min(idle, now - state.head_kept_warm.at)
    found = Cache(
        model,
        history_is_warm=same_head
        and idle < (HOUR if before.long_history else model.cache_lifetime),
        head_is_warm=same_head and head_idle < (HOUR if before.long_head else model.cache_lifetime),
        warm_for_client_alone=same_head and now - earlier.time < model.cache_lifetime,
    )
    if not may_choose_lifetime(state):
        return found
    chosen = _lifetimes(state, found)
    if not found.warm_for_client_alone:
        chosen = replace(chosen, paused_at=earlier.account.log_size)
    model = model.with_cache(HOUR) if chosen.long_history else model
    return replace(found, model=model, lifetimes=chosen)


def _lifetimes(state: RequestState, found: Cache) -> Lifetimes:
    """The most gainful of those whose dearer write the guard allows.

    What is cached already gains no longer life, so an hour begins only where the cache is lost.
    """
    before = state.match.checkpoint.lifetimes
    if found.history_is_warm and not before.long_history:
        return before
    model = state.model
    account = state.match.checkpoint.account
    habit = habit_of(state, model, False, True)
    head = state.head_size
    history = max(0, account.after_a_pause - head)
    for_keep_alives = math.inf if may_keep_alive(state) else 0
    growth = account.log_size - before.paused_at
    on_head = habit.gain_of_an_hour(head)
    short = sum(
        habit.best_plan(size, at_stake, for_keep_alives).gain
        for size, at_stake in ((head, head), (account.size - head, history))
    )
    mixed = on_head + habit.best_plan(account.size, history, for_keep_alives).gain
    long = on_head + habit.gain_of_an_hour(history, growth)

    room = account.room(habit.bearable_loss) - state.spent_in_pause
    premium = model.long_write - model.short_write
    new_head = 0 if found.head_is_warm else head
    cached = account.size if found.history_is_warm else head
    unread = new_head + state.size_with(state.match.edits) - cached
    if long > max(short, mixed) and premium * unread <= room:
        return replace(before, long_head=True, long_history=True)
    head_pays = mixed > short and premium * head <= room
    long_head = before.long_head if found.head_is_warm else head_pays
    return replace(before, long_head=long_head, long_history=False)


def may_keep_alive(state: RequestState) -> bool:
    choice = state.settings.cache.keep_alive
    request = state.request
    is_of_use = request.goes_to_the_maker and "warms_its_cache" not in request.client.habits
    wanted = choice == "on" or (choice == "auto" and is_of_use)
    return wanted and request.allows_keep_alives and _may_act(state)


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
