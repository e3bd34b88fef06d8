"""`stats`, `doctor` and `dashboard`."""

import json
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from satchel.base.errors import SatchelError
from satchel.cli.agent import Api, BaseUrl, Model
from satchel.cli.common import load_settings, present_root, root_of, say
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
    live: Annotated[
        bool, typer.Option("--live", help="Try what Satchel assumes on your provider and model.")
    ] = False,
    model: Model = None,
    base_url: BaseUrl = None,
    api: Api = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="With --live: do not ask.")] = False,
    undo: Annotated[
        bool, typer.Option("--undo", help="With --live: only switch on what it switched off.")
    ] = False,
    as_json: AsJson = False,
    set_: Set = None,
) -> None:
    """Check the set-up, and find what wastes tokens.

    It reads the last 7 days of traffic, unless you name a period, a conversation or transcripts.
    The exit status is 1 if a check of the set-up fails.

    With --live it sends made-up text to --model on your API key, for under a dollar. It states the
    cost and asks first, and switches off what fails.

    Example: satchel doctor --project . --since 30d
    """
    if live:
        if any([paths, transcripts, project, conversation, since]):
            raise SatchelError("--live reads no traffic, so it takes nothing that selects any")
        raise typer.Exit(_live(model, api, base_url, set_, undo=undo, yes=yes, as_json=as_json))
    if any([model, base_url, api, yes, undo]):
        raise SatchelError("--model, --base-url, --api, --yes and --undo go with --live")
    from rich.console import Console

    from satchel.account import by_conversation, thread
    from satchel.base.paths import home
    from satchel.report import advice, checks, diagnoses, doctor
    from satchel.report.replay.batch import Batch
    from satchel.report.replay.player import Recording
    from satchel.store import Database, open_store

    root = root_of(project)
    replays = bool(paths or transcripts)
    if replays and project:
        raise SatchelError("--project selects from the store, so it does not go with transcripts")
    is_named = bool(replays or conversation or since)
    since = since if is_named else _DOCTOR_LOOKS_BACK
    selection = _selection(project, conversation, since)
    of_settings, settings = checks.check_settings(root, set_ or [])
    of_store = list(checks.check_store(home(), settings.store))
    set_up = [*checks.check_clients(), *of_store, checks.check_sandbox(), of_settings]
    set_up += [*checks.check_status(), *checks.check_network()]
    usable = not replays and all(check.status != "fail" for check in of_store)
    with closing(open_store(settings.store) if usable else Database(None)) as db:
        if replays and isinstance(db, Database):
            Batch(paths, say).play(settings, Recording(db))
        receipts = db.select(selection)
        is_early = not is_named and advice.is_too_early([receipt.time for receipt in receipts])
        findings = [] if is_early else diagnoses.diagnose(db, receipts, settings)
    findings += diagnoses.memory_problems(root)
    requests = [len(thread(group)) for group in by_conversation(receipts).values()]
    if as_json:
        examined = {"requests": sum(requests), "conversations": len(requests)}
        lists = {"checks": [*map(asdict, set_up)], "findings": [*map(asdict, findings)]}
        print(json.dumps(examined | lists, indent=2))
    else:
        summary = _examined(requests, since, len(findings), is_early=is_early)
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


def _live(
    model: str | None,
    api: str | None,
    base_url: str | None,
    flags: list[str] | None,
    *,
    undo: bool,
    yes: bool,
    as_json: bool,
) -> int:
    from satchel.agent.apis import api_named, usual_api
    from satchel.agent.live.line import Line
    from satchel.cli import live

    if not model:
        raise SatchelError("name a model with --model")
    chosen = api_named(api.lower() if api else usual_api(model, own_server=bool(base_url)))
    settings = load_settings(None, None, flags).settings
    if undo:
        live.undo(model, chosen, base_url, settings)
        return 0
    return live.check(Line(model, chosen, base_url, settings), settings, yes=yes, as_json=as_json)


def _selection(project: Path | None, conversation: str, since: str, until: str = "") -> "Selection":
    from satchel.base import paths
    from satchel.base.periods import period
    from satchel.store import Selection

    return Selection(
        paths.project_id(present_root(project)) if project else "",
        encodable(conversation),
        *period(since, until),
    )


def _examined(requests: list[int], since: str, findings: int, *, is_early: bool) -> str:
    period = f" (--since {since})" if since and not is_early else ""
    if not requests:
        return f"No requests{period}. `satchel doctor --transcripts` reads your clients' own."
    found = f"{findings} finding(s)" if findings else "nothing to report"
    if is_early:
        found = "under an hour of work is too little to advise on; to look anyway, add --since 7d"
    return f"{sum(requests):,} request(s) in {len(requests):,} conversation(s){period}: {found}."
