"""The answers of code search, and their text within a token budget."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from satchel.base.errors import SatchelError
from satchel.text import syntax, tokens
from satchel.text.clip import one_line, printable

BUDGET = 2000
SMALLEST_BUDGET = 100
_CLOSING_TOKENS = 30  # kept for the line that says what was left out
_LISTING_SHARE = 0.2  # kept for the places of the pieces that are not shown whole


@dataclass(frozen=True, order=True)
class Piece:
    """A whole definition, or some lines that lie outside any."""

    path: str
    name: str
    kind: str
    first_line: int
    last_line: int
    text: str = ""
    uses: tuple[int, ...] = ()
    """In an answer to `refs`, the lines that use the name."""


@dataclass(frozen=True)
class Matches:
    pieces: list[Piece]
    """Best first."""
    more: int = 0
    """How many further matches were found but not fetched."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Outline:
    path: str
    lines: int
    symbols: list[syntax.Symbol]


@dataclass(frozen=True)
class Deps:
    path: str
    imports: list[str]
    """Files of the project."""
    external: list[str]
    """Modules that are not."""
    imported_by: list[str]


def render(answer: Matches | Outline | Deps, budget: int = BUDGET) -> str:
    """The answer in at most `budget` tokens. No function is cut short, and omissions are named."""
    if budget < SMALLEST_BUDGET:
        raise SatchelError(f"the budget must be at least {SMALLEST_BUDGET} tokens")
    if isinstance(answer, Matches):
        lines = _matches(answer, budget)
    elif isinstance(answer, Outline):
        heading = f"{answer.path} ({answer.lines:,} lines)"
        lines = [heading, *_symbol_lines(answer.symbols, budget - _cost([heading]), 0)]
    else:
        lines = _deps(answer, budget)
    return printable("\n".join(lines)).rstrip("\n")


def _matches(answer: Matches, budget: int) -> list[str]:
    """The notes, the pieces that fit, whole, and then the places of the others."""
    lines = _fitting([f"[{note}]" for note in answer.notes], budget // 2)
    places = [_place(piece) for piece in answer.pieces]
    costs = [_cost([place]) for place in places]
    unshown = sum(costs)
    shown: list[Piece] = []
    listed: list[str] = []
    left = budget - _cost(lines) - _CLOSING_TOKENS
    for at, piece in enumerate(answer.pieces):
        if any(_holds(outer, piece) for outer in shown):
            continue
        # The best piece may take all the room. The others leave some for a list of the rest.
        kept = min(budget * _LISTING_SHARE, unshown - costs[at]) if at else 0
        block = f"{_heading(piece)}\n{piece.text}\n"
        if left > kept and _cost([block]) <= left - kept:
            shown.append(piece)
        else:
            block = "" if at else _members(piece, left * 2 // 3)
        if block:
            lines.append(block)
            left -= _cost([block])
            unshown -= costs[at]
        else:
            listed.append(places[at])
    label = ["[Over the budget, so not shown:]"] if listed else []
    return [*lines, *label, *_fitting(listed, left, answer.more)]


def _holds(outer: Piece, inner: Piece) -> bool:
    spans = outer.first_line <= inner.first_line and inner.last_line <= outer.last_line
    contains = outer.path == inner.path and spans
    return contains and not inner.uses


def _heading(piece: Piece) -> str:
    name = f" {piece.kind} {one_line(piece.name, 120)}" if piece.name else ""
    used = f" (used on {', '.join(map(str, piece.uses))})" if piece.uses and piece.name else ""
    return f"{piece.path}:{piece.first_line}-{piece.last_line}{name}{used}"


def _place(piece: Piece) -> str:
    if not piece.uses:
        return _heading(piece)
    line = piece.text.split("\n")[piece.uses[0] - piece.first_line]
    return f"{_heading(piece)}: {one_line(line, 100)}"


def _members(piece: Piece, budget: int) -> str:
    """The outline of a class that is too big to show."""
    symbols = [] if piece.uses else syntax.outline(piece.path, piece.text)[1:]
    heading = f"{_heading(piece)} [over the budget; its outline:]"
    room = budget - _cost([heading])
    if not symbols or room < _CLOSING_TOKENS:
        return ""
    return "\n".join([heading, *_symbol_lines(symbols, room, piece.first_line - 1), ""])


def _symbol_lines(symbols: Sequence[syntax.Symbol], budget: int, shift: int) -> list[str]:
    """A line for each symbol: its signature if all fit, else its name; then only outer levels."""
    if not symbols:
        return ["[no definitions]"]
    room = budget - _CLOSING_TOKENS
    depths = sorted({symbol.depth for symbol in symbols}, reverse=True)
    for signatures, deepest in [(True, depths[0]), *((False, depth) for depth in depths)]:
        lines = [
            f"{' ' * s.depth}{s.line + shift}-{s.end_line + shift} "
            + (s.signature if signatures else one_line(s.name, 120))
            for s in symbols
            if s.depth <= deepest
        ]
        if _cost(lines) <= room:
            break
    return _fitting(lines, room, len(symbols) - len(lines))


def _deps(answer: Deps, budget: int) -> list[str]:
    """The shortest list is fitted first, so that the room it leaves goes to the others."""
    sections = {
        "Imports": answer.imports,
        "Imports from outside the project": answer.external,
        "Imported by": answer.imported_by,
    }
    parts: dict[str, list[str]] = {}
    left = budget - _cost([answer.path])
    for title, names in sorted(sections.items(), key=lambda section: len(section[1])):
        heading = f"{title} ({len(names):,}):"
        share = left // (len(sections) - len(parts)) - _cost([heading, f"[… {len(names):,} more]"])
        parts[title] = [heading, *_fitting([f"  {name}" for name in names], share)]
        left -= _cost(parts[title])
    return [answer.path, *(line for title in sections for line in parts[title])]


def _cost(lines: Iterable[str]) -> int:
    return sum(tokens.count(printable(line)) + 1 for line in lines)


def _fitting(lines: list[str], budget: int, more: int = 0) -> list[str]:
    """As many lines from the start as fit, and then a count of the others and of `more`."""
    count = bisect(list(accumulate(_cost([line]) for line in lines)), budget)
    omitted = len(lines) - count + more
    return lines[:count] + ([f"[… {omitted:,} more]"] if omitted else [])
