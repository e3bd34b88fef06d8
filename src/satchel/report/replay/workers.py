"""Plays runs in other processes, once there are enough of them to pay for starting those."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from satchel.base.settings import Settings
from satchel.formats.transcripts import Run, TranscriptError
from satchel.report.replay.logins import Login
from satchel.report.replay.player import Played, Player

LEAST_FILES = 20
_MOST_WORKERS = 8  # one process reads the transcripts, and cannot feed more


class Outcome(NamedTuple):
    path: str
    result: Played | TranscriptError
    notices: list[str]


class Workers:
    """Gives `take` each outcome in the order in which the runs came."""

    def __init__(self, pool: ProcessPoolExecutor, size: int, take: Callable[[Outcome], None]):
        self._pool, self._most_waiting, self._take = pool, 4 * size, take
        self._waiting: deque[Future[Outcome]] = deque()

    def play(self, run: Run, settings: Settings, login: Login | None, copies: set[int]) -> None:
        self._waiting.append(self._pool.submit(_play, run, settings, login, copies))
        self.wait(leaving=self._most_waiting)

    def wait(self, leaving: int) -> None:
        while len(self._waiting) > leaving:
            self._take(self._waiting.popleft().result())


@contextmanager
def workers_for(files: int, take: Callable[[Outcome], None]) -> Iterator[Workers | None]:
    """None where one process is as quick."""
    size = min(os.cpu_count() or 1, _MOST_WORKERS)
    if size == 1 or files < LEAST_FILES:
        yield None
        return
    os.environ["PYTHONSAFEPATH"] = "1"  # or a worker would import from the current folder first
    ignore_ctrl_c = (signal.SIGINT, signal.SIG_IGN)
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(size, context, signal.signal, ignore_ctrl_c)
    try:
        workers = Workers(pool, size, take)
        yield workers
        workers.wait(leaving=0)
    finally:
        pool.shutdown(cancel_futures=True)


def _play(run: Run, settings: Settings, login: Login | None, copies: set[int]) -> Outcome:
    notices: list[str] = []
    try:
        player = Player(run, settings, notices.append, None, login)
        deque(player.requests(copies), maxlen=0)
    except TranscriptError as error:
        return Outcome(run.path, error, notices)
    return Outcome(run.path, player.played, notices)
