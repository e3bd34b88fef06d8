"""Plays many transcripts, and decides which of their requests count. Many go to other processes."""

import math
import multiprocessing
import os
import signal
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from satchel.account import Pauses, with_pauses
from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.base.settings import Settings
from satchel.engine import pauses_in, warm_up
from satchel.formats import transcript_places, transcripts
from satchel.formats.known_clients import any_client
from satchel.formats.transcripts import Run, SeenRequests, TranscriptError, reading_requests
from satchel.report.replay.example import example
from satchel.report.replay.logins import shows_a_plan
from satchel.report.replay.managed_runs import managed_names, shows_a_cut
from satchel.report.replay.player import Job, Played, Player, Recording
from satchel.text.clip import encodable, listed
from satchel.text.file_paths import file_name

LEAST_FILES = 20  # for fewer, one process is as quick
_MOST_WORKERS = 8  # one process reads the transcripts, and cannot feed more
_IS_A_PLAN = {"key": False, "plan": True, "subscription": True}
_Outcome = tuple[Played | str, list[str]]  # the figures or why there are none, and notices


@dataclass
class LeftOut:
    """What the transcripts hold and the figures do not."""

    skipped: list[str] = field(default_factory=list)  # each broken line or file, with the cause
    managed: list[str] = field(default_factory=list)  # the paths of runs that were already managed
    copied_requests: int = 0  # repeats of requests that another run counts


class Batch:
    """The transcripts in some files and folders, or with none named, the user's own."""

    def __init__(
        self, paths: list[Path] | None, say: Callable[[str], None], *, or_example: bool = False
    ) -> None:
        self.files = transcript_places.find(paths or transcript_places.own_transcripts())
        self._say = say
        self._or_example = or_example
        self.played: list[Played] = []
        self.left_out = LeftOut()

    def runs(self, files: Iterable[Path]) -> Iterator[Run]:
        """Each run that has a request."""
        found = False
        for file in files:
            try:
                for run in transcripts.read(file):
                    for problem in run.problems:
                        self._skip(f"{run.path}: {problem}")
                    if run.turns:
                        found = True
                        yield run
            except TranscriptError as error:
                self._skip(f"{file}: {error}")
        if found:
            return
        if not self._or_example:
            raise SatchelError(f"found no {any_client('title')} request to replay there")
        self._say("found no transcripts of yours, so this is a scripted example")
        yield example()

    def play(
        self,
        settings: Settings,
        recording: Recording | None = None,
        login: str | None = None,
        period: tuple[float, float] = (-math.inf, math.inf),
    ) -> None:
        """Fills `played` and `left_out`, in the order in which the runs come."""
        on_plan = _IS_A_PLAN.get(login or settings.cache.login)
        notify = cache(self._say)  # each notice once
        errors = Console(stderr=True)
        with Progress(console=errors, transient=True, disable=not errors.is_terminal) as progress:
            runs = self.runs(progress.track(self.files, description="Transcripts"))
            jobs = self._jobs(runs, on_plan, period)
            outcomes: Iterator[_Outcome] = (_play(job, settings, recording) for job in jobs)
            if len(self.files) >= LEAST_FILES and not recording:
                outcomes = _play_elsewhere(jobs, settings)
            for result, notices in outcomes:
                for notice in notices:
                    notify(notice)
                if isinstance(result, Played):
                    self.played.append(result)
                else:
                    self._skip(result)
        if self.left_out.managed:
            self._say(f"left out, as already managed: {listed(self.left_out.managed, 3)}")

    def _jobs(
        self, runs: Iterator[Run], on_plan: bool | None, period: tuple[float, float]
    ) -> Iterator[Job]:
        """The runs that have a request which counts. A subagent's has its parent's login."""
        since, until = period
        seen = SeenRequests()
        managed = managed_names()
        plans: dict[str, bool] = {}  # by session
        names: Counter[str] = Counter()
        pauses: Pauses = {}
        for run in runs:
            known = pauses
            try:
                with reading_requests():
                    pauses = with_pauses(known, pauses_in(run, before=math.inf))
                copies = seen.add(run)
                has_receipts = managed & set(map(ConversationId.named, (run.session, run.parent)))
                if has_receipts or shows_a_cut(run):
                    self.left_out.managed.append(run.path)
                    continue
            except TranscriptError as error:
                self._skip(f"{run.path}: {error}")
                continue
            self.left_out.copied_requests += len(copies)
            copies |= {at for at, turn in enumerate(run.turns) if not since <= turn.time < until}
            if len(copies) < len(run.turns):
                if run.session and not run.parent:
                    plans[run.session] = shows_a_plan(run)
                login = plans.get(run.parent) if on_plan is None else on_plan
                yield Job(run, _name(run, names), login, copies, known)

    def _skip(self, problem: str) -> None:
        self.left_out.skipped.append(problem)
        self._say(f"skipped {problem}")


def _name(run: Run, taken: Counter[str]) -> ConversationId:
    """The run's id, which for a subagent is under its parent's. One that is taken gets a number."""
    own = encodable(run.session or file_name(run.path).partition(".")[0])
    name = ConversationId.named(*filter(None, (encodable(run.parent), own)))
    taken[name] += 1
    return name if taken[name] == 1 else ConversationId(f"{name} ({taken[name]})")


def _play(job: Job, settings: Settings, recording: Recording | None = None) -> _Outcome:
    notices: list[str] = []
    try:
        return Player(job, settings, notices.append, recording).play(), notices
    except TranscriptError as error:
        return f"{job.run.path}: {error}", notices


def _start_worker(settings: Settings) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warm_up(settings)


def _play_elsewhere(jobs: Iterator[Job], settings: Settings) -> Iterator[_Outcome]:
    os.environ["PYTHONSAFEPATH"] = "1"  # or a worker would import from the current folder first
    workers = min(os.cpu_count() or 1, _MOST_WORKERS)
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(workers, context, _start_worker, (settings,))
    waiting: deque[Future[_Outcome]] = deque()
    try:
        for job in jobs:
            waiting.append(pool.submit(_play, job, settings))
            if len(waiting) > 4 * workers:
                yield waiting.popleft().result()
        yield from (outcome.result() for outcome in waiting)
    finally:
        pool.shutdown(cancel_futures=True)
