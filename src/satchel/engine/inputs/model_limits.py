"""What a provider's refusals and replies have shown about a model."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from satchel.base import models
from satchel.base.models import DAY, Model, Usage
from satchel.base.settings import NamedModel, Settings
from satchel.engine.position import RequestState
from satchel.engine.request import Request
from satchel.formats.wire import ParsedRequest
from satchel.store import Changes, LearnedLimits, Store, StoreError, digest

# Servers are reconfigured, and to learn a window again costs only one refused request.
_WINDOW_SECONDS = DAY
_HABIT_SECONDS = 30 * DAY
# Habits. Each has a key of its own, as older releases refuse a new field.
STRICT_TEMPLATE = "strict template"
_CACHES_UNASKED = "caches unasked"
_MISTRAL_FAMILY = re.compile(r"stral(?![a-z])", re.IGNORECASE)
_NO_SETTINGS = Settings()


def model_for(
    limits: Mapping[str, LearnedLimits], settings: Settings, request: Request, parsed: ParsedRequest
) -> Model:
    """The model as it is listed, as it has shown itself, and as the user describes it, who wins."""

    def has(habit: str) -> bool:
        shown = limits.get(digest(request.provider, parsed.model, habit))
        return shown is not None and request.now - shown.time < _HABIT_SECONDS

    learned = limits.get(digest(request.provider, parsed.model), LearnedLimits())
    model = models.describe(
        parsed.model, settings, request.now, learned.served_by, request.provider
    )
    if parsed.cache_lifetime or not has(_CACHES_UNASKED):
        model = model.with_cache(parsed.cache_lifetime)
    age = request.now - learned.time
    described = settings.models.get(model.name.lower(), NamedModel())
    window_is_set = described.context_window or settings.model.context_window
    window_holds = age < _WINDOW_SECONDS and not window_is_set
    if learned.window and window_holds:
        model = replace(model, window=min(model.window, learned.window))
    has_shown_it = learned.binds_thinking and age < _HABIT_SECONDS
    binds = model.binds_thinking or has_shown_it
    return replace(
        model,
        binds_thinking=binds and not parsed.turn_opens_with_thinking,
        strict_template=has(STRICT_TEMPLATE) or bool(_MISTRAL_FAMILY.search(model.name)),
    )


def learn(store: Store, state: RequestState, stated_window: int | None, *, binds: bool) -> None:
    """Keeps what a refusal has said for certain: the window, or that thinking is bound."""
    if not (stated_window or binds):
        return
    now = state.request.now
    known = state.loaded.limits.get(state.model_key, LearnedLimits())
    earlier_window = known.window if now - known.time < _WINDOW_SECONDS else None
    window = stated_window or earlier_window
    binds = known.binds_thinking or binds
    _save(store, state.model_key, replace(known, time=now, window=window, binds_thinking=binds))


def learn_habit(store: Store, state: RequestState, habit: str) -> dict[str, LearnedLimits]:
    """What has been learned, by its key."""
    key = digest(state.request.provider, state.log.parsed.model, habit)
    return _save(store, key, LearnedLimits(state.request.now))


def with_shown_cache(store: Store, state: RequestState, usage: Usage | None) -> RequestState:
    """The state with the model's usual cache, if a reply read one that was not asked for."""
    if state.log.parsed.cache_lifetime != 0 or state.model.cache_lifetime:
        return state
    if not (usage and usage.read):
        return state
    return _knowing(state, learn_habit(store, state, _CACHES_UNASKED))


def with_served_model(store: Store, state: RequestState, served_by: str) -> RequestState:
    """The state with the model that answers to a name that no price list has. That is kept."""
    request = state.request
    known = state.loaded.limits.get(state.model_key, LearnedLimits())

    def is_listed(name: str) -> bool:
        return models.describe(name, _NO_SETTINGS, request.now).dollars_per_million is not None

    if served_by in ("", state.model.name, known.served_by):
        return state
    if is_listed(state.model.name) or not is_listed(served_by):
        return state
    return _knowing(state, _save(store, state.model_key, replace(known, served_by=served_by)))


def _knowing(state: RequestState, learned: Mapping[str, LearnedLimits]) -> RequestState:
    loaded = replace(state.loaded, limits={**state.loaded.limits, **learned})
    model = model_for(loaded.limits, state.settings, state.request, state.log.parsed)
    return replace(state, loaded=loaded, model=model)


def _save(store: Store, key: str, learned: LearnedLimits) -> dict[str, LearnedLimits]:
    """What has been learned, by its key. It is stored if the store answers."""
    limits = {key: learned}
    with suppress(StoreError):
        store.commit(Changes(limits=limits))
    return limits
