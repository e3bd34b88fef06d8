"""`stats`, `doctor` and `dashboard`."""

import json
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from satchel.base.errors import SatchelError
from satchel.cli.common import present_root, root_of, say
from satchel.cli.options import AsJson, Set, Since, Until
from satchel.text.clip import encodable

if TYPE_CHECKING:
    from satchel.store import Selection

app = typer.Typer()

OneProject = Annotated[
    Path | None, typer.Option("--project", metavar="DIR", help="Only this project.")
]
Conversation = Annotated[
    str,
    typer.Option(metavar="ID", help="Only this one, with its subagents; the id's start will do."),
]
_DOCTOR_LOOKS_BACK = "7d"


@app.command()
def stats(
    by: Annotated[
        str, typer.Option(metavar="WHAT", help="project, conversation, day, week or month.")
    ] = "project",
    project: OneProject = None,
    conversation: Conversation = "",
    since: Since = "",
    until: Until = "",
    as_json: AsJson = False,
) -> None:
    """Show what Satchel saved, where the money went, and what you could change.

    Example: satchel stats --by day --since 7d
    """
    from rich.console import Console

    from satchel.base import paths
    from satchel.report import plugin_stats
    from satchel.store import open_store

    with closing(open_store()) as db:
        selection = _selection(project, conversation, since, until)
        report = plugin_stats.with_plugin(db, paths.home(), selection, by.lower())
    if as_json:
        print(json.dumps(report, indent=2))
    elif report["groups"] or report["plugin"]["groups"]:
        plugin_stats.show(report, Console(highlight=False))
    elif project or conversation or since or until:
        print("No request matches.")
    else:
        print("No requests yet. Start with `satchel enable`, or try `satchel replay`.")


@app.command()
def doctor(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Transcripts to examine, in place of the store.")
    ] = None,
    transcripts: Annotated[
        bool, typer.Option("--transcripts", help="Examine your clients' own transcripts.")
    ] = False,
    project: OneProject = None,
    conversation: Conversation = "",
    since: Since = "",
    as_json: AsJson = False,
    set_: Set = None,
) -> None:
    """Check the set-up, then find what wastes tokens and say what to do about it.

    It reads the last 7 days of traffic, unless you name a period, a conversation or transcripts.
    The exit status is 1 if a check of the set-up fails.

    Example: satchel doctor --project . --since 30d
    """
    from rich.console import Console

    from satchel.account import by_conversation, thread
    from satchel.base.paths import home
    from satchel.report import checks, diagnoses, doctor
    from satchel.report.replay.batch import Batch
    from satchel.report.replay.player import Recording
    from satchel.store import Database, open_store

    root = root_of(project)
    replays = bool(paths or transcripts)
    if replays and project:
        raise SatchelError("--project selects from the store, so it does not go with transcripts")
    since = since or ("" if replays or conversation else _DOCTOR_LOOKS_BACK)
    selection = _selection(project, conversation, since)
    of_settings, settings = checks.check_settings(root, set_ or [])
    of_store = list(checks.check_store(home(), settings.store))
    of_clients = [*checks.check_clients(), *checks.check_network()]
    set_up = [*of_clients, *of_store, checks.check_sandbox(), of_settings]
    usable = not replays and all(check.status != "fail" for check in of_store)
    with closing(open_store(settings.store) if usable else Database(None)) as db:
        if replays and isinstance(db, Database):
            Batch(paths, say).play(settings, Recording(db))
        receipts = db.select(selection)
        findings = diagnoses.diagnose(db, receipts, settings)
    findings += diagnoses.memory_problems(root)
    requests = [len(thread(group)) for group in by_conversation(receipts).values()]
    if as_json:
        examined = {"requests": sum(requests), "conversations": len(requests)}
        lists = {"checks": [*map(asdict, set_up)], "findings": [*map(asdict, findings)]}
        print(json.dumps(examined | lists, indent=2))
    else:
        summary = _examined(requests, since, len(findings))
        doctor.show(set_up, findings, summary, Console(highlight=False))
    raise typer.Exit(int(any(check.status == "fail" for check in set_up)))


@app.command()
def dashboard(
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes a free one.")] = 0,
    open_: Annotated[bool, typer.Option("--open", help="Open it in your browser.")] = False,
) -> None:
    """Serve a local page that draws each conversation, and shows what the model saw.

    It prints the address, which holds a token. Ctrl-C stops it.
    """
    import threading
    import webbrowser

    from satchel.base import paths
    from satchel.cli.recalling import reach
    from satchel.report.server import Dashboard
    from satchel.store import open_store

    reach(everywhere=True)  # tells of history, which the page searches
    with closing(open_store()) as db:
        server = Dashboard(db, paths.home(), port)
        print(server.url, flush=True)
        say("the dashboard is at that address; Ctrl-C stops it")
        if open_:  # in a thread, since a text browser does not return until it has the page
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve()


def _selection(project: Path | None, conversation: str, since: str, until: str = "") -> "Selection":
    from satchel.base import paths
    from satchel.base.periods import period
    from satchel.store import Selection

    return Selection(
        paths.project_id(present_root(project)) if project else "",
        encodable(conversation),
        *period(since, until),
    )


def _examined(requests: list[int], since: str, findings: int) -> str:
    period = f" (--since {since})" if since else ""
    if not requests:
        return f"No requests{period}. `satchel doctor --transcripts` reads your clients' own."
    found = f"{findings} finding(s)" if findings else "nothing to report"
    return f"{sum(requests):,} request(s) in {len(requests):,} conversation(s){period}: {found}."
