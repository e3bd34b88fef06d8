"""`satchel_recall`, in the two forms that a program needs: a function and a definition."""

import os
import re
from collections.abc import Collection
from typing import Protocol

from satchel.base.errors import SatchelError
from satchel.context.originals import ARCHIVE_FILE
from satchel.doors.library.apis import wire_of
from satchel.engine import Engine
from satchel.formats.wire import ToolDefinition
from satchel.store import Archive, StoreError, search
from satchel.text.clip import one_line
from satchel.text.jsonio import Json

NAME = "satchel_recall"
_MOST_CHARS = 12_000  # nothing shortens this tool's results later
_MOST_HITS = 15
_DESCRIPTION = (
    "Read back what Satchel shortened or cleared in this conversation. Give a path from one of its "
    "notes to read that file, or a path and a query to search it. A search of the file that lists "
    "the earlier steps covers them all."
)
_PARAMETERS = {
    "path": ("string", "A file that a note from Satchel names."),
    "query": ("string", "Words to search for. Leave it empty to read."),
    "first_line": ("integer", "The first line to read, counted from 1."),
    "last_line": ("integer", "The last line to read; 0 for as many as fit."),
    "column": ("integer", "Where to start within the first line, counted from 1."),
}


class RecallFunction(Protocol):
    __name__: str

    def __call__(
        self,
        path: str = "",
        query: str = "",
        first_line: int = 1,
        last_line: int = 0,
        column: int = 1,
    ) -> str: ...


def recall_definition(api: str, conversation: str) -> Json:
    properties = {
        name: {"type": kind, "description": text} for name, (kind, text) in _PARAMETERS.items()
    }
    required = [] if conversation else ["path"]
    schema = {"type": "object", "properties": properties, "required": required}
    return wire_of(api).definition(ToolDefinition(NAME, _description(conversation), schema))


def recall_function(storage: Engine, conversation: str) -> RecallFunction:
    """Frameworks take a tool's name, schema and description from the function itself."""

    def satchel_recall(
        path: str = "", query: str = "", first_line: int = 1, last_line: int = 0, column: int = 1
    ) -> str:
        try:
            span = (_whole(first_line or 1), _whole(last_line or 0), _whole(column or 1))
            own = storage.store.briefly().owned_by(conversation) if conversation else None
            words = str(path or "").strip(), str(query or "").strip()
            return _Reach(storage.archive.reading(), own).answer(*words, *span)
        except StoreError:  # its words name a host or a folder, which is not for the model
            return "[Satchel: the archive cannot be read just now; try again]"
        except SatchelError as error:
            return f"[Satchel: {error}]"  # the model's to mend; raising would end the agent's run

    arguments = "".join(f"    {name}: {text}\n" for name, (_, text) in _PARAMETERS.items())
    satchel_recall.__doc__ = f"{_description(conversation)}\n\nArgs:\n{arguments}"
    return satchel_recall


def _description(conversation: str) -> str:
    alone = "A query alone searches everything." if conversation else "Always give a path."
    return f"{_DESCRIPTION} {alone}"


def _whole(number: object) -> int:
    if not re.fullmatch(r"[0-9]{1,12}", str(number)):
        raise SatchelError("lines and columns are whole numbers, counted from 1")
    return int(str(number))


class _Reach:
    """The part of an archive that one call may reach.

    `own` names the caller's files. With None the caller is unknown, and a path is the proof: it is
    a hash of the content, which a model learns only from a marker in its own history.
    """

    def __init__(self, archive: Archive, own: Collection[str] | None) -> None:
        self._archive = archive
        self._own = own

    def answer(self, path: str, query: str, first: int, last: int, column: int) -> str:
        """With a query, the best matching lines; else lines `first` to `last` (0: the end)."""
        if path.rstrip("/\\") not in ("", self._archive.folder):
            name = self._name(path)
            if query:
                return self._search(self._listed_from(name), query)
            return _lines(self._text(name), max(1, first), last, max(1, column))
        if self._own is None or not query:
            raise SatchelError(
                "give a path from one of the notes. To search every earlier step, give the path "
                "of the file that lists them, with a query"
            )
        return self._search(self._own, query)

    def _name(self, path: str) -> str:
        name = path.removeprefix(self._archive.folder).removeprefix(os.sep)
        if not self._reaches(name) or self._archive.read(name) is None:
            raise SatchelError(
                f"this conversation's archive holds no text file {one_line(path, 200)!r}; "
                "copy the path from a note, or try again if it is one"
            )
        return name

    def _reaches(self, name: str) -> bool:
        if self._own is None:
            return bool(ARCHIVE_FILE.fullmatch(name))
        return name.endswith(".txt") and name in self._own

    def _text(self, name: str) -> str:
        content = self._archive.read(name) if self._reaches(name) else None
        return (content or b"").decode(errors="replace")

    def _listed_from(self, name: str) -> set[str]:
        """The file, those that it names, and so on."""
        found = {name}
        unread = {name}
        while unread:
            texts = map(self._text, self._archive.newest_first(unread))
            unread = {named for text in texts for named in ARCHIVE_FILE.findall(text)} - found
            found |= unread
        return found

    def _search(self, names: Collection[str], query: str) -> str:
        hits = search(self._archive.newest_first(names), self._text, query, _MOST_HITS)
        found = (f"{self._archive.folder}{os.sep}{h.path}:{h.line}: {h.text}" for h in hits)
        return "\n".join(found) or "[Satchel: no line holds these words]"


def _lines(text: str, first: int, last: int, column: int) -> str:
    """As much of the range as fits, with line numbers, and how to go on."""
    lines = text.removesuffix("\n").split("\n")
    if first > len(lines) or 0 < last < first:
        raise SatchelError(f"that range holds no line; the file has lines 1-{len(lines)}")
    shown: list[str] = []
    room = _MOST_CHARS
    for number, line in enumerate(lines[first - 1 : last or None], first):
        rest = line if shown else line[column - 1 :]
        if len(rest) > room:
            onward = f"first_line={number}"
            if not shown:
                shown.append(f"{number}\t{rest[:room]}")
                onward += f", column={column + room}"
            shown.append(f"[Satchel: the file has {len(lines)} lines; go on with {onward}]")
            break
        shown.append(f"{number}\t{rest}")
        room -= len(shown[-1]) + 1
    return "\n".join(shown)
