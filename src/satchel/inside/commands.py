"""The commands that a user types in a client. Each gives a text for the user alone."""

import re
from contextlib import closing
from itertools import pairwise
from pathlib import Path

from satchel.account import receipts_of, saved_here
from satchel.base import board, paths
from satchel.base.board import Board
from satchel.base.conversation import ConversationId
from satchel.base.cuts import Reason
from satchel.base.errors import SatchelError
from satchel.context.originals import ARCHIVE_FILE, calls_listed_in
from satchel.inside import status_line
from satchel.memory import Memory, Pins, is_place
from satchel.report import chain
from satchel.store import Database, FileArchive, ask_for_cut, search
from satchel.text.clip import counted, one_line, printable

_MOST_ROWS = 10
_OF_A_LOOK_UP = re.compile(rf"{ARCHIVE_FILE.pattern}|satchel\S* ?(?:recall|handover)\b")


def run_command(own: Board, typed: str, folder: str, *, has_proxy: bool) -> str:
    """`typed` is the command's name and what follows it. `folder` is where the client is.

    It never raises, since the prompt would then go to the model as a paid turn.
    """
    name, *rest = typed.split(maxsplit=1)
    try:
        with closing(Database(own.home)) as db:
            here = _Commands(own, db, Path(folder), has_proxy=has_proxy)
            methods = (here.saved, here.cut, here.pin, here.remember, here.hidden)
            switches = (here.off, here.on, here.lossless, here.undo)
            known = {method.__name__: method for method in (*methods, *switches)}
            if name.lower() not in known:
                raise SatchelError(f"there is no command {name!r}; there are {', '.join(known)}")
            return printable(known[name.lower()]("".join(rest).strip()))
    except Exception as error:
        return printable(f"satchel: {error}")


class _Commands:
    def __init__(self, own: Board, db: Database, folder: Path, *, has_proxy: bool) -> None:
        self._board = own
        self._db = db
        self._folder = folder
        self._has_proxy = has_proxy
        self._id = ConversationId(own.conversation)
        stored = db.project_root(self._id)
        self._root = Path(stored) if stored else board.project_of(folder)
        self._archive = FileArchive(own.home, paths.project_id(self._root))

    def saved(self, _: str) -> str:
        if not self._has_proxy:
            line = status_line.without_proxy(self._board)
            return f"{line}\nWith no proxy Satchel sees no bill, and counts only tokens."
        receipts = receipts_of(self._db, self._id)
        return saved_here(receipts) if receipts else "No request has gone through Satchel yet."

    def cut(self, focus: str) -> str:
        if not self._has_proxy:
            return "With no proxy Satchel cannot cut. Use /compact; your words are then restored."
        if not any(receipt.trace.step for receipt in self._db.receipts(self._id)):
            return "There is nothing to cut yet."
        if self._board.read(board.MODE) == "observe":
            return "Satchel is off in this conversation. Turn it on first."
        ask_for_cut(self._db, (), self._id, focus, now=0)
        return "The next request will be a cut" + (f", in favour of: {focus}" if focus else ".")

    def off(self, _: str) -> str:
        self._board.write(board.MODE, "observe")
        return "Satchel hides and adds nothing more in this conversation. What is hidden stays so."

    def on(self, _: str) -> str:
        self._board.write(board.MODE, "manage")
        return "Satchel manages this conversation."

    def lossless(self, _: str) -> str:
        self._board.write(board.MODE, "lossless")
        return "In this conversation, Satchel now hides only repeats and outdated copies."

    def undo(self, _: str) -> str:
        """Takes back the latest cut that still stands."""
        steps = [receipt for receipt in self._db.receipts(self._id) if receipt.is_users_step]
        for later, receipt in pairwise([*steps[-1:], *reversed(steps)]):
            if receipt.trace.step > later.trace.step:
                break  # the client has compacted or gone back since, so the cut is not in force
            if receipt.was_cut and receipt.cut == Reason.OVERFLOW:
                return "The last cut stays, since the conversation does not fit without it."
            if receipt.was_cut and self._db.take_back(self._id, receipt.time):
                self._board.write(board.MODE, "observe")
                return (
                    "The model gets back what the last cut hid, at the price of one cache write. "
                    "Satchel is off in this conversation until you turn it on."
                )
        return "There is no cut to undo."

    def pin(self, text: str) -> str:
        """As `satchel pin`, but the text is taken as it was typed."""
        pins = Pins(self._root, self._board.home)
        here = re.match(r"--here(\s+|\Z)", text)
        text = text[here.end() :] if here else text
        conversation = self._id if here else ""
        match text.split():
            case [] | ["list" | "ls"]:
                return "\n".join(map(str, pins.texts(self._id))) or "There are no pins here."
            case ["remove" | "rm"]:
                raise SatchelError("give the pin's id; `pin` alone lists them")
            case ["remove" | "rm", id_]:
                return f"Removed {pins.remove(id_)}"
        if is_place(text, self._folder):
            return f"Pinned {pins.add_file(text, conversation, self._folder)}"
        return f"Pinned {pins.add(text, conversation=conversation)}"

    def remember(self, text: str) -> str:
        change = Memory(self._root, self._board.home).remember(text)
        where = change.file if change.changed else change.archive
        return "\n".join([f"Added to {self._root / where}.", *change.notes])

    def hidden(self, words: str) -> str:
        owned = self._db.owned_by(self._id)
        names = [n for n in self._archive.newest_first(owned) if (self._archive.path / n).exists()]
        if not names:
            return "Nothing is hidden in this conversation."
        heading = f"All that is hidden is in {counted(len(names), 'file')} in {self._archive.path}"
        if not words:
            rows = self._hidden_calls()
            more = [f"… and {len(rows) - _MOST_ROWS} earlier"] if len(rows) > _MOST_ROWS else []
            advice = "Add words to the command to search it."
            return "\n".join([f"{heading}:", *more, *rows[-_MOST_ROWS:], advice])
        texts = [name for name in names if name.endswith(".txt")]
        hits = search(texts, self._without_look_ups, words, _MOST_ROWS)
        rows = [f"{hit.path}:{hit.line}: {one_line(hit.text, 120)}" for hit in hits]
        return "\n".join([f"{heading}:", *(rows or [f"Nothing there matches {words!r}."])])

    def _hidden_calls(self) -> list[str]:
        """Each call whose result the model does not have whole, and its file. Oldest first."""
        rows = [result.row for result in self._board.shortened()]
        steps = [receipt for receipt in self._db.receipts(self._id) if receipt.trace.history]
        pages = chain(self._db, self._id, steps[-1].trace.page) if steps else {}
        for entry in (entry for page in reversed(pages.values()) for entry in page.entries):
            if entry.role == "satchel" and entry.original:
                rows += calls_listed_in(self._text_of(entry.original))
            elif entry.original:
                rows.append(f"{entry.original} {entry.name or 'a message'}, shortened {entry.why}")
        by_file = {row.split()[0]: one_line(row, 120) for row in rows}
        return list(by_file.values())

    def _without_look_ups(self, name: str) -> str:
        """A file's text, with each line blank that lists, searches or quotes the archive."""
        lines = self._text_of(name).split("\n")
        return "\n".join("" if self._is_of_look_up(line) else line for line in lines)

    def _is_of_look_up(self, line: str) -> bool:
        return self._archive.folder in line or bool(_OF_A_LOOK_UP.search(line))

    def _text_of(self, name: str) -> str:
        return (self._archive.read(name) or b"").decode(errors="replace")
