"""Plays a recorded run through the engine, and prices it with and without Satchel.

"Without" is the usage that the transcript records. "With" is that same usage less what the view
hides, plus the cache rewrites and look-ups that hiding causes. The client's own compactions are
on both sides, so a run that Satchel leaves alone costs the same on both.
"""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

from satchel.base import models, paths
from satchel.base.conversation import ConversationId
from satchel.base.models import HOUR, Model, Usage
from satchel.base.settings import Retention, Settings
from satchel.engine import Engine, OwnCall, Prepared, Purpose, Request, cache_of, with_splits
from satchel.formats.clients import client_named
from satchel.formats.transcripts import Run, Turn, reading_requests
from satchel.formats.wire import WIRES, ReplyState
from satchel.report.replay.logins import Login, login_of, under
from satchel.report.replay.lookups import LookUps
from satchel.store import FOLDER_NAME, TITLE_PAGE, Database, NoArchive, Page, Receipt, Trace
from satchel.text.clip import encodable
from satchel.text.file_paths import file_name

_USUAL_HEAD = 12_000  # tokens of system prompt and tools, where no usage tells
_LOOK_UP_OUTPUT = 100


@dataclass
class Played:
    """As when observing, the side of a receipt without Satchel is the real one."""

    path: str
    client: str
    scripted: bool
    receipts: list[Receipt] = field(default_factory=list)
    title: str = ""
    compactions: int = 0  # the client's own


def _id_of(run: Run) -> ConversationId:
    """A subagent's run goes under its parent."""
    own = encodable(run.session or file_name(run.path).partition(".")[0])
    return ConversationId.named(*filter(None, (encodable(run.parent), own)))


@dataclass
class Recording:
    """Receipts and pages of played runs, in memory, for the reports to read as they read a store.

    A run's project is its file's name.
    """

    store: Database = field(default_factory=lambda: Database(None))
    keeps_pages: bool = True
    originals: dict[str, bytes] | None = None  # filled, if given
    _names: Counter[str] = field(default_factory=Counter)

    def name(self, run: Run) -> ConversationId:
        """A name that is taken gets a number."""
        name = _id_of(run)
        self._names[name] += 1
        return name if self._names[name] == 1 else ConversationId(f"{name} ({self._names[name]})")


@dataclass(frozen=True)
class _Archive(NoArchive):
    originals: dict[str, bytes] | None

    def keep(self, files: Mapping[str, bytes]) -> None:
        if self.originals is not None:
            self.originals.update(files)


