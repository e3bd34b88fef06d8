"""A task: a folder, and turns that each have a prompt and a check. Its commands run confined."""

import asyncio
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from satchel.agent.sandbox import Bounds, Run, Sandbox
from satchel.base.errors import SatchelError
from satchel.base.settings import SandboxRules
from satchel.text.clip import one_line

_GIT = ("git", "-c", "user.name=Satchel", "-c", "user.email=eval@localhost")


@dataclass(frozen=True)
class Turn:
    prompt: str
    check: str
    setup: str = ""  # runs before the prompt is given
    solution: str = ""


@dataclass(frozen=True)
class Task:
    name: str
    folder: Path  # the commands can read it, and Satchel's agent cannot
    turns: Sequence[Turn]
    setup: str = ""
    files: dict[str, Path] = field(default_factory=dict)  # folders, by their place in the work


@dataclass(frozen=True)
class Workshop:
    """Sets tasks up and checks them. A check runs what a model wrote, so it is confined too."""

    rules: SandboxRules
    confined: bool

    def set_up(self, task: Task, work: Path) -> None:
        work.mkdir(parents=True)
        ignore = shutil.ignore_patterns(".git")
        for place, files in task.files.items():
            shutil.copytree(files, work / place, symlinks=True, ignore=ignore, dirs_exist_ok=True)
        self.prepare(task, task.setup, work)
        for step in ("init -q", "add -A", "commit -qm Start --allow-empty"):
            _run(task, [*_GIT, *step.split()], work)

    def prepare(self, task: Task, setup: str, work: Path) -> None:
        if setup and (failure := self.failure(task, setup, work)):
            raise SatchelError(f"{task.name}: its setup failed: {failure}")

    def check(self, task: Task, turn: Turn, work: Path) -> str:
        """The turn's failure, if any. It is found on a copy, so that no later turn sees a test."""
        with tempfile.TemporaryDirectory(dir=work.parent, ignore_cleanup_errors=True) as aside:
            _run(task, ["cp", "-a", work.name, aside], work.parent)
            original = work.rename(Path(aside, "original"))
            Path(aside, work.name).rename(work)  # the work may hold its own path, as a venv does
            try:
                return self.failure(task, turn.check, work)
            finally:
                work.rename(Path(aside, "checked"))
                original.rename(work)

    def failure(self, task: Task, command: str, work: Path) -> str:
        """Runs one of the task's commands. Empty if it succeeds; else its last words."""
        folder = shlex.quote(str(task.folder))
        python = shlex.quote(os.path.realpath(sys.executable))
        run = Run(["bash", "-c", f"export TASK={folder} PYTHON={python}\n{command}"])
        with tempfile.TemporaryDirectory(prefix="satchel-", ignore_cleanup_errors=True) as name:
            sandbox = Sandbox(Bounds(work, self.rules, [task.folder]), Path(name), self.confined)
            asyncio.run(sandbox.execute(run))
        if run.status == 0 and not run.ended:
            return ""
        last = run.text.strip().rpartition("\n")[2]
        return run.ended or one_line(last, 200) or f"exit status {run.status}"

    def verify(self, task: Task) -> Iterator[tuple[bool, str]]:
        """For each turn, whether its check is sound, and a line that says so or why not."""
        with tempfile.TemporaryDirectory(prefix="satchel-", ignore_cleanup_errors=True) as name:
            self.set_up(task, work := Path(name, "work"))
            for number, turn in enumerate(task.turns, 1):
                fault = self._fault(task, turn, work)
                after = "passes on its solution" if turn.solution else "has no solution to try"
                verdict = fault or f"the check fails before the work, and {after}"
                yield not fault, f"{task.name}, turn {number}: {verdict}"

    def _fault(self, task: Task, turn: Turn, work: Path) -> str:
        """What is wrong with a turn; empty if nothing. It leaves the turn's solution applied."""
        self.prepare(task, turn.setup, work)
        passes_before = not self.check(task, turn, work)
        if turn.solution and (failure := self.failure(task, turn.solution, work)):
            return f"its solution failed: {failure}"
        if passes_before:
            return "its check passes before any work is done"
        if turn.solution and (failure := self.check(task, turn, work)):
            return f"its check failed on its solution: {failure}"
        return ""


def _run(task: Task, command: list[str], folder: Path) -> None:
    """Runs it without the user's variables, so that git uses none of their hooks or signing."""
    bare = {"PATH": os.environ.get("PATH", ""), "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(command, cwd=folder, env=bare, capture_output=True, text=True)
    if done.returncode:
        raise SatchelError(f"{task.name}: {command[0]} failed: {one_line(done.stderr, 200)}")
