"""Runs each task on each side, several times, within one spending limit."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from satchel.agent import Exit
from satchel.agent.evaluation import meter
from satchel.agent.evaluation.task import Task, Workshop
from satchel.agent.evaluation.worker import COMPACT, ON, Worker
from satchel.base import paths
from satchel.base.errors import SatchelError
from satchel.store import Database
from satchel.text.clip import one_line
from satchel.text.secrets import environment_keys, mask

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 10


@dataclass(frozen=True)
class Trial:
    task: str
    repeat: int
    side: str
    passed: bool
    failures: list[str]  # one for each turn; empty where it passed
    ended: str  # why the worker did not end a turn of itself, if it did not
    meter: meter.Meter


class _OutOfMoneyError(Exception):
    pass


@dataclass
class Study:
    tasks: Sequence[Task]
    repeats: int
    worker: Worker
    workshop: Workshop
    limit: float  # in dollars, of all runs
    requests: int  # of each turn
    minutes: float  # of each turn
    keep: Path | None = None
    rounds: list[dict[str, Trial]] = field(default_factory=list)  # each has one run of each side
    spent: float = 0
    cut_short: str = ""

    @property
    def plan(self) -> str:
        sides = self.worker.sides
        runs = len(sides) * len(self.tasks) * self.repeats
        if self.worker.is_client:
            money = (
                f"spending limit: ${self.limit:.2f} in all, plus the requests under way when it "
                "is reached; a model with no known price counts as free"
            )
        elif self.worker.priced:
            money = f"spending limit: ${self.limit:.2f} in all"
        else:
            money = "the model has no known price, so there is no spending limit in dollars"
        each = f"at most {self.requests} requests and {self.minutes:g} minutes a turn"
        return f"{runs} runs ({', '.join(sides)}) of {each}; {money}"

    def run(self, say: Callable[[str], None]) -> None:
        """Whatever ends it early, the whole rounds so far stand."""
        sides = self.worker.sides
        try:
            # Repeat by repeat, so that an early end leaves the tasks evenly covered.
            for repeat, (at, task) in product(range(self.repeats), enumerate(self.tasks)):
                # The first run may warm the provider's cache, so each side is first in its turn.
                first = (at + repeat) % len(sides)
                order = sides[first:] + sides[:first]
                done = {side: self._trial(task, repeat + 1, side, say) for side in order}
                self.rounds.append({side: done[side] for side in sides})
        except _OutOfMoneyError:
            self.cut_short = "the spending limit was reached"
        except KeyboardInterrupt:
            self.cut_short = "it was interrupted"
        except SatchelError as error:
            if not self.rounds:
                raise
            self.cut_short = str(error)

    def _trial(self, task: Task, repeat: int, side: str, say: Callable[[str], None]) -> Trial:
        """One conversation. A turn that fails does not end it."""
        name = f"{task.name}-{repeat}-{side}"
        failures = []
        ended = ""
        with self._folder(name) as folder, closing(Database(folder / "state")) as db:
            work = folder / "work"
            self.workshop.set_up(task, work)
            for number, turn in enumerate(task.turns, 1):
                self.workshop.prepare(task, turn.setup, work)
                ended = self._play(task, number, side, folder, db) or ended
                failures.append(failure := self.workshop.check(task, turn, work))
                say(f"{name}, turn {number}: {f'failed: {failure}' if failure else 'passed'}")
            used = meter.read(db)
        return Trial(task.name, repeat, side, not any(failures), failures, ended, used)

    @contextmanager
    def _folder(self, name: str) -> Iterator[Path]:
        """A run's own folder, for its work, its state and its output."""
        with tempfile.TemporaryDirectory(prefix="satchel-", ignore_cleanup_errors=True) as parent:
            folder = Path(parent).resolve() / "run"
            paths.make_private(folder / "state")
            if paths.user_settings().is_file():
                shutil.copy(paths.user_settings(), folder / "state" / paths.SETTINGS_FILE)
            try:
                yield folder
            finally:
                if self.keep:
                    shutil.move(folder, self.keep / name)

    def _play(self, task: Task, number: int, side: str, folder: Path, db: Database) -> str:
        """One turn, as a process. Says why it did not end of itself; empty if it did."""
        work = folder / "work"
        output = folder / f"output-{number}.txt"
        variables = {"SATCHEL_HOME": str(folder / "state"), "SATCHEL_EVAL": "1", "PWD": str(work)}
        command = self._command(task, side)
        if side == COMPACT and self.worker.compaction:
            variables |= self.worker.compaction.variables
            command += self.worker.compaction.args
        if number > 1:
            command += self.worker.go_on
        before = meter.read(db)
        with output.open("wb") as log:
            process = subprocess.Popen(
                [*command, "--", task.turns[number - 1].prompt],
                cwd=work,
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            ended = self._watch(process, db, before)
        finally:
            _end(process)
            said = mask(output.read_text("utf-8", errors="replace"), environment_keys())
            output.write_text(said, "utf-8")
            after = meter.read(db)
            self.spent += after.known_dollars - before.known_dollars
        refused_to_spend = not self.worker.is_client and process.returncode == Exit.OVER_BUDGET
        if refused_to_spend or self.spent > self.limit:
            raise _OutOfMoneyError
        if after.requests == before.requests:
            cause = ended or one_line(" ".join(said.strip().split("\n")[-3:]), 400)
            raise SatchelError(f"{task.name}, turn {number}: no request was answered: {cause}")
        return ended or (f"exit status {process.returncode}" if process.returncode else "")

    def _command(self, task: Task, side: str) -> list[str]:
        """A client does not obey the settings of Satchel's agent, so `_watch` holds it."""
        worker = self.worker
        hidden = [*self.workshop.rules.hide_paths, str(task.folder), str(paths.home())]
        flags = [*worker.flags, f"max_steps={self.requests}"]
        flags.append(f"hide_paths={json.dumps(hidden, ensure_ascii=False)}")
        if worker.priced:
            flags.append(f"max_dollars={self.limit - self.spent}")
        if side != ON:
            flags.append("mode=observe")
        door = ["run" if worker.is_client else "agent", *(f"--set={flag}" for flag in flags)]
        # With -P, nothing is imported from the folder that the model writes in.
        return [sys.executable, "-P", "-m", "satchel", *door, *worker.args]

    def _watch(self, process: subprocess.Popen[bytes], db: Database, before: meter.Meter) -> str:
        """The limit that the turn has reached; empty if it ended of itself."""
        deadline = time.monotonic() + 60 * self.minutes
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
                return ""
            now = meter.read(db)
            if self.spent + now.known_dollars - before.known_dollars > self.limit:
                return "the spending limit"
            if now.requests - before.requests > self.requests:
                return f"the limit of {self.requests} requests"
            if time.monotonic() > deadline:
                return f"the limit of {self.minutes:g} minutes"


def _end(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()  # a client's proxy goes with it, so nothing more can be spent
        process.wait()