class Player:
    def __init__(
        self,
        run: Run,
        settings: Settings,
        notify: Callable[[str], None],
        recording: Recording | None = None,
        login: Login | None = None,
    ) -> None:
        """With no `login`, it is the one that the transcript shows; a subagent's shows none."""
        self._login = login or (Login.PLAN if run.parent else login_of(run))
        run = under(self._login, run)
        mode = "manage" if settings.context.mode == "observe" else settings.context.mode
        context = settings.context.model_copy(update={"mode": mode, "trial_share": 0})
        settings = settings.model_copy(update={"context": context, "store": Retention()})
        self.run, self.settings, self._wire = run, settings, WIRES[run.wire]
        self.played = Played(run.path, run.client, run.scripted)
        self._recording, self._name = (
            recording,
            recording.name(run) if recording else _id_of(run),
        )
        folder = str(paths.home() / FOLDER_NAME / "replay")
        archive = _Archive(folder, recording.originals if recording else None)
        self._held: tuple[Receipt, Mapping[str, Page]] | None = None
        self._engine = Engine(
            settings, Database(None), archive, "replay", notify, take_receipt=self._hold
        )
        self._look_ups = LookUps()
        self._due: OwnCall | None = None
        self._last_prompt = 0  # of the last managed request
        self._long_cache = any(turn.usage.written_long for turn in run.turns)
        with reading_requests():
            self._counted = [self._engine.measure(self._request(turn, 0)) for turn in run.turns]
        self._ratio, self._head = self._calibrate()

    def requests(self, copies: Container[int] = ()) -> Iterator[Prepared]:
        """Plays the run, one request for each step of the iteration.

        `copies` are the places of turns that only set the scene: another run counts them, or they
        lie outside the period.
        """
        last, ends_here = (0.0, 0), len(self.run.turns) - 1 not in copies
        try:
            for at, (turn, counted) in enumerate(zip(self.run.turns, self._counted, strict=True)):
                model = models.describe(turn.model, self.settings, turn.time)
                model = model.with_cache(HOUR if turn.usage.written_long else None)
                recorded = self._recorded(turn, counted, model, *last)
                self._own_calls(until=turn.time, counts=at not in copies)
                prepared, managed, look_up = self._play(at, recorded)
                if at not in copies:
                    if look_up:
                        likely = Trace(look_up=True)
                        self._keep(self._receipt(turn.time, model, Usage(0), look_up, likely), {})
                    self._record(turn, model, recorded, managed)
                last = turn.time, recorded.prompt
                yield prepared
            self._own_calls(until=0 if self.run.parent else math.inf, counts=ends_here)
        finally:
            self._engine.store.close()

    def _own_calls(self, until: float, *, counts: bool) -> None:
        """Prices the keep-alives and notes that fall due before this time. No note has words."""
        while (call := self._due) and (call.due < until or call.is_urgent):
            usage = call.likely_usage(self._last_prompt)
            if not self._engine.may_send(call, call.due):
                break
            self._due = self._engine.record_own(call, ReplyState(usage), 200, call.due)
            if counts:
                trace = Trace(summary=call.is_note, keep_alive=not call.is_note)
                self._keep(self._receipt(call.due, call.request.model, Usage(0), usage, trace), {})

    def _play(self, at: int, recorded: Usage) -> tuple[Prepared, Usage, Usage | None]:
        """The request as prepared, its usage, and that of a look-up. None if it needs none."""
        turn, counted = self.run.turns[at], self._counted[at]
        if turn.after_compaction:
            self._look_ups.forget()
        # What look-ups fetched is in no transcript, but it fills the window and brings on a cut.
        unseen = max(0, round(recorded.prompt / self._ratio) - counted) + self._look_ups.carried
        carried = round(self._look_ups.carried * self._ratio)
        self._held = None
        prepared = self._engine.prepare(self._request(turn, unseen))
        bare = self._with_cache_levers(prepared, self._managed(prepared, recorded, counted))
        laden = replace(bare, prompt=bare.prompt + carried, read=bare.read + carried)
        reply = ReplyState(laden, first_call=self._first_call(at))
        self._due, self._last_prompt = self._engine.record(prepared, reply), laden.prompt
        self._recount(carried, still_carried=not prepared.cut)
        fetched = round(self._look_ups.fetch(prepared) * self._ratio)
        if prepared.cut:
            self._look_ups.forget()
        managed = bare if prepared.cut else laden
        size = managed.prompt + fetched
        look_up = Usage(size, managed.prompt, fetched, _LOOK_UP_OUTPUT, terms=managed.terms)
        return prepared, managed, look_up if fetched else None

    def _first_call(self, at: int) -> str:
        """The id of the first call in the reply to this request, as the next request shows it."""
        turn, *later = self.run.turns[at : at + 2]
        added = later[0].history[len(turn.history) :] if later else []
        parsed = self._wire.read(self._wire.recorded_request("", "", added, long_cache=False))
        return next((item.call_id for item in parsed.items if item.call_id), "") if parsed else ""

    def _with_cache_levers(self, prepared: Prepared, usage: Usage) -> Usage:
        """The usage as keep-alives and a longer lifetime would have changed it."""
        if not (prepared.state and prepared.decision):
            return usage
        cache, cached, read = cache_of(prepared.state), usage.read + usage.written, usage.read
        if not cache.warm_for_client_alone:
            whole = cache.history_is_warm and not prepared.cut
            warm = self._last_prompt if whole else self._head if cache.head_is_warm else 0
            read = max(read, min(cached, warm))
        long = cached if cache.lifetimes.long_history else min(cached, self._head)
        if cache.lifetimes.long_head:
            usage = replace(usage, written_long=max(0, long - read))
        elif usage.written_long:
            usage = replace(usage, written_long=min(usage.written_long, cached - read))
        return replace(usage, read=read, written=cached - read)

    def _recount(self, carried: int, *, still_carried: bool) -> None:
        """The engine took the tokens of look-ups for part of the head. They are results."""
        if self._held and (sizes := self._held[0].trace.categories):
            sizes["head"] = max(0, sizes["head"] - carried)
            sizes["results"] += carried if still_carried else 0

    def _hold(self, receipt: Receipt, pages: Mapping[str, Page]) -> None:
        """Holds a receipt for `_record`, which puts the transcript's usage in for an estimate."""
        self._held = receipt, pages

    def _record(self, turn: Turn, model: Model, recorded: Usage, managed: Usage) -> None:
        trace, cut, pages = Trace(), "", dict(self._held[1] if self._held else {})
        if self._held:
            trace, cut = self._held[0].trace, self._held[0].cut
        receipt = replace(self._receipt(turn.time, model, recorded, managed, trace), cut=cut)
        self._keep(with_splits(receipt, model, managed, recorded), pages)
        self.played.compactions += 1 if turn.after_compaction else 0
        if TITLE_PAGE in pages:
            self.played.title = pages[TITLE_PAGE].entries[0].text

    def _receipt(
        self, time: float, model: Model, without: Usage, managed: Usage, trace: Trace
    ) -> Receipt:
        on_plan, branch = self._login is Login.PLAN, encodable(self.run.branch)
        return Receipt(
            time=time,
            project=encodable(file_name(self.run.path)),
            conversation=self._name,
            model=encodable(model.name),
            observed=True,
            cut="",
            tokens=managed.prompt,
            unmanaged_tokens=without.prompt,
            cache_read=without.read,
            cache_written=without.written,
            output=without.output,
            cost=model.cost(managed),
            unmanaged_cost=model.cost(without),
            dollars_per_million=model.dollars_per_million,
            trace=replace(trace, other_input=without.other_input, on_plan=on_plan, branch=branch),
        )

    def _keep(self, receipt: Receipt, pages: Mapping[str, Page]) -> None:
        self.played.receipts.append(receipt)
        if self._recording:
            # No transcript has the tools' definitions; the one in the request is ours.
            kept = {
                id_: replace(page, entries=tuple(e for e in page.entries if e.role != "tool"))
                for id_, page in pages.items()
                if self._recording.keeps_pages
            }
            self._recording.store.add_receipt(receipt, kept)

    def _request(self, turn: Turn, unseen_head: int) -> Request:
        wire = self._wire
        body = wire.recorded_request(
            turn.model, turn.system, turn.history, long_cache=self._long_cache
        )
        label = ConversationId(self.run.session or "replay")
        return Request(
            wire,
            body,
            turn.time,
            label,
            purpose=Purpose.COUNT if turn.compaction else Purpose.REPLY,
            provider=wire.own_origin,
            allows_own_calls=self._login is Login.KEY,
            on_plan=self._login is Login.PLAN,
            allows_notes=True,
            frozen=True,
            unseen_head=unseen_head,
            client=client_named(self.run.client),
        )

    def _calibrate(self) -> tuple[float, int]:
        """The provider's tokens for each of ours, and its tokens that every request starts with."""
        turns = zip(self.run.turns, self._counted, strict=True)
        sizes = [(turn.usage.prompt, counted) for turn, counted in turns if turn.usage.prompt]
        slopes = [(b - a) / (d - c) for (a, c), (b, d) in pairwise(sizes) if d - c > 300 and b > a]
        ratio = min(1.6, max(0.8, statistics.median(slopes))) if slopes else 1.0
        prompt, counted = min(sizes, default=(_USUAL_HEAD, 0))
        return ratio, max(0, round(prompt - counted * ratio))

    def _recorded(
        self, turn: Turn, counted: int, model: Model, last_time: float, last_prompt: int
    ) -> Usage:
        if turn.usage.prompt:
            return turn.usage
        prompt = self._head + round(counted * self._ratio)
        warm = turn.time - last_time < model.cache_lifetime and last_prompt <= prompt
        read = last_prompt if warm else 0
        return Usage(prompt, read, prompt - read, turn.usage.output)

    def _managed(self, prepared: Prepared, recorded: Usage, counted: int) -> Usage:
        state, decision = prepared.state, prepared.decision
        if not (state and decision and decision.edits):
            return recorded
        # The provider may have billed less of the history than we count, as with old reasoning.
        scale = min(self._ratio, max(0, recorded.prompt - self._head) / max(1, counted))
        hidden = counted + prepared.request.unseen_head - prepared.size
        prompt = recorded.prompt - round(hidden * scale)
        before = state.match.checkpoint.account
        read = min(recorded.read, self._head)
        same_thinking = (
            state.match.edits.drop_thinking_through == decision.edits.drop_thinking_through
        )
        if (
            same_thinking
            and not (prepared.cut or state.rules.restores_words)
            and recorded.read > read
        ):
            read = max(read, recorded.read - round((before.log_size - before.size) * scale))
        read = min(read, prompt)
        uncached = recorded.prompt - recorded.read - recorded.written
        written = max(0, prompt - read - uncached) if recorded.written else 0
        return replace(
            recorded,
            prompt=prompt,
            read=read,
            written=written,
            # What is written again lives as long as what the client wrote.
            written_long=recorded.written_long
            and recorded.written_long * written // recorded.written,
            other_rounds=tuple(
                _less(each, recorded.prompt - prompt) for each in recorded.other_rounds
            ),
        )


def _less(usage: Usage, hidden: int) -> Usage:
    """Another round on the same history. What is hidden is old, so it comes off the cached part."""
    prompt = max(usage.written, usage.prompt - hidden)
    return replace(usage, prompt=prompt, read=max(0, usage.read - max(0, usage.prompt - prompt)))
