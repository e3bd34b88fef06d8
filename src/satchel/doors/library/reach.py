"""Recall: searches and reads the archive of what was hidden from a model.

It is behind `recall` (MCP and the agent), which only searches, since those models can read a file
themselves, and behind the library's `satchel_recall`, which also reads.
"""

import os
from collections.abc import Collection

from satchel.base.errors import SatchelError
from satchel.context.originals import ARCHIVE_FILE
from satchel.store import Archive, search
from satchel.text.clip import one_line

_MOST_CHARS = 12_000  # nothing shortens this tool's results later


class Recall:
    """The part of an archive that one call may reach.

    `own` names the caller's files. With None the caller is unknown, and a path is the proof: it is
    a hash of the content, which a model learns only from a marker in its own history.
    """

    def __init__(self, archive: Archive, own: Collection[str] | None) -> None:
        self._archive = archive
        self._own = own

    def answer(
        self,
        path: str = "",
        query: str = "",
        first: int = 1,
        last: int = 0,
        column: int = 1,
        limit: int = 15,
    ) -> str:
        """With a query, up to `limit` matching lines; else lines `first` to `last` (0: the end)."""
        if path.rstrip("/\\") not in ("", self._archive.folder):
            name = self._name(path)
            if query:
                return self._search(self._listed_from(name), query, limit)
            return _lines(self._text(name), max(1, first), last, max(1, column))
        if self._own is None or not query:
            raise SatchelError(
                "give a path from one of the notes. To search every earlier step, give the path "
                "of the file that lists them, with a query"
            )
        return self._search(self._own, query, limit)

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

    def _search(self, names: Collection[str], query: str, limit: int) -> str:
        hits = search(self._archive.newest_first(names), self._text, query, limit)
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
