"""Plays many transcripts, and decides which of their requests count. Many go to other processes."""

import math
import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.progress import Progress

from satchel.base.errors import SatchelError
from satchel.base.settings import Settings
from satchel.formats import transcript_places, transcripts
from satchel.formats.transcripts import Run, SeenRequests, TranscriptError
from satchel.report.replay.example import example
from satchel.report.replay.logins import Login, login_of
from satchel.report.replay.managed_runs import ManagedRuns
from satchel.report.replay.player import Played, Player, Recording
from satchel.text.clip import listed

LEAST_FILES = 20  # for fewer, one process is as quick
_MOST_WORKERS = 8  # one process reads the transcripts, and cannot feed more
_LOGINS = {"key": Login.KEY, "plan": Login.PLAN, "subscription": Login.PLAN}


@dataclass
class LeftOut:
    """What the transcripts hold and the figures do not."""

    skipped: list[str] = field(default_factory=list)  # each broken line or file, with the cause
    managed: list[str] = field(default_factory=list)  # the paths of runs that were already managed
    copied_requests: int = 0  # repeats of requests that another run counts


class _Job(NamedTuple):
    run: Run
    login: Login | None
    copies: set[int]  # the places of the turns that do not count


class _Outcome(NamedTuple):
    path: str
    result: Played | TranscriptError
    notices: list[str]


class Batch:
    """The transcripts in some files and folders, or with none named, the user's own."""

    def __init__(
        self, paths: list[Path] | None, say: Callable[[str], None], *, or_example: bool = False
    ) -> None:
        self._files = transcript_places.find(paths or transcript_places.own_transcripts())
        self._say = say
        self._notify = cache(say)  # each notice once
        self._or_example = or_example
        self.played: list[Played] = []
        self.left_out = LeftOut()

    def runs(self, advance: Callable[[], None] = lambda: None) -> Iterator[Run]:
        """Each run that has a request. `advance` is called after each file."""
        found = False
        for file in self._files:
            try:
                for run in transcripts.read(file):
                    for problem in run.problems:
                        self._skip(run.path, problem)
                    if run.turns:
                        found = True
                        yield run
            except TranscriptError as error:
                self._skip(file, error)
            advance()
        if found:
            return
        if not self._or_example:
            raise SatchelError("found no Claude Code, Codex or OpenCode request to replay there")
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
        files = len(self._files)
        chosen = _LOGINS.get(login or settings.cache.login)
        workers = min(os.cpu_count() or 1, _MOST_WORKERS)
        errors = Console(stderr=True)
        with Progress(console=errors, transient=True, disable=not errors.is_terminal) as progress:
            all_files = progress.add_task("Transcripts", total=files, visible=files > 1)
            jobs = self._jobs(self.runs(partial(progress.advance, all_files)), chosen, period)
            is_worth_workers = workers > 1 and files >= LEAST_FILES
            if is_worth_workers and not recording:
                self._play_elsewhere(jobs, settings, workers)
            else:
                this_run = progress.add_task("Requests")
                for job in jobs:
                    progress.reset(this_run, total=len(job.run.turns))
                    self._take(_play(job, settings, recording, partial(progress.advance, this_run)))
        if self.left_out.managed:
            self._say(f"left out, as already managed: {listed(self.left_out.managed, 3)}")

    def _jobs(
        self, runs: Iterator[Run], login: Login | None, period: tuple[float, float]
    ) -> Iterator[_Job]:
        """The runs that have a request which counts. A subagent's has its parent's login."""
        since, until = period
        seen = SeenRequests()
        managed = ManagedRuns()
        logins: dict[str, Login] = {}  # by session
        for run in runs:
            try:
                copies = seen.add(run)
                was_managed = run in managed
            except TranscriptError as error:
                self._skip(run.path, error)
                continue
            if was_managed:
                self.left_out.managed.append(run.path)
                continue
            self.left_out.copied_requests += len(copies)
            copies |= {at for at, turn in enumerate(run.turns) if not since <= turn.time < until}
            if len(copies) < len(run.turns):
                if run.session and not run.parent:
                    logins[run.session] = login_of(run)
                yield _Job(run, login or logins.get(run.parent), copies)

    def _play_elsewhere(self, jobs: Iterator[_Job], settings: Settings, workers: int) -> None:
        waiting: deque[Future[_Outcome]] = deque()
        with _pool(workers) as pool:
            for job in jobs:
                waiting.append(pool.submit(_play, job, settings))
                if len(waiting) > 4 * workers:
                    self._take(waiting.popleft().result())
            for outcome in waiting:
                self._take(outcome.result())

    def _take(self, outcome: _Outcome) -> None:
        for notice in outcome.notices:
            self._notify(notice)
        if isinstance(outcome.result, TranscriptError):
            self._skip(outcome.path, outcome.result)
        else:
            self.played.append(outcome.result)

    def _skip(self, where: object, cause: object) -> None:
        self.left_out.skipped.append(f"{where}: {cause}")
        self._say(f"skipped {where}: {cause}")


def _play(
    job: _Job,
    settings: Settings,
    recording: Recording | None = None,
    advance: Callable[[], None] = lambda: None,
) -> _Outcome:
    notices: list[str] = []
    try:
        player = Player(job.run, settings, notices.append, recording, job.login)
        for _ in player.requests(job.copies):
            advance()
    except TranscriptError as error:
        return _Outcome(job.run.path, error, notices)
    return _Outcome(job.run.path, player.played(), notices)


@contextmanager
def _pool(workers: int) -> Iterator[ProcessPoolExecutor]:
    os.environ["PYTHONSAFEPATH"] = "1"  # or a worker would import from the current folder first
    ignore_ctrl_c = (signal.SIGINT, signal.SIG_IGN)
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(workers, context, signal.signal, ignore_ctrl_c)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
