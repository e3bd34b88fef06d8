"""A folder of small files for one conversation, where one process leaves things for another."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from satchel.base.address_form import is_address

STATUS = "status"  # the status line, with the proxy
CUT = "cut"  # the number of the latest cut, a line break, and its announcement
NOTED = "noted"  # not empty once the model has been asked for a note
ON_PLAN = "on-plan"  # not empty once a request has gone on a subscription
SHORTENED = "shortened"  # with no proxy: a line for each result that a hook has shortened
GIVEN = "given"  # with no proxy: the memory and pins that the model has, as JSON
PROMPT = "prompt"  # with no proxy: the user's latest message
KEYS = "keys"  # with no proxy: a copy of the store's prints of the keys to mask, as JSON
MODE = "mode"  # the one that the user has chosen for this conversation, over the settings
_PART = "part-"
_CONVERSATION = re.compile(r"[\w-]{1,200}", re.ASCII)
_SHORTENED_LINE = re.compile(r"(?m)^(\d+) (\d+) ([^\t\n]*)(?:\t(\d+)\t(\S+)\t(\S+))?\n")


class Shortened(NamedTuple):
    """A result that a hook has shortened. Sizes are in tokens."""

    whole: int
    shown: int
    row: str  # its file and its call
    time: float
    project: str = ""  # empty in a line of an earlier Satchel
    repository: str = ""  # that project, or for a linked worktree that of its main checkout


class Board:
    """`store/own_files.py` knows these names too, so that `gc` deletes them."""

    def __init__(self, home: Path, conversation: str) -> None:
        """Raises ValueError for an id that cannot be a folder's name. No client's id is such."""
        if not _CONVERSATION.fullmatch(conversation):
            raise ValueError(f"{conversation!r} is not the id of a conversation")
        self.home = home
        self.conversation = conversation
        self._folder = home / "status" / conversation

    def read(self, name: str) -> str:
        """Empty if nothing has been left under that name."""
        try:
            return (self._folder / name).read_bytes().decode()
        except FileNotFoundError:
            return ""

    def write(self, name: str, text: str) -> None:
        from satchel.base.paths import replace_file  # the status line starts without it

        replace_file(self._folder / name, text.encode(errors="backslashreplace"), concurrent=True)

    def note_shortened(self, result: Shortened) -> None:
        from satchel.base.paths import make_private

        make_private(self._folder)
        where = f"{int(result.time)}\t{result.project}\t{result.repository}"
        line = f"{result.whole} {result.shown} {result.row}\t{where}\n"
        handle = os.open(self._folder / SHORTENED, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        with os.fdopen(handle, "wb") as file:
            file.write(line.encode(errors="backslashreplace"))

    def shortened(self) -> list[Shortened]:
        """Oldest first. A line with no time of its own has that of the file."""
        lines = _SHORTENED_LINE.findall(self.read(SHORTENED))
        changed = (self._folder / SHORTENED).stat().st_mtime if lines else 0
        return [
            Shortened(int(whole), int(shown), row, float(time or changed), *projects)
            for whole, shown, row, time, *projects in lines
        ]

    def take_announcement(self) -> str:
        """That of the latest cut, for the first process that asks. Empty for all others."""
        number, _, announcement = self.read(CUT).partition("\n")
        try:
            if announcement:
                (self._folder / f"told-{int(number)}").touch(mode=0o600, exist_ok=False)
        except FileExistsError:
            return ""
        return announcement

    def leave_parts(self, parts: list[str]) -> None:
        """Texts that are yet to be given to the model. They follow those that wait already."""
        waiting = self._waiting()
        for number, part in enumerate(parts, waiting[-1] + 1 if waiting else 0):
            self.write(f"{_PART}{number}", part)

    def take_part(self) -> str:
        """The next of those texts, which no other process then gets. Empty if there is none."""
        for number in self._waiting():
            part = self.read(f"{_PART}{number}")
            try:
                (self._folder / f"{_PART}{number}").unlink()
            except FileNotFoundError:
                continue
            return part
        return ""

    def _waiting(self) -> list[int]:
        numbers = (path.name.removeprefix(_PART) for path in self._folder.glob(f"{_PART}*"))
        return sorted(int(number) for number in numbers if number.isdecimal())


def chosen_mode(home: Path, conversation: str) -> str:
    """Empty unless the user has chosen one for it."""
    return Board(home, conversation).read(MODE) if _CONVERSATION.fullmatch(conversation) else ""


def with_shortened(home: Path) -> list[Board]:
    """The boards of the conversations in which a hook has shortened a result."""
    folders = (path.parent.name for path in home.glob(f"status/*/{SHORTENED}"))
    return [Board(home, name) for name in folders if _CONVERSATION.fullmatch(name)]


def has_proxy(home: Path, client: str) -> bool:
    """Whether the client that started this process sends its requests to Satchel's service."""
    return client != "claude" or bool(addresses(home))


def addresses(home: Path) -> list[str]:
    """Those of Claude Code's base URLs that are Satchel's."""
    return [url for url in base_urls() if is_address(url, home)]


def project_of(folder: Path) -> Path:
    """Claude Code names the folder that it began in, wherever its shell has gone since."""
    from satchel.base import paths

    return paths.project_root(Path(os.environ.get("CLAUDE_PROJECT_DIR") or folder))


def base_urls() -> list[str]:
    """Those that Claude Code has been given, for Anthropic's API or for a cloud."""
    return [url for name, url in os.environ.items() if re.fullmatch(r"ANTHROPIC\w*_BASE_URL", name)]
