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
    taken = 0

    def append(document: Document) -> str:
        nonlocal taken
        lines = list(document.lines)
        taken = 0
        for entry in entries:
            block = _block(entry, lines)
            if lines and len(lines) + len(block) > files.MOST_LINES:
                break
            lines += block
            taken += 1
        return document.extended(lines[len(document.lines) :])

    for number in count(1):
        suffix = f"-{number}" if number > 1 else ""
        part = str(PurePosixPath(name).with_name(f"{_STEM}.archive{suffix}.md"))
        files.edit(root, part, append)
        entries = entries[taken:]
        if not entries:
            break
    return part


def _block(entry: Entry, above: list[str]) -> list[str]:
    """The entry's lines, with the heading or the blank line that they need after those above."""
    heading = f"## {entry.section or 'Notes'} (archived {time.strftime('%Y-%m-%d')})"
    lines = entry.text.split("\n")
    if heading == next((line for line in reversed(above) if line.startswith("## ")), ""):
        return lines if entry.kind == "list_item" else ["", *lines]
    return [*([""] if above else []), heading, "", *lines]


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
