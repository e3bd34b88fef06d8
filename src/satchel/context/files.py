"""The files of a conversation: which were touched and when, and what a copy of one shows."""

import re
from collections import defaultdict
from dataclasses import dataclass

from satchel import syntax
from satchel.context.items import Act, Exchange
from satchel.recent import Recent

LINE_NUMBER = re.compile(r"^ *(\d{1,7})(?:→|\t|: ?|\| ?)", re.MULTILINE)
_outlined: Recent[list[int]] = Recent(50_000)  # of each read, its definitions, outermost first


class Files:
    """Every touch of each file. A relative path counts as the one absolute path that ends so."""

    def __init__(self, exchanges: list[Exchange]) -> None:
        self._by_name: dict[str, set[str]] = defaultdict(set)
        for exchange in exchanges:
            for path in exchange.action.paths:
                if path.startswith("/"):
                    self._by_name[path.rpartition("/")[2]].add(path)
        self._resolved: dict[str, str] = {}
        self.touches: dict[str, list[Exchange]] = defaultdict(list)
        for exchange in exchanges:
            for path in self.of(exchange):
                self.touches[path].append(exchange)

    def of(self, exchange: Exchange) -> list[str]:
        return [self.resolve(path) for path in exchange.action.paths]

    def resolve(self, path: str) -> str:
        if path not in self._resolved:
            ending, name = "/" + path.removeprefix("./"), path.rpartition("/")[2]
            fits = [known for known in self._by_name.get(name, ()) if known.endswith(ending)]
            self._resolved[path] = fits[0] if len(fits) == 1 else path
        return self._resolved[path]

    def changes_after(self, exchange: Exchange) -> list[Exchange]:
        """The later edits of the files that this call read or wrote."""
        return [
            later
            for path in self.of(exchange)
            for later in self.touches[path]
            if later.changes_files and later.call.place > exchange.call.place
        ]


@dataclass(frozen=True)
class Copy:
    """A result's lines, and which of them are lines of the file."""

    lines: list[str]
    start: int  # where in `lines` the file's content begins
    first: int  # the number in the file of that line
    code: list[str]  # the content without line numbers
    numbered: bool

    @property
    def last(self) -> int:
        return self.first + len(self.code) - 1


def copy_of(exchange: Exchange) -> Copy:
    lines, start = exchange.result.text.split("\n"), exchange.outcome.preamble
    code: list[str] = []
    opening = LINE_NUMBER.match(lines[start]) if start < len(lines) else None
    first = int(opening[1]) if opening else 1
    for number, line in enumerate(lines[start:], first):
        match = LINE_NUMBER.match(line)
        if not match or int(match[1]) != number:
            break
        code.append(line[match.end() :])
    numbered = bool(code) and 2 * len(code) >= len(lines) - start - 12
    if not numbered:
        span = re.search(r"\d+", exchange.action.span)
        first, code = int(span[0]) if span else 1, lines[start:]
    return Copy(lines, start, first, code[:-1] if code and not code[-1] else code, numbered)


def is_one_range(exchange: Exchange) -> bool:
    """Whether the result is consecutive lines of one file, from a known first line."""
    action = exchange.action
    known = not action.span or re.fullmatch(r"\d+-[\d$]+|offset \d+", action.span)
    return exchange.shows_file and len(action.paths) == 1 and bool(known)


def definitions(exchange: Exchange, copy: Copy, after: int = 0, most: int = 120) -> list[int]:
    """Where in `copy.code` things are defined, from `after` on; the outermost if too many."""
    if exchange.action.act is Act.DIFF:
        return [at for at, line in enumerate(copy.code) if at >= after and line[:5] == "diff "]
    if not is_one_range(exchange):
        return []
    key = exchange.result.text_key
    if (rows := _outlined.get(key)) is None:
        symbols = syntax.outline(exchange.action.paths[0], "\n".join(copy.code))
        rows = [symbol.line - 1 for symbol in sorted(symbols, key=lambda symbol: symbol.depth)]
        _outlined.put(key, rows, len(rows) + 10)
    return sorted(set([row for row in rows if row >= after][:most]))
