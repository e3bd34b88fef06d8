"""What the disk and git say now. It writes nothing, and starts nothing that a repository names."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from satchel.context.facts.disk import Commit, GitState
from satchel.text.encoding import decode

MOST_BYTES = 4_000_000  # of a file, and of an answer from git
GIT_SECONDS = 0.5

_GIT = ("git", "--no-optional-locks", "-c", "core.fsmonitor=")  # with no write, no hook runs
# A partial clone would fetch what it lacks. An older git knows only the second of these.
_NO_FETCH = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
_EMPTY = "GIT_EMPTY_VALUE"  # a variable of our own, for `--config-env`

_TOP = "rev-parse --show-toplevel"
_BRANCH = "branch --show-current"
_SETTINGS = "config -z --list --name-only"
_LOG = "log -z -100 --format=%h%n%s --encoding=UTF-8 --no-show-signature --ignore-missing HEAD --"
# To look inside a submodule, git would follow that submodule's own settings.
_STATUS = "status -z --porcelain --no-renames --untracked-files=normal --ignore-submodules=dirty"
_MODIFIED_WITH_FILTER = "ls-files -z --modified -- . :(exclude,attr:!filter)"


class WorkingTree:
    def __init__(self, root: Path) -> None:
        self._root = root

    @property
    def root(self) -> str:
        return str(self._root)

    def lines(self, path: str) -> list[str] | None:
        file = self._root / path
        try:
            size = file.stat().st_size
            if not file.is_file() or size > MOST_BYTES:
                return None
            with file.open("rb") as opened:
                text = decode(opened.read(size))  # a kernel's file may have no end
        except (OSError, ValueError):
            return None
        if "\0" in text:
            return None
        lines = text.replace("\r\n", "\n").split("\n")
        return lines if lines[-1] else lines[:-1]

    def git(self, path: str) -> GitState | None:
        place = self._root / path
        folder = next(filter(os.path.isdir, (place, *place.parents)), place)
        answers = _ask_all(folder, [_TOP, _BRANCH, _LOG, _SETTINGS])
        if answers is None:
            return None
        top, branch, log, settings = (answer.removesuffix(b"\n") for answer in answers)
        commits = tuple(Commit(*_text(entry).split("\n", 1)) for entry in _entries(log))
        changes = _changes(Path(os.fsdecode(top)), _without_filters(settings))
        return GitState(_text(top), _text(branch), commits, changes)


def _without_filters(settings: bytes) -> tuple[str, ...]:
    """Git's options that empty every filter's settings. Unlike `-c`, they take any name."""
    names = (os.fsdecode(name) for name in _entries(settings) if name.startswith(b"filter."))
    return tuple(f"--config-env={name}={_EMPTY}" for name in names)


def _changes(top: Path, without_filters: tuple[str, ...]) -> dict[str, list[str]] | None:
    commands = [_STATUS, _MODIFIED_WITH_FILTER] if without_filters else [_STATUS]
    answers = _ask_all(top, commands, without_filters)
    if answers is None:
        return None
    unfiltered = set(_entries(answers[1])) if without_filters else set()
    changes: dict[str, list[str]] = {}
    for entry in _entries(answers[0]):
        code = entry[:2]
        name = entry[3:]
        # Without its filter, a file may differ from what git holds though nobody changed it.
        is_unsure = code == b" M" and name in unfiltered
        word = "possibly modified" if is_unsure else _word_for(code)
        changes.setdefault(word, []).append(_text(name))
    return changes


def _word_for(code: bytes) -> str:
    """The word for the two letters that `git status` gives a path."""
    if code == b"??":
        return "untracked"
    if b"U" in code or code in (b"AA", b"DD"):
        return "conflicted"
    if b"D" in code:
        return "deleted"
    return "added" if b"A" in code else "modified"


def _ask_all(
    folder: Path, commands: list[str], options: tuple[str, ...] = ()
) -> list[bytes] | None:
    """The answers to git commands that run side by side. None unless every one answers."""
    # A RuntimeError says that no thread can be started.
    with suppress(OSError, ValueError, RuntimeError), ThreadPoolExecutor() as pool:
        return list(pool.map(partial(_ask, folder, options), commands))
    return None


def _ask(folder: Path, options: tuple[str, ...], command: str) -> bytes:
    """Git's whole answer. Raises `OSError` if it refuses, is slow, or says too much."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment = {**inherited, **_NO_FETCH, _EMPTY: ""}
    words = [*_GIT, "-C", str(folder), *options, *command.split()]
    with Popen(words, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL, env=environment) as child:
        assert child.stdout
        timer = threading.Timer(GIT_SECONDS, child.kill)
        timer.start()
        answer = child.stdout.read(MOST_BYTES)
    timer.cancel()
    if child.returncode or len(answer) == MOST_BYTES:
        raise ChildProcessError(command)
    return answer


def _entries(answer: bytes) -> list[bytes]:
    return answer.split(b"\0")[:-1]


def _text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")
