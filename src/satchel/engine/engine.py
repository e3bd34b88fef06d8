"""The engine: synchronous, with no network and no clock. Whatever fails, the request still goes."""

import json
import logging
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from satchel import models
from satchel.context.edits import Edits, view
from satchel.context.items import Kind
from satchel.context.originals import Originals
from satchel.engine.checkpoints import Checkpoints, Past, merged
from satchel.engine.decision import Decider, Decision, Situation, unchanged
from satchel.engine.log import Log, Reader, digest, mask
from satchel.engine.tally import Tally, receipt
from satchel.engine.words import Words
from satchel.models import Model, Usage
from satchel.recent import Recent
from satchel.settings import Settings
from satchel.store.gc import DAY, ERASED, FREED
from satchel.store.interface import Archive, Store, StoreError
from satchel.text.jsonio import Json
from satchel.wire import refusals
from satchel.wire.base import Wire

FAILURES = "engine:failures"
_LESSON_DAYS = 30
logger = logging.getLogger("satchel")


@dataclass(frozen=True)
class Request:
    wire: Wire
    body: Json
    now: float
    label: str = ""  # the client's name for the conversation
    secrets: tuple[str, ...] = ()  # masked in all that is stored
    side: bool = False  # counting or compaction: the stored edits and no new ones
    provider: str = ""  # lessons about a model hold for one provider
    unseen_head: int = 0


@dataclass(frozen=True)
class Prepared:
    request: Request
    body: Json  # the request's own object where nothing was edited
    situation: Situation | None = None
    decision: Decision | None = None  # when observing, what would have been decided
    size: int = 0  # of `body`, by our count
    side: bool = False

    @property
    def changed(self) -> bool:
        return self.body is not self.request.body


