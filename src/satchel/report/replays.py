"""`satchel replay`: the account of played runs, as JSON and as a table."""

from collections.abc import Iterator
from dataclasses import asdict

from rich.console import Console

from satchel.account import Tallies, figures_of, grouped
from satchel.report import printing
from satchel.report.account import Account, conversation_row
from satchel.report.printing import MOST_ROWS
from satchel.report.replay.batch import LeftOut
from satchel.report.replay.player import Played
from satchel.text.clip import listed, printable
from satchel.text.file_paths import file_name
from satchel.text.jsonio import Json

ESTIMATE = (
    "An estimate: the replies are recorded, so this shows what the model would have seen, not what "
    "it would then have done. Without is what the client really did, its own compactions included. "
    "With is net of cache rewrites, likely look-ups and lost requests. Tokens are input; dollars "
    "are input and output at list prices."
)
SCRIPTED = (
    "This is a scripted example, not a real run. Give the path of a transcript to replay one."
)


def figures(runs: list[Played], left_out: LeftOut) -> Json:
    """The replay's JSON, which holds no titles."""
    report = Account(run.tallies for run in runs).report()
    report["total"] |= {"runs": len(runs)} | _counts(runs)
    return {
        "estimate": ESTIMATE,
        **report,
        "runs": [
            {"path": run.path, "client": run.client, "models": run.models, "scripted": run.scripted}
            | figures_of(run.tallies)
            | _counts([run])
            for run in runs
        ],
        **asdict(left_out),
    }


def _counts(runs: list[Played]) -> Json:
    return {
        "client_compactions": sum(run.compactions for run in runs),
        "unpriced_runs": len([run for run in runs if not run.tallies.observed.priced]),
    }


def show(runs: list[Played], left_out: LeftOut, console: Console) -> None:
    if runs:
        _show_runs(runs, console)
    for sentence in omissions(left_out):
        console.print(sentence, markup=False, emoji=False)


def omissions(left_out: LeftOut) -> Iterator[str]:
    """What the figures do not hold, in sentences with no path and no content."""
    broken = {printable(file_name(problem.partition(": ")[0])) for problem in left_out.skipped}
    if broken:
        yield f"Left out, whole or in part, as unreadable: {listed(sorted(broken), MOST_ROWS)}."
    if left_out.copied_requests:
        yield f"{left_out.copied_requests:,} request(s) that forks copied count once."
    if left_out.managed:
        yield (
            f"Left out: {len(left_out.managed):,} run(s) whose context was already managed. "
            "`satchel stats` shows what Satchel saved on them."
        )


def _show_runs(runs: list[Played], console: Console) -> None:
    report = Account(run.tallies for run in runs).report()
    parents_first = sorted(runs, key=lambda run: bool(run.conversation.agent))
    kin = grouped(parents_first, lambda run: run.conversation.root).values()
    families = [(family[0], Tallies.sum(run.tallies for run in family)) for family in kin]
    families.sort(key=lambda pair: (-pair[1].billed_dollars, -pair[1].billed_tokens))
    shown = [conversation_row(_name(run), total, run.title) for run, total in families[:MOST_ROWS]]
    rows = [(printing.name_of(found), found) for found in shown]
    rest = [total for _, total in families[MOST_ROWS:]]
    if rest:
        rows.append((f"{len(rest):,} cheaper", figures_of(Tallies.sum(rest))))
    rows.append(("Total", report["total"]))
    printing.answer(report, console)
    cells = [(name, [*printing.savings(found)]) for name, found in rows]
    printing.table(console, "Run", printing.SAVINGS, cells)
    printing.split(report, console)
    console.print(ESTIMATE, style="dim")
    if runs[0].scripted:
        console.print(SCRIPTED, style="bold")


def _name(run: Played) -> str:
    return printable(file_name(run.path))
