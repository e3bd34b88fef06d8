"""Prints what `satchel doctor` found."""

from collections import Counter

from rich.console import Console
from rich.table import Table
from rich.text import Text

from satchel.report.checks import Check
from satchel.report.finding import Finding
from satchel.text.clip import printable

_STYLES = {"ok": "green", "note": "yellow", "fail": "bold red"}
_OF_A_KIND = 3


def show(checks: list[Check], findings: list[Finding], examined: str, console: Console) -> None:
    console.print("Set-up", style="bold")
    rows = [(Text(c.status, _STYLES[c.status]), _text(c.name), _text(c.detail)) for c in checks]
    console.print(_grid(rows))
    console.print(Text.assemble(("\nTraffic", "bold"), "\n", _text(examined)))
    kinds: Counter[str] = Counter()
    for finding in findings:
        kinds[finding.kind] += 1
        if kinds[finding.kind] <= _OF_A_KIND:
            title = (f"\n{finding.kind.capitalize()}", "bold yellow")
            where = finding.where + f" ({finding.project})" * bool(finding.project)
            console.print(Text.assemble(title, " in ", _text(where)))
            parts = (("Cause", finding.cause), ("Remedy", finding.remedy))
            console.print(_grid([(Text(label, "dim"), _text(text)) for label, text in parts]))
    if more := [f"{kind} {n - _OF_A_KIND}" for kind, n in kinds.items() if n > _OF_A_KIND]:
        console.print(f"\nSmaller findings, which --json lists: {', '.join(more)}.")


def _grid(rows: list[tuple[Text, Text]] | list[tuple[Text, Text, Text]]) -> Table:
    grid = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
    for _ in rows[0]:
        grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid


def _text(text: str) -> Text:
    return Text(" ".join(printable(text).split()))
