"""What a provider's refusals have shown about a model."""

from contextlib import suppress
from dataclasses import replace

from satchel import models
from satchel.engine.position import RequestState
from satchel.engine.reading.log import digest
from satchel.engine.request import Request
from satchel.models import DAY, Model
from satchel.settings import NamedModel, Settings
from satchel.store import LearnedLimits, Store, StoreError
from satchel.wire import ParsedRequest

# Servers are reconfigured, and to learn a window again costs only one refused request.
_WINDOW_SECONDS, _THINKING_SECONDS = DAY, 30 * DAY


def model_for(store: Store, settings: Settings, request: Request, parsed: ParsedRequest) -> Model:
    """The model as it is listed, as it has shown itself, and as the user describes it, who wins."""
    model = models.describe(parsed.model, settings, request.now).with_cache(parsed.cache_lifetime)
    learned = _learned(store, request, model.name)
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
        limits = LearnedLimits(request.now, stated_window or window, known.binds_thinking or binds)
        store.save_model_limits(digest(request.provider, name), limits)


def _learned(store: Store, request: Request, name: str) -> LearnedLimits:
    with suppress(StoreError):
        return store.model_limits(digest(request.provider, name)) or LearnedLimits()
    return LearnedLimits()
