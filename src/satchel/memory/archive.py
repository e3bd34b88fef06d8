"""The files that take what leaves a memory file, and search over both kinds."""

import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath

from satchel.base.errors import SatchelError
from satchel.memory import files
from satchel.memory.document import Document, Entry
from satchel.text.terms import best_first, search_terms

_STEM = files.FILE_NAME.removesuffix(".md")


@dataclass(frozen=True)
class Hit:
    file: str
    line: int
    section: str
    text: str
    archived: bool


def store(root: Path, name: str, entries: list[Entry]) -> str:
    """Appends to the archive beside a memory file, and returns the name of its last part."""
    part = ""
    waiting = list(entries)
    for number in count(1):
        if not waiting:
            break
        suffix = f"-{number}" if number > 1 else ""
        part = str(PurePosixPath(name).with_name(f"{_STEM}.archive{suffix}.md"))
        _fill(root, part, waiting)
    return part


def _fill(root: Path, part: str, waiting: list[Entry]) -> None:
    """Moves as many of the waiting entries to this part as it has room for."""
    taken = 0

    def append(stored: bytes) -> bytes:
        nonlocal taken
        content = files.decoded(part, stored).encode()
        lines = content.splitlines()
        last = next((line for line in reversed(lines) if line.startswith(b"## ")), b"")
        new: list[bytes] = []
        taken = 0
        for entry in waiting:
            heading = f"## {entry.section or 'Notes'} (archived {time.strftime('%Y-%m-%d')})"
            block = [] if entry.kind == "list_item" else [b""]
            is_first = not lines and not new
            if heading.encode() != last:
                block = [*([] if is_first else [b""]), heading.encode(), b""]
            block += entry.text.encode().split(b"\n")
            if not is_first and len(lines) + len(new) + len(block) > files.MOST_LINES:
                break
            new += block
            last = heading.encode()
            taken += 1
        newline = b"\r\n" if b"\r\n" in content else b"\n"
        is_open_ended = content and not content.endswith(b"\n")
        if new and is_open_ended:
            content += newline
        content += b"".join(line + newline for line in new)
        return files.encoded(content.decode(), like=stored)

    files.rewrite(root, part, append)
    del waiting[:taken]


def search(root: Path, query: str, limit: int) -> list[Hit]:
    """The entries that match, best first. Of equal ones, live entries come before archived ones."""
    phrase = " ".join(query.lower().split())
    if not phrase:
        raise SatchelError("give some words to search for")
    terms = tuple(search_terms(query))
    found = []
    for name in sorted(files.file_names(root, f"{_STEM}*.md"), key=_is_archive):
        try:
            entries = Document(files.read_text(root, name)).entries
        except SatchelError:
            continue  # Loading reports the files that cannot be read.
        for entry in entries:
            starts_a_word = any(word.startswith(terms) for word in search_terms(entry.words))
            is_match = starts_a_word or phrase in entry.words.lower()
            if is_match and not entry.is_comment:
                found.append((name, entry))
    best, _ = best_first((entry.words for _, entry in found), phrase)
    return [
        Hit(name, entry.lines.start + 1, entry.section, entry.text, _is_archive(name))
        for name, entry in (found[index] for index in best[:limit])
    ]


def _is_archive(name: str) -> bool:
    return PurePosixPath(name).name != files.FILE_NAME
