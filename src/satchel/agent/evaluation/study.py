"""Runs each task with management on and off, several times, within one spending limit."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from satchel.agent.evaluation import trial
from satchel.agent.evaluation.task import Task, Workshop
from satchel.agent.evaluation.trial import Trial
from satchel.agent.evaluation.worker import Worker
from satchel.base.errors import SatchelError


@dataclass
class Study:
    tasks: Sequence[Task]
    repeats: int
    worker: Worker
    workshop: Workshop
    limit: float
    keep: Path | None = None
    pairs: list[tuple[Trial, Trial]] = field(default_factory=list)  # on, then off
    spent: float = 0
    cut_short: str = ""

    @property
    def plan(self) -> str:
        worker, runs = self.worker, 2 * len(self.tasks) * self.repeats
        if worker.client:
            money = (
                f"spending limit: ${self.limit:.2f} in all, plus the requests under way when it "
                "is reached; a model with no known price counts as free"
            )
        elif worker.priced:
            money = f"spending limit: ${self.limit:.2f} in all"
        else:
            money = "the model has no known price, so there is no spending limit in dollars"
        each = f"{worker.limits.turns} turns and {worker.limits.minutes:g} minutes"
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
            folder, left = Path(name).resolve() / "run", max(0.0, self.limit - self.spent)
            try:
                return trial.run(task, repeat, managed, self.worker, self.workshop, left, folder)
            finally:
                if self.keep and folder.exists():
                    shutil.move(folder, self.keep / _name(task, repeat, managed))


def _name(task: Task, repeat: int, managed: bool) -> str:
    return f"{task.name}-{repeat}-{'on' if managed else 'off'}"
