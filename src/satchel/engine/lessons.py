"""What a provider's refusals have shown about a model."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from satchel import models
from satchel.engine.log import digest
from satchel.engine.situation import Request
from satchel.models import DAY, Model
from satchel.settings import Settings
from satchel.store.interface import LearnedLimits, Store, StoreError
from satchel.wire.base import ParsedRequest

_KEPT_DAYS = 30  # plans and servers change


def model_for(store: Store, settings: Settings, request: Request, reading: ParsedRequest) -> Model:
    model = models.describe(reading.model, settings, request.now)
    model = model.with_cache(reading.cache_lifetime)
    lesson = _known(store, request, model.name)
    can_strip = request.wire.strips_thinking and not reading.turn_opens_with_thinking
    return replace(
        model,
        window=min(model.window, lesson.window or model.window),
        binds_thinking=can_strip and (model.binds_thinking or lesson.binds_thinking),
    )


def learn(store: Store, request: Request, model: str, **lesson: Any) -> None:
    known = replace(_known(store, request, model), time=request.now, **lesson)
    with suppress(StoreError):
        store.save_model_limits(digest(request.provider, model), known)


def _known(store: Store, request: Request, model: str) -> LearnedLimits:
    with suppress(StoreError):
        lesson = store.model_limits(digest(request.provider, model))
        if lesson and request.now - lesson.time < _KEPT_DAYS * DAY:
            return lesson
    return LearnedLimits()
