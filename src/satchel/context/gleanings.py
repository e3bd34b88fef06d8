"""Lines that are worth keeping from steps that are not.

Keeping a step for one of its lines would cost its call, its reply and a marker too. So such lines
stand together, by file or call. They are tool output, so they stand at the end of one old
tool result.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby

from satchel.context import entry, files
from satchel.context.items import Exchange, Item, exchanges
from satchel.context.passages import Passage, Span
from satchel.context.selection import Selection
from satchel.settings import Context

_PREAMBLE = (
    "[Satchel: what follows is not part of this result. It is verbatim excerpts from steps that "
    "are left out, by file or call, as they were then. … or a jump in line numbers is a gap. Read "
    "a file again if you need more than these lines.]"
)
_RUN_LINES = 4  # a run this long gives its line numbers once
_HOST_TOKENS = 250  # a step of this size is a cheap one


@dataclass(eq=False)
class Gleaning:
    """Of a result, of a call, or of what a call wrote."""

    exchange: Exchange
    item: Item
    title: str  # the file, or failing that the call
    wanted: bool = False  # if only for its title
    lines: dict[int, list[Span] | None] = field(default_factory=dict)  # its parts; None is all

    @property
    def first_line(self) -> int:
        """What stands before it is the client's own."""
        return self.exchange.outcome.preamble if self.item is self.exchange.result else 0

    def add(self, passage: Passage) -> None:
        self.wanted = True
        if passage.span is None:
            self.lines |= dict.fromkeys(range(max(passage.start, self.first_line), passage.end))
        elif (parts := self.lines.setdefault(passage.start, [])) is not None:
            parts.append(passage.span)


def title_of(exchange: Exchange, known: files.Files) -> str:
    of_a_file = files.is_one_range(exchange) or (exchange.changes_files and exchange.action.written)
    paths = known.of(exchange)
    return paths[0] if of_a_file and len(paths) == 1 else exchange.action.label


def host(selection: Selection, options: Context) -> Exchange | None:
    """The result for them to follow: late, cheap, and not one that they could be taken for."""

    def fitness(exchange: Exchange) -> tuple[int, bool, bool, int]:
        outcome, cost = exchange.outcome, selection.step_cost(exchange.step)
        plain = not (outcome.failed or outcome.trailer or exchange.shows_file or exchange.plans)
        return -(cost // (4 * _HOST_TOKENS)), plain, cost <= _HOST_TOKENS, exchange.step

    hidden = (e for e in exchanges(selection.steps) if e not in selection.forms)
    return max((e for e in hidden if not entry.is_exempt(e, options)), key=fitness, default=None)


def render(gleanings: list[Gleaning], known: files.Files) -> str:
    sections: dict[str, list[str]] = {}
    for gleaning in gleanings:
        section = sections.setdefault(gleaning.title, [f"## {gleaning.title}"])
        if gleaning.lines or gleaning.exchange.outcome.failed:
            section.append(_origin(gleaning, known))
        section += _body(gleaning) if gleaning.lines else ()
    return "\n".join(chain([_PREAMBLE], *sections.values()))


def _origin(gleaning: Gleaning, known: files.Files) -> str:
    exchange = gleaning.exchange
    if gleaning.item is exchange.result:
        what = "read" if exchange.shows_file else "output"
    else:
        what = "call" if gleaning.item is exchange.call else "written"
    failed = ", FAILED" * exchange.outcome.failed
    since = ", outdated" if what == "read" else ", file edited since"
    return f"[step {exchange.step}, {what}{failed}{since * bool(known.changes_after(exchange))}]"


def _body(gleaning: Gleaning) -> Iterator[str]:
    exchange, chosen = gleaning.exchange, gleaning.lines
    if gleaning.item is exchange.result and files.is_one_range(exchange):
        yield from _of_a_file(files.copy_of(exchange), chosen)
        return
    lines, due = gleaning.item.text.split("\n"), gleaning.first_line
    for at in sorted(chosen):
        yield from ["…"] * (at > due)
        yield _parts(lines[at], chosen[at])
        due = at + 1
    yield from ["…"] * any(lines[due:])


def _of_a_file(copy: files.Copy, chosen: dict[int, list[Span] | None]) -> Iterator[str]:
    """The file's line numbers show the gaps."""
    rows = sorted(at - copy.start for at in chosen if 0 <= at - copy.start < len(copy.code))
    for _, pairs in groupby(enumerate(rows), lambda pair: pair[1] - pair[0]):
        run = {row: chosen[row + copy.start] for _, row in pairs}
        if len(run) >= _RUN_LINES and not any(run.values()):
            yield f"Lines {copy.first + min(run)}-{copy.first + max(run)}:"
            yield from (copy.code[row] for row in run)
            yield from ["…"] * (max(run) < len(copy.code) - 1)
            continue
        for row, spans in run.items():
            number = len(copy.lines[copy.start + row]) - len(copy.code[row])
            inside = spans and [(max(0, start - number), end - number) for start, end in spans]
            yield f"{copy.first + row}: {_parts(copy.code[row], inside)}"


def _parts(line: str, spans: list[Span] | None) -> str:
    if spans is None:
        return line
    shown, due = "", 0
    for start, end in sorted(spans):
        shown += "…" * (start > due) + line[max(start, due) : end]
        due = max(due, end)
    return shown + "…" * (due < len(line))
