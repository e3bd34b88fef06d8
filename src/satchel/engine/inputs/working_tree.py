"""What the disk and git say now. It writes nothing, and starts nothing that a repository names."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from satchel.context.facts.disk import Commit, GitState
from satchel.text.encoding import decode

MOST_BYTES = 4_000_000  # of a file, and of an answer from git
GIT_SECONDS = 0.5

Answer = Future[bytes]
_NO_ANSWER = (OSError, ValueError, RuntimeError)  # the last says that no thread can be started
_READERS = ThreadPoolExecutor(64)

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

    def ask_git(self, path: str) -> Callable[[], GitState | None]:
        place = self._root / path
        folder = next(filter(os.path.isdir, (place, *place.parents)), place)
        try:
            top, settings, branch, log = map(
                partial(_ask, folder, ()), (_TOP, _SETTINGS, _BRANCH, _LOG)
            )
            root = top.result().removesuffix(b"\n")
            options = _without_filters(settings.result())
            commands = [_STATUS, _MODIFIED_WITH_FILTER] if options else [_STATUS]
            status = [_ask(Path(os.fsdecode(root)), options, command) for command in commands]
        except _NO_ANSWER:
            return lambda: None
        return partial(_state, root, branch, log, status)


def _state(root: bytes, branch: Answer, log: Answer, status: list[Answer]) -> GitState | None:
    changes = None
    with suppress(*_NO_ANSWER):
        changes = _changes(*(answer.result() for answer in status))
    with suppress(*_NO_ANSWER):
        commits = tuple(Commit(*_text(entry).split("\n", 1)) for entry in _entries(log.result()))
        return GitState(_text(root), _text(branch.result()).removesuffix("\n"), commits, changes)
    return None


def _without_filters(settings: bytes) -> tuple[str, ...]:
    """Git's options that empty every filter's settings. Unlike `-c`, they take any name."""
    names = (os.fsdecode(name) for name in _entries(settings) if name.startswith(b"filter."))
    return tuple(f"--config-env={name}={_EMPTY}" for name in names)


def _changes(status: bytes, modified_with_filter: bytes = b"") -> dict[str, list[str]]:
    unfiltered = set(_entries(modified_with_filter))
    changes: dict[str, list[str]] = {}
    for entry in _entries(status):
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


def _ask(folder: Path, options: tuple[str, ...], command: str) -> Answer:
    """Starts git from this thread, since another would wait for the GIL at every step."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment = {**inherited, **_NO_FETCH, _EMPTY: ""}
    words = [*_GIT, "-C", str(folder), *options, *command.split()]
    child = Popen(words, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL, env=environment)
    return _READERS.submit(_read, child)


def _read(child: Popen[bytes]) -> bytes:
    """Git's whole answer. Raises `OSError` if it refuses, is slow, or says too much."""
    timer = threading.Timer(GIT_SECONDS, child.kill)
    timer.start()
    with child:
        assert child.stdout
        answer = child.stdout.read(MOST_BYTES)
    timer.cancel()
    if child.returncode or len(answer) == MOST_BYTES:
        raise ChildProcessError(child.args)
    return answer


def _entries(answer: bytes) -> list[bytes]:
    return answer.split(b"\0")[:-1]


def _text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")
