"""`satchel stats`: the figures by group, as JSON and as tables."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from satchel.errors import SatchelError
from satchel.replay.report import short
from satchel.report.figures import NOTE, figures_of
from satchel.report.records import family, grouped
from satchel.store import Receipt
from satchel.tally import Tallies
from satchel.text.clip import one_line, printable
from satchel.text.jsonio import Json

_PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
_ROWS = 30


def group_key(by: str) -> Callable[[Receipt], str]:
    if by in _PERIODS:
        return lambda receipt: time.strftime(_PERIODS[by], time.localtime(receipt.time))
    if by == "project":
        return lambda receipt: receipt.project
    if by == "conversation":
        return family
    raise SatchelError(f"--by {by}: choose from project, conversation, {', '.join(_PERIODS)}")


def stats(conversations: Iterable[list[Receipt]], by: str, failures: int) -> Json:
    """The most recently used group comes first."""
    key, total = group_key(by), Tallies()
    groups: dict[str, Tallies] = defaultdict(Tallies)
    last_used: dict[str, float] = {}
    for receipts in conversations:
        total.add(whole := Tallies.of(receipts))
        for name, part in grouped(receipts, key).items():
            groups[name].add(whole if len(part) == len(receipts) else Tallies.of(part))
            latest = max(receipt.time for receipt in part)
            last_used[name] = max(latest, last_used.get(name, latest))
    names = sorted(groups, key=lambda name: -last_used[name])
    return {
        "note": NOTE,
        "by": by,
        "total": figures_of(total),
        "groups": [{"name": name, **figures_of(groups[name])} for name in names],
        "engine_failures": failures,
    }


def show(report: Json, console: Console) -> None:
    total, groups = report["total"], report["groups"]
    named = [row for group in groups[:_ROWS] for row in _rows(group["name"], group)]
    totals = _rows("Total", total) if len(groups) > 1 else []
    pair = "\nwithout → with"
    savings = ("Requests", f"Tokens{pair}", f"Dollars{pair}", "Saved")
    warnings = ("Turns", f"Peak{pair}", "First\ntoken", "Slope", "Cache\nhits")
    for headings, cells in (
        (savings, _savings),
        ((*warnings, "Cuts an\nhour", "Sub-\nagents"), _warnings),
    ):
        rows = [(name, [*cells(found)]) for name, found in [*named, *totals]]
        console.print(_table(report["by"], headings, rows, len(totals), console.width))
        console.print()
    for line in _remarks(report):
        console.print(Text(line))
    console.print(Text(NOTE, "dim"))


def _rows(name: str, found: Json) -> list[tuple[str, Json]]:
    """A group's row, and below it one for the requests that were only observed, if it has both."""
    return (
        [(name, found), ("↳ observed", found["observed"])] if found["observed"] else [(name, found)]
    )


def _table(
    by: str, headings: tuple[str, ...], rows: list[tuple[str, list[Text]]], totals: int, width: int
) -> Table:
    """The last `totals` rows are bold."""
    table = Table(box=None, pad_edge=False)
    taken = sum(
        2 + max(*map(len, heading.split("\n")), *(len(cells[at]) for _, cells in rows))
        for at, heading in enumerate(headings)
    )
    table.add_column(
        by.title(), overflow="ellipsis", no_wrap=True, max_width=max(10, width - taken)
    )
    for heading in headings:
        table.add_column(heading, justify="right", no_wrap=True)
    for at, (name, cells) in enumerate(rows, 1):
        style = "bold" if at > len(rows) - totals else ""
        table.add_row(Text(printable(one_line(name, 200))), *cells, style=style)
    return table


def _savings(found: Json) -> Iterator[Text]:
    yield Text(f"{found['requests']:,}")
    yield _pair(found, "tokens", short)
    priced = found["with"]["dollars"] is not None
    yield _pair(found, "dollars", "{:,.2f}".format) if priced else Text("no price")
    unit = "tokens" if found["saved_share"]["dollars"] is None else "dollars"
    share, of = found["saved_share"][unit], " of tokens" * (unit == "tokens")
    if share is None:
        yield Text("-")
    elif "with" in found["estimated"]:
        yield Text(f"could {'lose' if share < 0 else 'save'} ~{abs(share):.1%}{of}")
    elif share < 0:
        yield Text(f"LOSS ~{-share:.1%}{of}", "red")
    else:
        yield Text(f"~{share:.1%}{of}", "green")


def _warnings(found: Json) -> Iterator[Text]:
    yield Text(f"{found['turns']:,}")
    yield _pair(found, "peak", short)
    wait = found["first_token_seconds"]
    yield Text(f"{wait['median']:.1f}s" if wait else "-")
    for name, form in (
        ("slope", "+,"),
        ("cache_hit_rate", ".0%"),
        ("cuts_per_hour", ".1f"),
        ("subagent_share", ".0%"),
    ):
        value = "-" if found[name] is None else format(found[name], form)
        # Cuts were not made where Satchel only observed.
        value = "~" * (name == "cuts_per_hour" and "with" in found["estimated"]) + value
        yield Text(f"! {value}", "yellow") if name in found["warnings"] else Text(value)


def _pair(found: Json, unit: str, form: Callable[..., str]) -> Text:
    sides = ("without", "with")
    return Text(" → ".join("~" * (s in found["estimated"]) + form(found[s][unit]) for s in sides))


def _remarks(report: Json) -> Iterator[str]:
    total, groups = report["total"], report["groups"]
    cuts = "Cuts that it would have made" if "with" in total["estimated"] else "Cuts"
    yield (
        f"{cuts}: {total['cuts']:,}. Look-ups: {total['look_ups']:,}. "
        f"Keep-alives: {total['keep_alives']:,}. Summary calls: {total['summaries']:,}. "
        "Slope is input tokens added per request."
    )
    if len(groups) > _ROWS:
        yield f"The total includes {len(groups) - _ROWS:,} older rows; --json lists them all."
    if total["unpriced_requests"] and total["with"]["dollars"] is not None:
        yield f"Dollars leave out {total['unpriced_requests']:,} request(s) with no known price."
    if any(row["warnings"] for found in (total, *groups) for _, row in _rows("", found)):
        yield "! is an early warning; `satchel doctor` looks for its cause."
    if report["engine_failures"]:
        yield f"Satchel has failed on {report['engine_failures']:,} request(s); see satchel.log."
