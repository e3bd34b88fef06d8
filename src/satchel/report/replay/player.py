"""Plays a recorded run through the engine, and prices it with and without Satchel.

"Without" is the usage that the transcript records. "With" is that same usage less what the view
hides, plus the cache rewrites and look-ups that hiding causes. The client's own compactions are
on both sides, so a run that Satchel leaves alone costs the same on both.
"""

import math
import statistics
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import pairwise, zip_longest
from types import MappingProxyType
from typing import NamedTuple

from satchel.account import Pauses, RunningTotal, Tallies, receipt_for, side_of, with_splits
from satchel.base import models, paths
from satchel.base.cache_model import NO_USAGE, usage_of, with_cached, with_hidden
from satchel.base.conversation import ConversationId
from satchel.base.models import HOUR, Model, Usage
from satchel.base.settings import Retention, Settings
from satchel.engine import (
    FROM_TRANSCRIPTS,
    Attempt,
    Engine,
    OwnCall,
    Prepared,
    Purpose,
    Request,
    cache_of,
    title_of,
)
from satchel.formats.clients import client_named
from satchel.formats.transcripts import Run, Turn, reading_requests
from satchel.formats.wire import WIRES, ReplyState
from satchel.report.records import folder_name
from satchel.report.replay.logins import shows_a_plan, under_login
from satchel.report.replay.lookups import LookUps
from satchel.store import (
    FOLDER_NAME,
    Changes,
    Database,
    LearnedPauses,
    NoArchive,
    Page,
    Receipt,
    Trace,
)
from satchel.text.clip import encodable
from satchel.text.file_paths import file_name

_USUAL_HEAD = 12_000  # tokens of system prompt and tools, where no usage tells
_LOOK_UP_OUTPUT = 100
_STORED_WITH_THE_REPLY = Attempt(tentative=True)  # every recorded request was answered
# What the engine says of a request: its trace, why it was a cut, and its pages.
_UNTRACED: tuple[Trace, str, Mapping[str, Page]] = (Trace(), "", {})


@dataclass(frozen=True)
class Played:
    """What a run came to. As when observing, its billed side is the one without Satchel."""

    path: str
    client: str
    scripted: bool
    conversation: ConversationId
    title: str
    models: list[str]
    compactions: int  # the client's own
    tallies: Tallies


@dataclass
class Recording:
    """Receipts and pages of played runs, in memory, for the reports to read as they read a store.

    A run's project is the name of its folder, or else of its file.
    """

    store: Database = field(default_factory=lambda: Database(None))
    keeps_pages: bool = True
    originals: dict[str, bytes] | None = None  # filled, if given

    def add(self, receipt: Receipt, pages: Mapping[str, Page]) -> None:
        # No transcript has the tools' definitions; the one in the request is ours.
        kept = {
            id_: replace(page, entries=tuple(e for e in page.entries if e.role != "tool"))
            for id_, page in pages.items()
        }
        self.store.add_receipt(receipt, kept)


@dataclass
class _Archive(NoArchive):
    originals: dict[str, bytes] | None

    def keep(self, files: Mapping[str, bytes]) -> None:
        if self.originals is not None:
            self.originals.update(files)


class _NoTotal(RunningTotal):
    def add(self, receipt: Receipt) -> None:
        """A replay sums receipts of its own, and not the engine's."""


class Job(NamedTuple):
    """A run, and how it is to be played."""

    run: Run
    name: ConversationId = ConversationId("replay")
    on_plan: bool | None = None  # None to go by the transcript; a subagent's shows no login
    # The places of turns that only set the scene: another run counts them, or they lie outside
    # the period.
    copies: Container[int] = ()
    pauses: Pauses = MappingProxyType({})  # of the runs before it


