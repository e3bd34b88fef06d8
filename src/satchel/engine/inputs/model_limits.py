"""What a provider's refusals and replies have shown about a model."""

from contextlib import suppress
from dataclasses import replace

from satchel.base import models
from satchel.base.models import DAY, Model
from satchel.base.settings import NamedModel, Settings
from satchel.engine.position import RequestState
from satchel.engine.reading.log import digest
from satchel.engine.request import Request
from satchel.formats.wire import ParsedRequest
from satchel.store import LearnedLimits, Store, StoreError

# Servers are reconfigured, and to learn a window again costs only one refused request.
_WINDOW_SECONDS, _THINKING_SECONDS = DAY, 30 * DAY
_NO_SETTINGS = Settings()


def model_for(store: Store, settings: Settings, request: Request, parsed: ParsedRequest) -> Model:
    """The model as it is listed, as it has shown itself, and as the user describes it, who wins."""
    learned = _learned(store, request, parsed.model)
    model = models.describe(parsed.model, settings, request.now, learned.served_by)
    model = model.with_cache(parsed.cache_lifetime)
    age = request.now - learned.time
    described = settings.models.get(model.name.lower(), NamedModel())
    window_is_set = described.context_window or settings.model.context_window
    if learned.window and age < _WINDOW_SECONDS and not window_is_set:
        model = replace(model, window=min(model.window, learned.window))
    binds = model.binds_thinking or (learned.binds_thinking and age < _THINKING_SECONDS)
    return replace(model, binds_thinking=binds and not parsed.turn_opens_with_thinking)


def learn(store: Store, state: RequestState, stated_window: int | None, *, binds: bool) -> None:
    """Keeps what a refusal has said for certain: the window, or that thinking is bound."""
    if not (stated_window or binds):
        return
    request, name = state.request, state.model.name
    known = _learned(store, request, name)
    window = known.window if request.now - known.time < _WINDOW_SECONDS else None
    with suppress(StoreError):
        limits = replace(
            known,
            time=request.now,
            window=stated_window or window,
            binds_thinking=known.binds_thinking or binds,
        )
        store.save_model_limits(digest(request.provider, name), limits)


def with_served_model(store: Store, state: RequestState, served_by: str) -> RequestState:
    """Keeps which model answers to a name that no price list has, such as a deployment's."""
    request, name = state.request, state.model.name

    def is_listed(name: str) -> bool:
        return models.describe(name, _NO_SETTINGS, request.now).dollars_per_million is not None

    if served_by in ("", name) or is_listed(name) or not is_listed(served_by):
        return state
    known = _learned(store, request, name)
    if known.served_by == served_by:
        return state
    with suppress(StoreError):
        store.save_model_limits(digest(request.provider, name), replace(known, served_by=served_by))
    return replace(state, model=model_for(store, state.settings, request, state.log.parsed))


def _learned(store: Store, request: Request, name: str) -> LearnedLimits:
    with suppress(StoreError):
        return store.model_limits(digest(request.provider, name)) or LearnedLimits()
    return LearnedLimits()
