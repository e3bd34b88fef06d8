"""A replay's figures: as JSON, as a table with a chart, and one request as the model sees it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from satchel.clients import text_of
from satchel.context.items import Kind
from satchel.engine import Prepared
from satchel.replay.player import Played, Side
from satchel.text.clip import printable
from satchel.text.file_paths import file_name

ESTIMATE = (
    "An estimate: the replies are recorded, so this shows what the model would have seen, not what "
    "it would then have done. Without is what the client really did, its own compactions included. "
    "With is net of cache rewrites and likely look-ups. Tokens are input; dollars are input and "
    "output at list prices."
)
SCRIPTED = (
    "This is a scripted example, not a real run. Give the path of a transcript to replay one."
)
_ROWS = 30


@dataclass
class LeftOut:
    """What the transcripts hold and the figures do not."""

    skipped: list[str] = field(default_factory=list)  # each broken line or file, with the cause
    managed: list[str] = field(default_factory=list)  # the paths of runs that were already managed
    copied_requests: int = 0  # repeats of requests that another run counts


def figures(runs: list[Played], left_out: LeftOut) -> dict[str, Any]:
    return {
        "estimate": ESTIMATE,
        "total": {"runs": len(runs), **_figures(runs)},
        "runs": [
            {
                "path": run.path,
                "client": run.client,
                "models": sorted(run.models),
                "scripted": run.scripted,
            }
            | _figures([run])
            for run in runs
        ],
        **asdict(left_out),
    }


def _figures(runs: list[Played]) -> dict[str, Any]:
    without, managed = _total([run.without for run in runs]), _total([run.managed for run in runs])
    saved = {
        unit: round(1 - managed[unit] / without[unit], 4) if without[unit] else None
        for unit in ("tokens", "dollars")
    }
    return {
        "requests": sum(run.requests for run in runs),
        "without": without,
        "with": managed,
        "saved_share": saved,
        "cuts": sum(run.cuts for run in runs),
        "look_ups": sum(run.look_ups for run in runs),
        "keep_alives": sum(run.keep_alives for run in runs),
        "client_compactions": sum(run.compactions for run in runs),
        "unpriced_runs": sum(run.without.dollars is None for run in runs),
    }


def _total(sides: list[Side]) -> dict[str, Any]:
    priced = [side.dollars for side in sides if side.dollars is not None]
    return {
        "tokens": sum(side.tokens for side in sides),
        "peak": max((side.peak for side in sides), default=0),
        "dollars": round(sum(priced), 4) if priced else None,
    }


def show(runs: list[Played], left_out: LeftOut, console: Console) -> None:
    if runs:
        _show_runs(runs, console)
    if left_out.copied_requests:
        console.print(f"{left_out.copied_requests:,} request(s) that forks copied count once.")
    if left_out.managed:
        console.print(
            f"Left out: {len(left_out.managed):,} run(s) whose context was already managed. "
            "`satchel stats` shows what Satchel saved on them."
        )


def _show_runs(runs: list[Played], console: Console) -> None:
    largest = sorted(runs, key=lambda run: -run.without.tokens)
    console.print(_chart(largest[0], min(console.width, 110)))
    table = Table(box=None, pad_edge=False, caption_justify="left")
    table.add_column(
        "Run", overflow="ellipsis", no_wrap=True, max_width=max(12, console.width - 66)
    )
    for name in (
        "Requests",
        "Tokens\nwithout → with",
        "Peak\nwithout → with",
        "Dollars\nwithout → with",
        "Saved",
    ):
        table.add_column(name, justify="right", no_wrap=True)
    for run in largest[:_ROWS]:
        table.add_row(Text(_name(run)), *_cells([run]))
    if len(runs) > _ROWS:
        table.add_row(f"{len(runs) - _ROWS} smaller", *_cells(largest[_ROWS:]))
    table.add_row("Total", *_cells(runs), style="bold")
    console.print(table)
    if unpriced := sum(run.without.dollars is None for run in runs):
        console.print(f"\nDollars leave out {unpriced} run(s) on a model with no known price.")
    console.print(f"\n{ESTIMATE}", style="dim")
    if runs[0].scripted:
        console.print(SCRIPTED, style="bold")


def _name(run: Played) -> str:
    return printable(file_name(run.path))


def _cells(runs: list[Played]) -> list[str]:
    found = _figures(runs)
    without, managed, saved = found["without"], found["with"], found["saved_share"]
    sizes = [f"{short(without[unit])} → {short(managed[unit])}" for unit in ("tokens", "peak")]
    if saved["dollars"] is None:
        return [f"{found['requests']:,}", *sizes, "no price", "-"]
    dollars = f"{without['dollars']:,.2f} → {managed['dollars']:,.2f}"
    return [f"{found['requests']:,}", *sizes, dollars, f"{round(100 * saved['dollars'])}%"]


def short(tokens: int) -> str:
    if tokens < 1e3:
        return str(tokens)
    return f"{tokens / 1e6:,.1f}M" if tokens >= 1e6 else f"{tokens / 1e3:.0f}k"


def _chart(run: Played, width: int, height: int = 10) -> Text:
    """Each column is a bar: solid up to the size with Satchel, shaded on up to the size without."""
    columns = max(10, width - 7)
    top = max(run.without.peak, run.managed.peak, 1)
    picks = [column * run.requests // columns for column in range(columns)]
    chart = Text(f"{_name(run)}\nContext size by request: █ with Satchel, ░ without\n")
    for row in range(height, 0, -1):
        level = top * (row - 0.5) / height
        chart.append(f"{short(top * row // height) if row % 5 == 0 else '':>5} │")
        for at in picks:
            solid, shaded = (side.sizes[at] >= level for side in (run.managed, run.without))
            chart.append("█" if solid else "░" if shaded else " ", "green" if solid else "dim")
        chart.append("\n")
    return chart.append(f"{'':>6}└1{run.requests:─>{columns - 1}}\n")


def view_text(prepared: Prepared) -> Iterator[str]:
    reading = prepared.request.wire.read(prepared.body)
    assert reading
    yield from (f"=== system ===\n{printable(part)}" for part in reading.head[1:] if part)
    names = {Kind.TYPED: "user", Kind.SAID: "assistant"}
    for item in reading.items:
        text = text_of(item)
        yield f"=== {names.get(item.kind, item.kind.name.lower())} ==="
        yield from filter(None, [printable(text), *(f"({media.mime})" for media in item.media)])
