"""What a provider's refusals have shown about a model."""

import json
from contextlib import suppress
from dataclasses import replace

from satchel import models
from satchel.engine.log import digest
from satchel.engine.situation import Request
from satchel.models import Model
from satchel.settings import Settings
from satchel.store.gc import DAY
from satchel.store.interface import Store, StoreError
from satchel.text.jsonio import Json
from satchel.wire.base import Reading

_KEPT_DAYS = 30  # plans and servers change


def model_for(store: Store, settings: Settings, request: Request, reading: Reading) -> Model:
    model = models.describe(reading.model, settings, request.now)
    model = model.with_cache(reading.cache_lifetime)
    lesson = _known(store, request, model.name)
    can_strip = request.wire.strips_thinking and not reading.turn_opens_with_thinking
    return replace(
        model,
        window=min(model.window, lesson.get("window", model.window)),
        binds_thinking=can_strip and (model.binds_thinking or "binds_thinking" in lesson),
    )


def learn(store: Store, request: Request, model: str, lesson: Json) -> None:
    known = _known(store, request, model) | lesson | {"time": request.now}
    with suppress(StoreError):
        store.set_fact(_key(request, model), json.dumps(known))


def _known(store: Store, request: Request, model: str) -> Json:
    with suppress(StoreError):
        lesson: Json = json.loads(store.fact(_key(request, model)) or "{}")
        if request.now - lesson.get("time", 0) < _KEPT_DAYS * DAY:
            return lesson
    return {}


def _key(request: Request, model: str) -> str:
    return f"lesson:{digest(request.provider, model)}"
