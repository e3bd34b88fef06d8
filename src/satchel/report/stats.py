"""`satchel stats`: the account by group, as JSON and as tables."""

from collections import defaultdict
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from satchel.account import NOTE, Tallies, only_observed
from satchel.base.errors import SatchelError
from satchel.report import printing
from satchel.report.account import Account, conversation_row, row
from satchel.report.printing import MOST_ROWS, PAIR, moment
from satchel.report.records import title_of
from satchel.report.sums import GROUPINGS, weeks
from satchel.store import Selection, Store
from satchel.text.amounts import short
from satchel.text.jsonio import Json

_WARNINGS = (
    *("Turns", f"Peak{PAIR}", "First\ntoken", "Slope"),
    *("Cache\nhits", "Cuts an\nhour", "Sub-\nagents"),
)


def stats(reports: Store, selection: Selection, by: str) -> Json:
    """The report as JSON, with the most recently used group first."""
    if by not in GROUPINGS:
        raise SatchelError(f"--by {by}: choose from {', '.join(GROUPINGS)}")
    account = Account()
    groups: dict[str, Tallies] = defaultdict(Tallies)
    for whole, parts in weeks(reports, selection, by):
        account.add(whole)
        for name, part in parts.items():
            groups[name].add(part)
    rows = [
        conversation_row(name, found, title_of(reports, name))
        if by == "conversation"
        else row(name, found)
        for name, found in sorted(groups.items(), key=lambda group: -group[1].last_used)
    ]
    return {
        "note": NOTE,
        "by": by,
        "first_used": account.total.first_used if rows else None,
        **account.report(is_all=not (selection.project or selection.conversation)),
        "groups": rows,
        "engine_failures": reports.failures(),
    }


def show(report: Json, console: Console) -> None:
    groups = report["groups"]
    by = report["by"].title()
    named = [each for group in groups[:MOST_ROWS] for each in _rows(printing.name_of(group), group)]
    totals = _rows("Total", report["total"]) if len(groups) > 1 else []
    printing.answer(report, console)
    rows = [(name, [*printing.savings(found)]) for name, found in (*named, *totals)]
    printing.table(console, by, printing.SAVINGS, rows)
    printing.split(report, console)
    rows = [(found.get("name", name), [*_warnings(found)]) for name, found in (*named, *totals)]
    printing.table(console, by, _WARNINGS, rows)
    for line in _remarks(report):
        console.print(Text(line))
    console.print(Text(NOTE, "dim"))


def _rows(name: str, found: Json) -> list[tuple[str, Json]]:
    """A group's row, and below it one for the requests that were only observed, if it has both."""
    observed = [("↳ observed", found["observed"])] if found["observed"] else []
    return [(name, found), *observed]


def _warnings(found: Json) -> Iterator[Text]:
    yield Text(f"{found['turns']:,}")
    yield printing.pair(found, "peak", short)
    wait = found["first_token_seconds"]
    yield Text(f"{wait['median']:.1f}s" if wait else "-")
    for name, form in (
        ("slope", "+,"),
        ("cache_hit_rate", ".0%"),
        ("cuts_per_hour", ","),
        ("subagent_share", ".0%"),
    ):
        value = "-" if found[name] is None else format(found[name], form)
        if name == "cuts_per_hour" and only_observed(found):
            value = f"~{value}"  # they were not made
        yield Text(f"! {value}", "yellow") if name in found["warnings"] else Text(value)


def _remarks(report: Json) -> Iterator[str]:
    total = report["total"]
    groups = report["groups"]
    cuts = "Cuts that it would have made" if only_observed(total) else "Cuts"
    yield (
        f"{cuts}: {total['cuts']:,}. Look-ups: {total['look_ups']:,}. "
        f"Files read again after a cut: {total['files_read_again']:,}. "
        f"Keep-alives: {total['keep_alives']:,}. Notes by the model: {total['summaries']:,}. "
        "Slope is input tokens added per request."
    )
    if len(groups) > MOST_ROWS:
        yield f"The total includes {len(groups) - MOST_ROWS:,} older rows; --json lists them all."
    if any(each["warnings"] for found in (total, *groups) for _, each in _rows("", found)):
        since = moment(report["first_used"]).partition(" ")[0]
        yield f"! is an early warning; `satchel doctor --since {since}` gives its cause."
    if report["engine_failures"]:
        yield f"Satchel has failed on {report['engine_failures']:,} request(s); see satchel.log."
