"""Prints an account: the answer, tables of groups, and where the money went."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import compress

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from satchel.account import only_observed, only_on_plan
from satchel.text.amounts import money, short
from satchel.text.clip import one_line, printable
from satchel.text.jsonio import Json

PAIR = "\nwithout → with"
SAVINGS = ("Requests", f"Tokens{PAIR}", f"Dollars{PAIR}", "Saved", "Fitted\nmeter")
MOST_ROWS = 30
_MOST_TOOLS = 5
_TITLE_CHARS = 70
_GAP = 2

Row = tuple[str, list[Text]]


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def answer(report: Json, console: Console) -> None:
    words = report["words"]
    total = report["total"]
    console.print(Text(words["headline"], f"bold {_colour(total, min(_shares(total)))}"))
    for line in (*words["details"], *words["plan_limits"]):
        console.print(Text(printable(line)))
    console.print()


def table(console: Console, title: str, headings: Sequence[str], rows: list[Row]) -> None:
    """A name is never cut short: where it leaves the figures no room, it gets a line of its own.

    A column with nothing in it is left out.
    """
    used = [any(cells[at] for _, cells in rows) for at in range(len(headings))]
    headings = list(compress(headings, used))
    rows = [(name, list(compress(cells, used))) for name, cells in rows]
    upper, lower = zip(*(heading.rpartition("\n")[::2] for heading in headings), strict=True)
    lines = [("", [*map(Text, upper)]), (title, [*map(Text, lower)]), *rows]
    lines = [(printable(" ".join(name.split())), cells) for name, cells in lines]
    widths = [_GAP + max(len(cells[at]) for _, cells in lines) for at in range(len(headings))]
    room = min(max(cell_len(name) for name, _ in lines), max(0, console.width - sum(widths)))
    for at, (name, cells) in enumerate(lines):
        style = "bold" if at < 2 or name == "Total" else ""
        if cell_len(name) > room:
            console.print(Text(name, style))
            name = ""
        line = Text(name + " " * (room - cell_len(name)), style)
        for cell, width in zip(cells, widths, strict=True):
            line.append(" " * (width - len(cell))).append(cell)
        if line.plain.strip():
            console.print(line, soft_wrap=True)
    console.print()


def name_of(group: Json) -> str:
    """A conversation's name comes with its time, branch and title."""
    if "title" not in group:
        return str(group["name"])
    title = one_line(group["title"], _TITLE_CHARS)
    parts = (group["name"], moment(group["last_used"]), group["branch"], title)
    return " · ".join(filter(None, parts))


def savings(found: Json) -> Iterator[Text]:
    """The cells under SAVINGS."""
    yield Text(f"{found['requests']:,}")
    yield pair(found, "tokens", short)
    priced = found["with"]["dollars"] is not None
    yield pair(found, "dollars", "{:,.2f}".format) if priced else Text("no price")
    share = _shares(found)[0]
    of = " of tokens" if found["unit"] == "tokens" and not found["quota"] else ""
    if found["saved_share"][found["unit"]] is None:
        yield Text("-")
    elif only_observed(found):
        yield Text(f"could {'lose' if share < 0 else 'save'} ~{abs(share):.1%}{of}")
    else:
        yield _share(found, share, of)
    yield _share(found, found["quota"]["meter"]) if only_on_plan(found) else Text()


def _shares(found: Json) -> list[float]:
    """The share saved; on a subscription, at list prices and then on the meter."""
    if only_on_plan(found):
        return [found["quota"]["list_prices"], found["quota"]["meter"]]
    return [found["saved_share"][found["unit"]] or 0]


def _share(found: Json, share: float, of: str = "") -> Text:
    return Text(f"{'LOSS ' if share < 0 else ''}~{abs(share):.1%}{of}", _colour(found, share))


def pair(found: Json, unit: str, form: Callable[..., str]) -> Text:
    sides = ("without", "with")
    return Text(" → ".join(_mark(found, side) + form(found[side][unit]) for side in sides))


def split(report: Json, console: Console) -> None:
    """Where the money went, what to change, and the trial."""
    total = report["total"]
    sides = ("without", "with")
    headings = [_mark(total, side) + side.title() for side in sides]
    of_plan = " at list prices" if total["plan_requests"] else ""
    for title, parts in (
        (f"Dollars{of_plan} by cause", report["by_cause"]),
        ("Results by tool", report["by_tool"][:_MOST_TOOLS]),
    ):
        rows = [(p.get("label", p["name"]), [Text(money(p[s])) for s in sides]) for p in parts]
        if rows:
            table(console, title, headings, rows)
    changes = [f"{money(each['dollars'])}: {each['change']}" for each in report["advice"]]
    for title, lines in (
        (f"What you could change, and its worth{of_plan}", changes),
        ("The trial", report["words"]["trial"]),
    ):
        if lines:
            console.print(title, style="bold")
            console.print(Text(printable("\n".join(lines)) + "\n"))


def _mark(found: Json, side: str) -> str:
    return "~" if side in found["estimated"] else ""


def _colour(found: Json, share: float) -> str:
    """Green is for what was saved, not for what could have been."""
    if only_observed(found):
        return "default"
    return "red" if share < 0 else "green"
