"""Searches the archive. The files are their own index, so nothing is stale or stored twice."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from satchel.text.terms import best_first

_LINES_PER_FILE = 3
_LINE_CHARS = 300


@dataclass(frozen=True)
class Hit:
    path: str
    line: int
    text: str


def search_folders(folders: Iterable[Path], query: str, limit: int) -> list[Hit]:
    """Searches every text file in these folders."""
    last_used = {path: time for folder in folders for path, time in _text_files(folder)}
    return search(
        sorted(last_used, key=last_used.__getitem__, reverse=True), _text_of, query, limit
    )


def _text_files(folder: Path) -> Iterator[tuple[str, float]]:
    """Each path and when it was last used. `pathlib` would take longer than the search."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                if entry.name.endswith(".txt") and not entry.is_symlink():
                    yield entry.path, entry.stat().st_mtime


def search(paths: Iterable[str], read: Callable[[str], str], query: str, limit: int) -> list[Hit]:
    """The lines that hold most of the query, rare words counting for more; then the first given."""
    paths = list(paths)
    phrase = query.strip().lower()
    best, weight = best_first(map(read, paths), query)
    scored = []
    for path in (paths[index] for index in best[: 20 * limit]):
        lines = []
        for number, line in enumerate(read(path).split("\n"), 1):
            lower = line.lower()
            if found := {term for term in weight if term in lower}:
                score = (phrase in lower, sum(weight[term] for term in sorted(found)))
                at = lower.find(phrase if score[0] else max(sorted(found), key=weight.__getitem__))
                lines.append((score, Hit(path, number, _around(line, at))))
        scored += sorted(lines, key=lambda pair: pair[0], reverse=True)[:_LINES_PER_FILE]
    distinct: dict[str, Hit] = {}
    for _, hit in sorted(scored, key=lambda pair: pair[0], reverse=True):
        distinct.setdefault(hit.text, hit)
    return list(distinct.values())[:limit]


def _text_of(path: str) -> str:
    try:
        with io.FileIO(path) as file:
            return file.readall().decode(errors="replace")
    except FileNotFoundError:  # `gc` may be at work
        return ""


def _around(line: str, at: int) -> str:
    start = max(0, min(at - _LINE_CHARS // 3, len(line) - _LINE_CHARS))
    end = start + _LINE_CHARS
    before = "…" if start else ""
    after = "…" if end < len(line) else ""
    return before + line[start:end].strip() + after
