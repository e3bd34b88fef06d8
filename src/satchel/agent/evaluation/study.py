"""Runs each task with management on and off, several times, within one spending limit."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from satchel.agent import Exit
from satchel.agent.evaluation.task import Task, Workshop
from satchel.agent.evaluation.worker import Worker
from satchel.base import paths
from satchel.base.errors import SatchelError
from satchel.store import Database, Selection
from satchel.text.clip import one_line
from satchel.text.secrets import environment_keys, mask

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 10


@dataclass(frozen=True)
class Meter:
    """Satchel's own calls, such as those for notes, add tokens and dollars, but no turns."""

    turns: int
    tokens: int
    dollars: float | None  # None if a model had no price
    peak_context: int
    cuts: int
    known_dollars: float


@dataclass(frozen=True)
class Trial:
    task: str
    repeat: int
    managed: bool
    passed: bool
    failure: str
    ended: str  # why the worker did not end of itself, if it did not
    out_of_money: bool
    meter: Meter


@dataclass
class Study:
    tasks: Sequence[Task]
    repeats: int
    worker: Worker
    workshop: Workshop
    limit: float  # in dollars, of all runs
    turns: int  # of each run
    minutes: float  # of each run
    keep: Path | None = None
    pairs: list[tuple[Trial, Trial]] = field(default_factory=list)  # on, then off
    spent: float = 0
    cut_short: str = ""

    @property
    def plan(self) -> str:
        runs = 2 * len(self.tasks) * self.repeats
        if self.worker.is_client:
            money = (
                f"spending limit: ${self.limit:.2f} in all, plus the requests under way when it "
                "is reached; a model with no known price counts as free"
            )
        elif self.worker.priced:
            money = f"spending limit: ${self.limit:.2f} in all"
        else:
            money = "the model has no known price, so there is no spending limit in dollars"
        each = f"{self.turns} turns and {self.minutes:g} minutes"
        return f"{runs} runs of at most {each} each; {money}"

    def run(self, say: Callable[[str], None]) -> None:
        """Whatever ends it early, the whole pairs so far stand."""
        try:
            # Round by round, so that an early end leaves the tasks evenly covered.
            for number, (repeat, task) in enumerate(product(range(self.repeats), self.tasks)):
                pair = {}
                # The first of a pair may warm the provider's cache, so the sides take turns.
                first = (number % len(self.tasks) + repeat) % 2 == 0
                for managed in (first, not first):
                    pair[managed] = done = self._trial(task, repeat + 1, managed)
                    self.spent += done.meter.known_dollars
                    if done.out_of_money:
                        self.cut_short = "the spending limit was reached"
                        return
                    verdict = "passed" if done.passed else f"failed: {done.failure}"
                    say(f"{_name(task, repeat + 1, managed)}: {done.meter.turns} turns, {verdict}")
                self.pairs.append((pair[True], pair[False]))
        except KeyboardInterrupt:
            self.cut_short = "it was interrupted"
        except SatchelError as error:
            if not self.pairs:
                raise
            self.cut_short = str(error)

    def _trial(self, task: Task, repeat: int, managed: bool) -> Trial:
        with tempfile.TemporaryDirectory(prefix="satchel-", ignore_cleanup_errors=True) as name:
            folder = Path(name).resolve() / "run"
            try:
                return self._trial_in(folder, task, repeat, managed)
            finally:
                if self.keep and folder.exists():
                    shutil.move(folder, self.keep / _name(task, repeat, managed))

    def _trial_in(self, folder: Path, task: Task, repeat: int, managed: bool) -> Trial:
        """One run, as a process. It leaves its work, its own state and its output in `folder`."""
        work = folder / "work"
        home = folder / "state"
        output = folder / "output.txt"
        paths.make_private(home)
        self.workshop.set_up(task, work)
        if paths.user_settings().is_file():
            shutil.copy(paths.user_settings(), home / paths.SETTINGS_FILE)
        dollars = max(0.0, self.limit - self.spent)
        with output.open("wb") as log, closing(Database(home)) as db:
            process = subprocess.Popen(
                self._command(task, managed, dollars),
                cwd=work,
                env=os.environ | {"SATCHEL_HOME": str(home), "PWD": str(work)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            try:
                ended = self._watch(process, db, dollars)
            finally:
                _end(process)
                said = mask(output.read_text("utf-8", errors="replace"), environment_keys())
                output.write_text(said, "utf-8")
            meter = _meter(db)
        refused_to_spend = not self.worker.is_client and process.returncode == Exit.OVER_BUDGET
        out_of_money = refused_to_spend or meter.known_dollars > dollars
        if not (meter.turns or out_of_money):
            cause = ended or one_line(" ".join(said.strip().split("\n")[-3:]), 400)
            raise SatchelError(f"{task.name}: no request was answered: {cause}")
        ended = ended or (f"exit status {process.returncode}" if process.returncode else "")
        failure = self.workshop.failure(task, task.check, work)
        return Trial(task.name, repeat, managed, not failure, failure, ended, out_of_money, meter)

    def _command(self, task: Task, managed: bool, dollars: float) -> list[str]:
        """A client does not obey the settings of Satchel's agent, so `_watch` holds it."""
        worker = self.worker
        hidden = [*self.workshop.rules.hide_paths, str(task.folder), str(paths.home())]
        flags = [*worker.flags, f"max_steps={self.turns}"]
        flags.append(f"hide_paths={json.dumps(hidden, ensure_ascii=False)}")
        if worker.priced:
            flags.append(f"max_dollars={dollars}")
        if not managed:
            flags.append("mode=observe")
        door = ["run" if worker.is_client else "agent", *(f"--set={flag}" for flag in flags)]
        # With -P, nothing is imported from the folder that the model writes in.
        return [sys.executable, "-P", "-m", "satchel", *door, *worker.args, "--", task.prompt]

    def _watch(self, process: subprocess.Popen[bytes], db: Database, dollars: float) -> str:
        """The limit that the run has reached; empty if it ended of itself."""
        deadline = time.monotonic() + 60 * self.minutes
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
                return ""
            meter = _meter(db)
            if meter.known_dollars > dollars:
                return "the spending limit"
            if meter.turns > self.turns:
                return f"the limit of {self.turns} turns"
            if time.monotonic() > deadline:
                return f"the limit of {self.minutes:g} minutes"


def _end(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()  # a client's proxy goes with it, so nothing more can be spent
        process.wait()


def _meter(db: Database) -> Meter:
    receipts = db.select(Selection())
    known = sum(receipt.dollars(receipt.billed.cost) for receipt in receipts)
    all_priced = all(receipt.dollars_per_million is not None for receipt in receipts)
    own_calls = sum(receipt.trace.summary or receipt.trace.keep_alive for receipt in receipts)
    return Meter(
        turns=len(receipts) - own_calls,
        tokens=sum(receipt.billed.tokens + receipt.output for receipt in receipts),
        dollars=known if all_priced else None,
        peak_context=max((receipt.billed.tokens for receipt in receipts), default=0),
        cuts=sum(1 for receipt in receipts if receipt.was_cut),
        known_dollars=known,
    )


def _name(task: Task, repeat: int, managed: bool) -> str:
    return f"{task.name}-{repeat}-{'on' if managed else 'off'}"