class Engine:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        archive: Archive,
        project: str,
        notify: Callable[[str], None] = logger.warning,
    ) -> None:
        self.settings, self.store, self.archive, self.project = settings, store, archive, project
        self.tally = Tally()
        self._notify = notify
        self._told: Recent[bool] = Recent(1_000)
        self._reader = Reader(project)
        self._checkpoints = Checkpoints(store)
        self._observing = settings.context.mode == "observe"
        self._decided = Checkpoints(store, "observed:") if self._observing else self._checkpoints
        self._words = Words(store, project)
        self._originals_checked: Recent[tuple[str | None, int]] = Recent(1_000)
        self._erased: str | None = None

    def prepare(self, request: Request) -> Prepared:
        """The request to send in place of the client's."""
        return self._prepare(request)

    def measure(self, request: Request) -> int:
        """The size of the request as it came, by our count."""
        reading = request.wire.read(request.body)
        return self._reader.read(reading, request.secrets).size(Edits()) if reading else 0

    def record(self, prepared: Prepared, usage: Usage | None) -> None:
        """Takes the usage that the provider reported for a prepared request."""
        situation, decision = prepared.situation, prepared.decision
        if not (situation and decision and usage and usage.prompt):
            return
        try:
            ratio = min(4.0, max(0.5, usage.prompt / max(1, prepared.size)))
            entry = receipt(
                situation, decision.checkpoint, usage, ratio, self.project, prepared.side
            )
            self.tally.add(entry)
            if not prepared.side:
                if situation.log.reading.has_tools:
                    history = round(decision.checkpoint.meter.log_size * ratio)
                    self.tally.note_history(situation.label, history, situation.model.window)
                checkpoint = replace(decision.checkpoint, ratio=ratio)
                where = situation.log, situation.label, checkpoint, decision.layers
                self._decided.hold(*where)
                self._decided.save(*where, overwrite=True)
            self.store.add_receipt(entry)
        except Exception as error:
            self._failed(error, prepared.request)

    def recover(self, prepared: Prepared, error: str) -> Prepared | None:
        """Another request to try after a refusal, or None if the refusal is the client's to see."""
        request, situation = prepared.request, prepared.situation
        void = refusals.thinking_is_void(error)
        if not situation or not (void or (refusals.too_long(error) and not self._observing)):
            return None
        window = None if void else refusals.stated_window(error)
        lesson = {"binds_thinking": True} if void else {"window": window} if window else {}
        if lesson:
            with suppress(StoreError):
                known = self._lesson(request, situation.model.name) | lesson | {"time": request.now}
                self.store.set_fact(_lesson_key(request, situation.model.name), json.dumps(known))
        again = self._prepare(request, void=void, refused_size=None if void else prepared.size)
        if again.body == prepared.body:
            return None
        what = "thinking that was signed over another view" if void else "the request as too long"
        how = "without that thinking" if void else "after a deeper cut"
        self._tell(what, f"the provider refused {what}; Satchel sent it again {how}")
        return again

    def _prepare(
        self, request: Request, void: bool = False, refused_size: int | None = None
    ) -> Prepared:
        fallback = Prepared(request, request.body)
        try:
            reading = request.wire.read(request.body)
            if reading is None or not reading.items:
                return fallback
            log = self._reader.read(reading, request.secrets)
            past, healthy = self._find(log, request)
            situation = self._situation(log, past, request)
            side = request.side or (log.steps[-1].holds(Kind.ASIDE) and not refused_size)
            standing = unchanged(situation, void)
            try:
                if healthy and not side:
                    return self._decide(request, situation, standing, void, refused_size)
            except Exception as error:
                self._failed(error, request)
            if not side:
                self._checkpoints.hold(log, request.label, standing.checkpoint, standing.layers)
            standing.checkpoint = replace(standing.checkpoint, cut="", saving=0)
            return self._render(request, situation, standing, standing, side)
        except Exception as error:
            self._failed(error, request)
            return fallback

    def _decide(
        self,
        request: Request,
        situation: Situation,
        standing: Decision,
        void: bool,
        refused_size: int | None,
    ) -> Prepared:
        log, label, sent = situation.log, request.label, situation
        self._bring_back_originals(situation, standing)
        if self._observing:
            situation = replace(situation, past=self._decided.find(log, label))
        if refused_size:
            situation = _after_refusal(situation, refused_size)
        restored = self._words.restore(log, label) if label and situation.compacted else Edits()
        decision = Decider(situation).decide(restored, void)
        checkpoint = decision.checkpoint
        prepared = self._render(
            request, situation, decision, standing if self._observing else decision
        )
        if self._observing and standing.layers:
            self._checkpoints.save(log, label, standing.checkpoint, standing.layers, overwrite=True)
        elif decision.files and not self._observing:
            self.store.own(checkpoint.conversation, self.project, decision.files)
            self.archive.keep(decision.files)
        if label and log.reading.has_tools:
            new_from = (
                0
                if situation.past.step is None
                else min(situation.past.step + 1, len(log.steps) - 1)
            )
            self._words.save(log, label, merged(decision.layers), new_from)
        overwrite = situation.past.exact or len(log.steps) == 1 or void or bool(refused_size)
        if not self._decided.save(log, label, checkpoint, decision.layers, overwrite):
            # Another process decided first. What the store holds is what goes out.
            past = self._checkpoints.find(log, label)
            if past.exact or self._observing:
                sent = replace(sent, past=past)
                return self._render(request, sent, unchanged(sent), unchanged(sent))
            self._decided.save(log, label, checkpoint, decision.layers, overwrite=True)
        for key, message in decision.notices.items():
            self._tell(key, message)
        return prepared

    def _render(
        self,
        request: Request,
        situation: Situation,
        decision: Decision,
        sent: Decision,
        side: bool = False,
    ) -> Prepared:
        log, edits, body = situation.log, merged(sent.layers), request.body
        if edits:
            body = request.wire.write(body, log.reading.items, view(log.steps, edits), edits.guide)
        return Prepared(
            request, body, situation, decision, log.size(edits) + request.unseen_head, side
        )

    def _find(self, log: Log, request: Request) -> tuple[Past, bool]:
        try:
            if (erased := self.store.fact(ERASED)) not in (None, self._erased):
                self._erased = erased
                for cache in (self._checkpoints, self._decided, self._words):
                    cache.forget()
                self._originals_checked.clear()
            return self._checkpoints.find(log, request.label), True
        except StoreError as error:
            self._failed(error, request)
            return self._checkpoints.find(log, request.label, use_store=False), False

    def _situation(self, log: Log, past: Past, request: Request) -> Situation:
        return Situation(
            log=log,
            past=past,
            model=self._model(log, request),
            settings=self.settings,
            folder=self.archive.folder,
            label=request.label,
            now=request.now,
            unseen_head=request.unseen_head,
        )

    def _model(self, log: Log, request: Request) -> Model:
        reading = log.reading
        model = models.describe(reading.model, self.settings).with_cache(reading.cache_lifetime)
        if not model.known and model.dollars_per_million is None:
            self._tell(
                f"model:{model.name}",
                f"unknown model {model.name!r}: assuming a window of {model.window:,} tokens, and "
                f'showing tokens, not dollars; describe it under [models."{model.name}"]',
            )
        lesson = self._lesson(request, model.name)
        can_strip = request.wire.strips_thinking and not reading.turn_opens_with_thinking
        return replace(
            model,
            window=min(model.window, int(lesson.get("window") or model.window)),
            binds_thinking=can_strip and (model.binds_thinking or "binds_thinking" in lesson),
        )

    def _lesson(self, request: Request, model: str) -> Json:
        """What the provider's refusals have shown about a model. Plans and servers change."""
        with suppress(StoreError):
            lesson: Json = json.loads(self.store.fact(_lesson_key(request, model)) or "{}")
            if request.now - lesson.get("time", 0) < _LESSON_DAYS * DAY:
                return lesson
        return {}

    def _bring_back_originals(self, situation: Situation, standing: Decision) -> None:
        """Once a day, and after `gc`: marks what the edits point to as used, or writes it again."""
        conversation = standing.checkpoint.conversation
        stamp = (self.store.fact(FREED), int(situation.now // DAY))
        if self._originals_checked.get(conversation) == stamp:
            return
        if sources := merged(standing.layers).originals:
            originals = Originals(situation.folder)
            situation.log.explain()
            originals.bring_back(situation.log.steps, sources)
            self.store.own(conversation, self.project, originals.files)
            self.archive.keep(originals.files)
        self._originals_checked.put(conversation, stamp)

    def _failed(self, error: Exception, request: Request) -> None:
        self.tally.fail()
        if isinstance(error, StoreError):
            self._tell(
                "store", f"{error}. Requests still go; nothing new is hidden while that lasts"
            )
            return
        logger.error(mask("".join(traceback.format_exception(error)), request.secrets))
        with suppress(StoreError):
            self.store.increment(FAILURES)
        self._tell(
            "failure",
            f"a request could not be managed ({type(error).__name__}) and went with no new edits; "
            "the details are in satchel.log",
        )

    def _tell(self, key: str, message: str) -> None:
        if not self._told.get(key):
            self._told.put(key, True)
            self._notify(message)


def _lesson_key(request: Request, model: str) -> str:
    return f"lesson:{digest(request.provider, model)}"


def _after_refusal(situation: Situation, refused_size: int) -> Situation:
    """Unless the window that the provider named explains the refusal, this size is the limit."""
    if Decider(situation).budget.limit < refused_size:
        return situation
    checkpoint = replace(
        situation.past.checkpoint, ceiling=int(0.9 * refused_size), model=situation.model.name
    )
    return replace(situation, past=replace(situation.past, checkpoint=checkpoint))