class Player:
    def __init__(
        self, job: Job, settings: Settings, say: Callable[[str], None], recording: Recording | None
    ) -> None:
        run, self._name, on_plan, self._copies, pauses = job
        self._on_plan = (bool(run.parent) or shows_a_plan(run)) if on_plan is None else on_plan
        self.run = under_login(run, on_plan=self._on_plan)
        self.settings = _managing(settings, keeps_pages=bool(recording and recording.keeps_pages))
        self.receipts: list[Receipt] = []
        self._title = ""
        self._wire = WIRES[run.wire]
        self._recording = recording
        self._project = (recording and folder_name(run)) or encodable(file_name(run.path))
        folder = str(paths.home() / FOLDER_NAME / "replay")
        archive = _Archive(folder, recording.originals if recording else None)
        self._traced = _UNTRACED
        self._engine = Engine(
            self.settings,
            Database(None),
            archive,
            "replay",
            say,
            take_receipt=self._take,
            totals=_NoTotal(),
        )
        self._engine.store.commit(
            Changes(pauses={FROM_TRANSCRIPTS: LearnedPauses(0, dict(pauses))})
        )
        self._look_ups = LookUps()
        self._due: OwnCall | None = None
        self._last_prompt = 0  # of the last managed request
        self._cache_mark = {"type": "ephemeral"} | ({"ttl": "1h"} if shows_a_plan(self.run) else {})
        with reading_requests():
            self._counted = list(self._sizes())
        self._ratio, self._head = self._calibrate()

    def requests(self, *, written: bool = True) -> Iterator[Prepared]:
        """Each request as the engine prepares it. The run is played as they are taken.

        Unless they are `written`, their bodies are left as they came.
        """
        recorded = NO_USAGE
        with closing(self._engine.store):
            for at, turn in enumerate(self.run.turns):
                model = models.describe(turn.model, self.settings, turn.time)
                model = model.with_cache(HOUR if turn.usage.written_long else None)
                recorded = self._recorded(at, model, recorded.prompt)
                self._own_calls(until=turn.time, counts=at not in self._copies)
                yield self._play(at, model, recorded, written=written)
            ends_here = len(self.run.turns) - 1 not in self._copies
            self._own_calls(until=0 if self.run.parent else math.inf, counts=ends_here)

    def play(self) -> Played:
        """The sum of the whole run, of which at least one request counts."""
        for _ in self.requests(written=False):
            pass
        counting = (turn for at, turn in enumerate(self.run.turns) if at not in self._copies)
        return Played(
            self.run.path,
            self.run.client,
            self.run.scripted,
            self._name,
            self._title,
            sorted({receipt.model for receipt in self.receipts}),
            sum(turn.after_compaction for turn in counting),
            Tallies(self.receipts),
        )

    # Playing.

    def _own_calls(self, until: float, *, counts: bool) -> None:
        """Prices the keep-alives and notes that fall due before this time. No note has words."""
        while self._due:
            call = self._due
            is_due = call.due < until or call.is_urgent
            if not (is_due and self._engine.may_send(call, call.due)):
                break
            usage = call.likely_usage(self._last_prompt)
            self._due = self._engine.record_own(call, ReplyState(usage), 200, call.due)
            if counts:
                trace = Trace(summary=call.is_note, keep_alive=not call.is_note)
                self._keep(self._receipt(call.due, call.model, NO_USAGE, usage, trace), {})

    def _play(self, at: int, model: Model, recorded: Usage, *, written: bool) -> Prepared:
        """The request as prepared. If it counts its receipt is kept, after that of any look-up."""
        turn = self.run.turns[at]
        counted = self._counted[at]
        if turn.after_compaction:
            self._look_ups.forget()
        # What look-ups fetched is in no transcript, but it fills the window and brings on a cut.
        unseen = max(0, round(recorded.prompt / self._ratio) - counted) + self._look_ups.carried
        carried = round(self._look_ups.carried * self._ratio)
        self._traced = _UNTRACED
        request = self._request(turn, unseen, written=written)
        prepared = self._engine.prepare(request, _STORED_WITH_THE_REPLY)
        bare = self._with_cache_levers(prepared, self._managed(prepared, recorded, counted))
        laden = replace(bare, prompt=bare.prompt + carried, read=bare.read + carried)
        reply = ReplyState(laden, first_call=self.run.first_call(at))
        self._due = self._engine.record(prepared, reply)
        self._last_prompt = laden.prompt
        trace, cut, pages = self._traced
        trace = replace(trace, compaction="real") if turn.after_compaction else trace
        sizes = trace.categories
        if sizes:  # the engine took all that is unseen for head, though the head does not grow
            grown = max(0, round(unseen * trace.ratio) - self._head)
            sizes["head"] = max(0, sizes["head"] - grown)
            sizes["history"] += max(0, grown - carried)
            sizes["results"] += 0 if prepared.cut else carried
        fetched = round(self._look_ups.fetch(prepared) * self._ratio)
        if prepared.cut:
            self._look_ups.forget()
        if at in self._copies:
            return prepared
        if trace.user_spoke and prepared.state and prepared.decision:
            self._title = title_of(prepared.state.log, prepared.decision.edits) or self._title
        managed = bare if prepared.cut else laden
        if fetched:
            call = Usage(0, output=_LOOK_UP_OUTPUT, terms=managed.terms)
            look_up = usage_of(managed.prompt + fetched, managed.prompt, call)
            receipt = self._receipt(turn.time, model, NO_USAGE, look_up, Trace(look_up=True))
            self._keep(with_splits(receipt, model, NO_USAGE, look_up), {})
        receipt = replace(self._receipt(turn.time, model, recorded, managed, trace), cut=cut)
        self._keep(with_splits(receipt, model, recorded, managed), pages)
        return prepared

    def _request(self, turn: Turn, unseen_head: int = 0, *, written: bool = False) -> Request:
        wire = self._wire
        client = client_named(self.run.client)
        body = wire.recorded_request(turn.history, turn.model, turn.system)
        mark = {"cache_control": self._cache_mark}
        # With one in the head, a wire need not search the history for markers.
        tools = [tool | mark for tool in body["tools"]]
        return Request(
            wire,
            body | mark | {"tools": tools},
            turn.time,
            ConversationId(self.run.session or "replay"),
            purpose=Purpose.COUNT if turn.compaction else Purpose.REPLY,
            provider=wire.own_origin,
            on_plan=self._on_plan,
            allows_notes=True,
            frozen=True,
            is_sent=written,
            unseen_head=unseen_head,
            client=client,
            runs_once=bool(self.run.parent) or client.runs_once(self.run.origin),
        )

    # The usage of each side.

    def _sizes(self) -> Iterator[int]:
        """Each request's, in our tokens. One reading serves all the requests that it extends."""
        waiting = []
        for turn, later in zip_longest(self.run.turns, self.run.turns[1:]):
            waiting.append(turn)
            history = turn.history
            has_same_head = later and later.system == turn.system
            if has_same_head and later.history[: len(history)] == history:
                continue
            sizes = self._engine.measure(self._request(turn))
            for earlier in waiting:
                length = len(earlier.sent)
                # One that got no reply is read by itself.
                yield sizes.get(length) or self._engine.measure(self._request(earlier))[length]
            waiting = []

    def _calibrate(self) -> tuple[float, int]:
        """The provider's tokens for each of ours, and its tokens that every request starts with."""
        turns = zip(self.run.turns, self._counted, strict=True)
        sizes = [(turn.usage.prompt, counted) for turn, counted in turns if turn.usage.prompt]
        slopes = [(b - a) / (d - c) for (a, c), (b, d) in pairwise(sizes) if d - c > 300 and b > a]
        ratio = min(1.6, max(0.8, statistics.median(slopes))) if slopes else 1.0
        prompt, counted = min(sizes, default=(_USUAL_HEAD, 0))
        return ratio, max(0, round(prompt - counted * ratio))

    def _recorded(self, at: int, model: Model, last_prompt: int) -> Usage:
        """The usage without Satchel: the transcript's, or a likely one where it has none."""
        turn = self.run.turns[at]
        if turn.usage.prompt:
            return turn.usage
        prompt = self._head + round(self._counted[at] * self._ratio)
        pause = turn.time - self.run.turns[at - 1].time if at else math.inf
        is_warm = pause < model.cache_lifetime and last_prompt <= prompt
        return usage_of(prompt, last_prompt if is_warm else 0, Usage(0, output=turn.usage.output))

    def _managed(self, prepared: Prepared, recorded: Usage, counted: int) -> Usage:
        """The recorded usage, less what the view hides and with the rewrites that this causes."""
        state = prepared.state
        edits = prepared.decision.edits if prepared.decision else None
        if not (state and edits):
            return recorded
        # The provider may have billed less of the history than we count, as with old reasoning.
        scale = min(self._ratio, max(0, recorded.prompt - self._head) / max(1, counted))
        hidden = counted + prepared.request.unseen_head - prepared.size
        drops_thinking = edits.drop_thinking_through != state.match.edits.drop_thinking_through
        is_rewritten = drops_thinking or prepared.cut or state.rules.restores_words
        cached = min(recorded.read, self._head)
        if recorded.read > cached and not is_rewritten:
            before = state.match.checkpoint.account
            cached = max(cached, recorded.read - round((before.log_size - before.size) * scale))
        return with_hidden(recorded, round(hidden * scale), cached)

    def _with_cache_levers(self, prepared: Prepared, usage: Usage) -> Usage:
        """The usage as keep-alives and a longer lifetime would have changed it."""
        if not (prepared.state and prepared.decision):
            return usage
        cache = cache_of(prepared.state)
        if not cache.warm_for_client_alone:
            warm = self._head if cache.head_is_warm else 0
            if cache.history_is_warm and not prepared.cut:
                warm = self._last_prompt
            usage = with_cached(usage, max(usage.read, warm))
        if cache.lifetimes.long_history:
            return replace(usage, written_long=usage.written)
        if cache.lifetimes.long_head:
            unread_head = max(0, self._head - usage.read)
            return replace(usage, written_long=min(usage.written, unread_head))
        if usage.written_long:
            return replace(usage, written_long=min(usage.written_long, usage.written))
        return usage

    # Receipts.

    def _take(self, receipt: Receipt, pages: Mapping[str, Page]) -> None:
        """Takes the engine's description of a request. The transcript knows its bill better."""
        self._traced = receipt.trace, receipt.cut, pages

    def _receipt(
        self, time: float, model: Model, recorded: Usage, managed: Usage, trace: Trace
    ) -> Receipt:
        trace = replace(trace, on_plan=self._on_plan, branch=encodable(self.run.branch))
        receipt = receipt_for(time, self._project, self._name, model, recorded, trace)
        return replace(
            receipt, model=encodable(model.name), observed=True, estimated=side_of(managed, model)
        )

    def _keep(self, receipt: Receipt, pages: Mapping[str, Page]) -> None:
        self.receipts.append(receipt)
        if self._recording:
            self._recording.add(receipt, pages)


def _managing(settings: Settings, *, keeps_pages: bool) -> Settings:
    """The settings for a replay, which manages every run and keeps nothing in the user's store."""
    mode = "manage" if settings.context.mode == "observe" else settings.context.mode
    context = settings.context.model_copy({"mode": mode, "trial_share": 0})
    return settings.model_copy({"context": context, "store": Retention(keep_views=keeps_pages)})
