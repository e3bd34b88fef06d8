"""A task: a folder, a prompt and a check. Its commands run in the sandbox, like the agent's."""

import asyncio
import importlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from satchel.agent.evaluation import tasks
from satchel.agent.sandbox import Bounds, Run, Sandbox
from satchel.base.errors import SatchelError
from satchel.base.settings import SandboxRules
from satchel.text.clip import one_line

FILE_NAME = "task.toml"
_NEEDED, _OPTIONAL = ("prompt", "check"), ("setup", "solution")
_GIT = "git -c user.name=Satchel -c user.email=eval@localhost"


@dataclass(frozen=True)
class Task:
    name: str
    folder: Path  # the commands can read it, and Satchel's agent cannot
    prompt: str
    check: str
    setup: str = ""
    solution: str = ""


def load(names: Sequence[str]) -> list[Task]:
    """Each name is a task's folder, a folder of those, or a shipped task. No name: all six."""
    found: list[Task] = []
    for name in names or tasks.NAMES:
        folder = Path(name)
        files = [*folder.glob(FILE_NAME)] or sorted(folder.glob(f"*/{FILE_NAME}"))
        if names and files:
            found += map(_read, files)
        elif name in tasks.NAMES:
            found.append(_shipped(name))
        else:
            raise SatchelError(
                f"{name} holds no {FILE_NAME}, and is not one of {', '.join(tasks.NAMES)}"
            )
    if len({task.name for task in found}) < len(found):
        raise SatchelError("two of the tasks have the same name")
    return found


@dataclass(frozen=True)
class Workshop:
    """Sets tasks up and checks them. A check runs what a model wrote, so it is confined too."""

    rules: SandboxRules
    confined: bool

    def set_up(self, task: Task, work: Path) -> None:
        work.mkdir(parents=True)
        if (files := task.folder / "files").is_dir():
            ignore = shutil.ignore_patterns(".git")
            shutil.copytree(files, work, symlinks=True, ignore=ignore, dirs_exist_ok=True)
        if task.setup and (failure := self.failure(task, task.setup, work)):
            raise SatchelError(f"{task.name}: its setup failed: {failure}")
        # A repository of its own, made without the user's hooks or signing.
        bare = {"PATH": os.environ.get("PATH", ""), "GIT_CONFIG_NOSYSTEM": "1"}
        for step in ("init -q", "add -A", "commit -qm Start --allow-empty"):
            command = f"{_GIT} {step}".split()
            done = subprocess.run(command, cwd=work, env=bare, capture_output=True, text=True)
            if done.returncode:
                raise SatchelError(f"{task.name}: git {step}: {one_line(done.stderr, 200)}")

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

    def verify(self, task: Task) -> None:
        """Raises unless the check fails before the work, and passes on the solution if any."""
        with tempfile.TemporaryDirectory(prefix="satchel-", ignore_cleanup_errors=True) as name:
            self.set_up(task, work := Path(name, "work"))
            if not self.failure(task, task.check, work):
                raise SatchelError(f"{task.name}: its check passes before any work is done")
            for what, command in (("its solution", task.solution), ("then its check", task.check)):
                if task.solution and (failure := self.failure(task, command, work)):
                    raise SatchelError(f"{task.name}: {what} failed: {failure}")


def _read(file: Path) -> Task:
    try:
        fields = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise SatchelError(f"{file}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise SatchelError(f"{file}: {error}") from None
    known = (*_NEEDED, *_OPTIONAL)
    for key in dict.fromkeys([*fields, *_NEEDED]):
        if key not in known:
            raise SatchelError(f"{file}: unknown key {key!r}; the keys are {', '.join(known)}")
        if not (isinstance(text := fields.get(key), str) and text.strip() and "\0" not in text):
            raise SatchelError(f"{file}: {key} must be given, as text")
    folder = file.parent.resolve()
    return Task(folder.name, folder, **fields)


def _shipped(name: str) -> Task:
    prompt = importlib.import_module(f"{tasks.__name__}.{name}").PROMPT
    folder = Path(tasks.__file__).parent.resolve()
    run = f'PYTHONPATH={shlex.quote(str(folder.parent))} "$PYTHON" -BP -m tasks {name}'
    return Task(name, folder, prompt, f"{run} check", f"{run} setup", f"{run} solve")
