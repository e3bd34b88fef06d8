"""Chooses what the model is given of the memory files. This runs on every request."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from satchel.base.errors import SatchelError
from satchel.base.lru_cache import LruCache
from satchel.memory import files
from satchel.memory.disk import locked, stamp
from satchel.memory.document import Document, Entry
from satchel.memory.versions import Versions

# The limit is in lines, so the size in characters needs a bound of its own.
CHARS_PER_LINE = 200


@dataclass(frozen=True)
class Loaded:
    files: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


class Loader:
    def __init__(self, root: Path, versions: Versions) -> None:
        self._root = root
        self._versions = versions
        self._governing: LruCache[list[str]] = LruCache(20_000)
        self._seen: LruCache[tuple[object, Loaded]] = LruCache(1_000)  # each with its stamp

    def load(self, touched: Iterable[str]) -> Loaded:
        modules = (name for path in touched for name in self._modules(path))
        loaded = Loaded()
        for name in dict.fromkeys([files.FILE_NAME, *modules]):
            current = stamp(f"{self._root}/{name}")
            known, seen = self._seen.get(name) or (None, Loaded())
            if current != known:
                seen = self._read(name)
                self._seen.put(name, (current, seen))
            loaded.files.update(seen.files)
            loaded.problems.extend(seen.problems)
        return loaded

    def _modules(self, touched: str) -> list[str]:
        """The memory files that would govern the path, outermost first."""
        known = self._governing.get(touched)
        if known is not None:
            return known
        try:
            path = Path(os.path.realpath(self._root / touched))
            parts = (path.parent if path.is_file() else path).relative_to(self._root).parts
        except (OSError, ValueError):
            parts = ()
        names = ["/".join([*parts[: at + 1], files.FILE_NAME]) for at in range(len(parts))]
        return self._governing.put(touched, names)

    def _read(self, name: str) -> Loaded:
        # A writer that holds the lock makes the version; no request waits for one.
        with suppress(SatchelError, OSError), locked(self._root, wait=False):
            self._versions.notice(name, files.read_bytes(self._root, name))
        try:
            text, problems = loadable(name, files.read_text(self._root, name))
        except (SatchelError, OSError) as error:
            return Loaded(problems=[str(error)])
        return Loaded({name: text} if text else {}, problems)


def loadable(name: str, text: str) -> tuple[str, list[str]]:
    """The text to give to the model, and the file's problems."""
    document = Document(text)
    problems = [
        f"{name}:{conflict.start + 1}-{conflict.stop} is a merge conflict, so it is not loaded"
        for conflict in document.conflicts
    ]
    entries = [entry for entry in document.entries if not entry.is_comment]
    if not entries:
        return "", problems
    hidden = {number for conflict in document.conflicts for number in conflict}
    lines = [line for number, line in enumerate(document.lines) if number not in hidden]
    whole = "\n".join(lines).strip("\n") + "\n"
    limit = files.limit_of(name)
    if len(lines) <= limit and len(whole) <= limit * CHARS_PER_LINE:
        return whole, problems
    kept = _fitting(document, entries, limit)
    missing = [entry for entry in entries if entry.lines.start not in kept]
    lines = [document.lines[number] for number in sorted(kept - hidden)]
    outcome = "its entries only just fit"
    if missing:
        lines.append(_left_out(name, missing))
        outcome = f"{len(missing)} of its {len(entries)} entries are not loaded"
    problems.append(
        f"{name} is over its limit of {limit} lines or {limit * CHARS_PER_LINE:,} characters: "
        f"{outcome}; see `satchel memory tidy`"
    )
    return "\n".join(lines) + "\n", problems


def _fitting(document: Document, entries: list[Entry], limit: int) -> set[int]:
    """The lines to load: `>` entries, then rules, then each section from both of its ends."""
    depth: dict[int, int] = {}
    for _, group in groupby(entries, lambda entry: entry.headings):
        starts = [entry.lines.start for entry in group]
        depth |= {start: min(at, len(starts) - 1 - at) for at, start in enumerate(starts)}
    kept: set[int] = set()
    chars = 0
    for entry in sorted(
        entries, key=lambda e: (not e.is_stressed, not e.is_rule, depth[e.lines.start])
    ):
        parts = (entry, entry.lead, *entry.headings)
        new = {number for part in parts if part for number in part.lines} - kept
        size = sum(len(document.lines[number]) + 1 for number in new)
        if len(kept) + len(new) < limit and chars + size <= limit * CHARS_PER_LINE:
            kept |= new
            chars += size
    return kept


def _left_out(name: str, missing: list[Entry]) -> str:
    """The line that stands for missing entries. With no counts, it stays as the file grows."""
    titles = list(dict.fromkeys(entry.section[:40] for entry in missing if entry.section))
    under = f" under {'; '.join(titles[:12])}{'; …' * (len(titles) > 12)}" if titles else ""
    what = "entries, rules among them," if any(entry.is_rule for entry in missing) else "entries"
    return f"[Some {what} are left out{under}. Read {name} for them.]"
