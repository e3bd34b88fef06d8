"""What the plugin has done with no proxy. It sees no bill, so the figures are in tokens."""

import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.text import Text

from satchel.base import board
from satchel.base.board import Shortened
from satchel.base.conversation import matching, resolve
from satchel.report import printing, stats
from satchel.report.sums import group_name
from satchel.store import Selection, Store
from satchel.text.amounts import short
from satchel.text.jsonio import Json

NOTE = (
    "Tokens are estimates. Each is counted once, not for each request that it stayed out of, and "
    "what the agent then read of the archive is not taken off. The plugin sees no bill."
)
_HEADINGS = ("Results\nshortened", "Tokens\nbefore", "Tokens\nshown", "Tokens\nkept out")


def with_plugin(reports: Store, home: Path, selection: Selection, by: str) -> Json:
    """The report of `stats`, with the plugin's figures under `plugin`."""
    found = {own.conversation: own.shortened() for own in board.with_shortened(home)}
    billed = selection
    if selection.conversation:
        proxied = [each.id for each in reports.conversations()]
        chosen = resolve(selection.conversation, [*found, *proxied])
        found = {id_: results for id_, results in found.items() if id_ == chosen}
        if not matching(chosen, proxied):
            billed = replace(selection, conversation="", until=-math.inf)
    report = stats.stats(reports, billed, by)
    groups = defaultdict(list)
    for id_, results in found.items():
        for result in results:
            is_in_project = selection.project in ("", result.project, result.repository)
            if is_in_project and selection.since <= result.time < selection.until:
                project = result.repository or "(not recorded)"
                groups[group_name(by, project, id_, result.time)].append(result)
    rows = [{"name": name, **_figures(results)} for name, results in groups.items()]
    rows.sort(key=lambda row: -row["last_used"])
    total = _figures([result for results in groups.values() for result in results])
    return report | {"plugin": {"note": NOTE, "total": total, "groups": rows}}


def _figures(results: list[Shortened]) -> Json:
    return {
        "results_shortened": len(results),
        "tokens_before": sum(result.whole for result in results),
        "tokens_shown": sum(result.shown for result in results),
        "tokens_kept_out": sum(result.whole - result.shown for result in results),
        "last_used": max((result.time for result in results), default=None),
    }


def show(report: Json, console: Console) -> None:
    """Prints the proxy's tables and the plugin's, each if it has a row."""
    if report["groups"]:
        stats.show(report, console)
    groups = report["plugin"]["groups"]
    if not groups:
        return
    totals = [report["plugin"]["total"] | {"name": "Total"}] if len(groups) > 1 else []
    rows = [(group["name"], _cells(group)) for group in (*groups[: printing.MOST_ROWS], *totals)]
    console.print(Text("With the plugin alone, and no proxy:"))
    printing.table(console, report["by"].title(), _HEADINGS, rows)
    console.print(Text(NOTE, "dim"))


def _cells(group: Json) -> list[Text]:
    tokens = (short(group[f"tokens_{name}"]) for name in ("before", "shown", "kept_out"))
    return [Text(f"{group['results_shortened']:,}"), *map(Text, tokens)]
