"""The engine: synchronous, with no network and no clock. Whatever fails, the request still goes."""

import logging
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from satchel.context import profiles
from satchel.context.items import Kind
from satchel.context.originals import Originals
from satchel.context.timing import Reason
from satchel.engine import lessons, summaries, tracing, words
from satchel.engine.checkpoints import Checkpoints, Past, merged
from satchel.engine.decision import Decider, News
from satchel.engine.log import Log, mask, reply_mark
from satchel.engine.reader import Reader
from satchel.engine.receipts import Totals, errand_receipt, receipt
from satchel.engine.remembering import Remembering
from satchel.engine.situation import Decision, Request, Situation, unchanged
from satchel.lru_cache import LruCache
from satchel.models import DAY
from satchel.settings import Settings
from satchel.store.archive import keep_originals
from satchel.store.interface import Archive, Receipt, Store, StoreError
from satchel.store.trace import Page
from satchel.text.clip import encodable
from satchel.text.jsonio import Json
from satchel.wire import refusals
from satchel.wire.base import ReplyState

logger = logging.getLogger("satchel")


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

    @property
    def summary_call(self) -> Json | None:
        """A call to make first, whose reply goes to `Engine.resume`."""
        return self.decision.summary_call if self.decision else None


class Engine:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        archive: Archive,
        project: str,
        notify: Callable[[str], None] = logger.warning,
        remembering: Remembering | None = None,
        recall_tool: str = "",
        take_receipt: Callable[[Receipt, Mapping[str, Page]], None] | None = None,
    ) -> None:
        self._take_receipt = take_receipt or store.add_receipt
        if settings.context.profile != "auto":
            profiles.named(settings.context.profile)
        self.settings, self.store, self.archive, self.project = settings, store, archive, project
        self.remembering, self.totals = remembering, Totals()
        self._notify, self._recall_tool = notify, recall_tool
        self._told: LruCache[bool] = LruCache(1_000)
        self._reader = Reader(project)
        self._checkpoints = Checkpoints(store)
        self._observing = settings.context.mode == "observe"
        self._decided = Checkpoints(store, "observed:") if self._observing else self._checkpoints
        self._words = words.Words(store, project)
        self._originals_checked: LruCache[tuple[str | None, int]] = LruCache(1_000)
        self._erased: str | None = None

    def prepare(self, request: Request) -> Prepared:
        """The request to send in place of the client's."""
        try:
            log = self._read(request)
            if log is None:
                return Prepared(request, request.body)
            past, healthy = self._find(log, request)
            situation = self._situation(request, log, past)
            aside = request.aside or log.steps[-1].holds(Kind.ASIDE)
            side = request.side or (aside and not request.refused_size)
            standing = unchanged(situation)
            try:
                if healthy and not side:
                    return self._decide(situation, standing)
            except Exception as error:
                self._failed(error, request)
            if not side:
                self._checkpoints.hold(log, request.label, standing.checkpoint, standing.layers)
            return self._render(situation, standing, standing, side)
        except Exception as error:
            self._failed(error, request)
            return Prepared(request, request.body)

    def resume(self, prepared: Prepared, reply: ReplyState) -> Prepared:
        """Takes the reply to an errand, and prepares the request again."""
        request, situation = prepared.request, prepared.situation
        model = situation and summaries.model_of(situation)
        if situation and model and reply.usage:
            entry = errand_receipt(situation, model, reply.usage, self.project)
            self.totals.add(entry)
            with suppress(StoreError):
                self._take_receipt(entry, {})
        if reply.error:
            self._tell("summary", "a summary call failed, so the derived state pack was used")
        answer = None if reply.error else mask(reply.text, request.secrets)
        return self.prepare(replace(request, answers=(*request.answers, answer)))

    def record(self, prepared: Prepared, reply: ReplyState) -> None:
        """Takes the provider's reply to a prepared request."""
        try:
            if prepared.situation and prepared.decision:
                self._record(prepared, prepared.situation, prepared.decision, reply)
        except Exception as error:
            self._failed(error, prepared.request)

    def recover(
        self, prepared: Prepared, error: str, *, status: int | None = None, resends: bool = True
    ) -> Prepared | None:
        """Another request to try after a refusal, or None if the refusal is the client's to see.

        `status` is the reply's HTTP status, or None if it is not known. Without `resends` the
        refusal is only learned from, for the client's own retry.
        """
        request, situation = replace(prepared.request, runs_errands=False), prepared.situation
        if not situation:
            return None
        if refusals.thinking_is_void(error):
            lessons.learn(self.store, request, situation.model.name, binds_thinking=True)
            again = self.prepare(replace(request, void_thinking=True))
            told = "thinking that was signed over another view; it went again without that thinking"
        elif (status == 413 or refusals.too_long(error)) and not self._observing:
            if window := refusals.stated_window(error):
                lessons.learn(self.store, request, situation.model.name, window=window)
            again = self.prepare(replace(request, refused_size=prepared.size))
            told = "a request as too long; it went again after a deeper cut"
        else:
            return None
        if again.body == prepared.body:
            return None
        if resends:
            self._tell(told, f"the provider refused {told}")
        return again

    def measure(self, request: Request) -> int:
        """The size of the request as it came, by our count."""
        log = self._read(request)
        return log.tokens if log else 0

    def _read(self, request: Request) -> Log | None:
        lineage = request.label if request.frozen else None
        return self._reader.read(
            request.wire, request.body, request.client, request.secrets, lineage
        )

    def _decide(self, situation: Situation, standing: Decision) -> Prepared:
        request, log, label = situation.request, situation.log, situation.request.label
        self._bring_back_originals(situation, standing)
        if self._observing:
            if standing.layers:
                self._checkpoints.save(log, label, standing.checkpoint, standing.layers, True)
            situation = replace(situation, past=self._decided.find(log, label))
        decision = Decider(situation, self._news(situation)).decide()
        if decision.summary_call:
            return Prepared(request, request.body, situation, decision)
        prepared = self._render(situation, decision, standing if self._observing else decision)
        if decision.files and not self._observing:
            self._keep(situation, decision.files)
        if label and log.reading.has_tools:
            self._words.save(log, label, merged(decision.layers), situation.first_new_step)
        again = situation.past.exact or request.void_thinking or request.refused_size
        overwrite = bool(again or situation.opens or self._observing)
        if not self._decided.save(log, label, decision.checkpoint, decision.layers, overwrite):
            # Another process decided first. What the store holds is what goes out.
            situation = replace(situation, past=self._checkpoints.find(log, label))
            return self._render(situation, unchanged(situation), unchanged(situation))
        if decision.checkpoint.cut == Reason.ASKED:
            with suppress(StoreError):
                self.store.clear_cut_request(situation.conversation)
        for key, message in decision.notices.items():
            self._tell(key, message)
        return prepared

    def _record(
        self, prepared: Prepared, situation: Situation, decision: Decision, reply: ReplyState
    ) -> None:
        log, label, checkpoint = situation.log, situation.request.label, decision.checkpoint
        edits, mark = merged(decision.layers), reply_mark(reply.first_call, reply.text)
        if len(log.steps) == 1 and not label:
            checkpoint = replace(checkpoint, conversation=log.name(mark))
        entry, pages = None, dict[str, Page]()
        if reply.usage and reply.usage.prompt:
            ratio = min(4.0, max(0.5, reply.usage.prompt / max(1, prepared.size)))
            checkpoint = replace(checkpoint, ratio=ratio)
            trace, pages = tracing.trace(situation, checkpoint, edits, reply.first_token_seconds)
            checkpoint = replace(checkpoint, page=trace.page, categories=trace.categories)
            sizes = {name: round(size * ratio) for name, size in trace.categories.items()}
            trace = replace(trace, categories=sizes, side=prepared.side)
            entry = receipt(situation, checkpoint, reply.usage, self.project, trace)
            self.totals.add(entry)
        if not prepared.side:
            self.totals.note_history(situation, checkpoint)
            self._decided.hold(log, label, checkpoint, decision.layers, mark)
            self._decided.save(log, label, checkpoint, decision.layers, True, mark)
        if entry:
            self._take_receipt(entry, pages if self.settings.store.keep_views else {})
        if self.remembering and not (prepared.side or self._observing):
            self.remembering.hand_over(situation, edits, reply.text, not reply.first_call)

    def _news(self, situation: Situation) -> News:
        label, remembering = situation.request.label, self.remembering
        restored = self._words.lost(situation.log, label) if label and situation.compacted else []
        focus = self.store.requested_cut(situation.conversation)
        focus = focus and encodable(mask(focus, situation.request.secrets))
        if not (remembering and remembering.serves(situation)):
            return News(restored, focus=focus)
        known = {} if situation.opens else merged(situation.past.layers).known
        return News(restored, remembering.changed(situation, known, self._tell), True, focus)

    def _render(
        self, situation: Situation, decision: Decision, sent: Decision, side: bool = False
    ) -> Prepared:
        request, log, edits = situation.request, situation.log, merged(sent.layers)
        body = request.body
        if edits:
            body = request.wire.write(body, log.view(edits), edits.guide, edits.cache_points)
        return Prepared(
            request, body, situation, decision, log.size(edits) + request.unseen_head, side
        )

    def _find(self, log: Log, request: Request) -> tuple[Past, bool]:
        """The log's past, and whether the store could be asked for it."""
        try:
            if (erased := self.store.deletions().erased) not in ("", self._erased):
                self._erased = erased
                for cache in (self._checkpoints, self._decided, self._words, self._reader):
                    cache.forget()
                self._originals_checked.clear()
            return self._checkpoints.find(log, request.label), True
        except StoreError as error:
            self._failed(error, request)
            return self._checkpoints.find(log, request.label, use_store=False), False

    def _situation(self, request: Request, log: Log, past: Past) -> Situation:
        model = lessons.model_for(self.store, self.settings, request, log.reading)
        if not model.known and model.dollars_per_million is None:
            self._tell(
                f"model:{model.name}",
                f"unknown model {model.name!r}: assuming a window of {model.window:,} tokens, and "
                f'showing tokens, not dollars; describe it under [models."{model.name}"]',
            )
        return Situation(
            request, log, past, model, self.settings, self.archive.folder, self._recall_tool
        )

    def _bring_back_originals(self, situation: Situation, standing: Decision) -> None:
        """Once a day, and after `gc`: marks what the edits point to as used, or writes it again."""
        stamp = (self.store.deletions().freed, int(situation.request.now // DAY))
        if self._originals_checked.get(situation.conversation) == stamp:
            return
        if (edits := merged(standing.layers)).originals:
            originals = Originals(situation.folder)
            situation.log.classify()
            originals.bring_back(
                situation.log.steps, words.as_items(edits.restored), edits.originals
            )
            self._keep(situation, originals.files)
        self._originals_checked.put(situation.conversation, stamp)

    def _keep(self, situation: Situation, files: dict[str, bytes]) -> None:
        keep_originals(
            self.store,
            self.archive,
            files,
            conversation=situation.conversation,
            project=self.project,
        )

    def _failed(self, error: Exception, request: Request) -> None:
        self.totals.fail()
        if isinstance(error, StoreError | OSError):
            self._tell("store", f"{error}. Requests still go; nothing new is hidden meanwhile")
            return
        logger.error(mask("".join(traceback.format_exception(error)), request.secrets))
        with suppress(Exception):  # the fault may lie in the store itself
            self.store.count_failure()
        self._tell(
            "failure",
            f"a request could not be managed ({type(error).__name__}) and went with no new edits; "
            "the details are in the log",
        )

    def _tell(self, key: str, message: str) -> None:
        if not self._told.get(key):
            self._told.put(key, True)
            self._notify(message)
