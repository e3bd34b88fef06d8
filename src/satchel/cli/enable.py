"""`enable`, `disable`, `status` and `uninstall`."""

import json
import sys
import time
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from satchel.cli.common import AsJson, load_settings, root_of, say
from satchel.errors import SatchelError
from satchel.text.clip import printable

if TYPE_CHECKING:
    from satchel.launch.changes import Change

app = typer.Typer()

_RECENT_SECONDS, _MOST_LISTED = 7 * 86_400, 5

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


@app.command()
def enable(
    clients: Annotated[
        list[str] | None,
        typer.Argument(help="claude, codex or opencode; by default, all that are installed."),
    ] = None,
    yes: Yes = False,
    no_proxy: Annotated[
        bool,
        typer.Option("--no-proxy", help="Add only the plugin for Claude Code, which cannot cut."),
    ] = False,
) -> None:
    """Send a client's requests through Satchel from now on, however it is started.

    It shows what it will change, and asks. Example: satchel enable claude
    """
    from satchel import note_notice, paths
    from satchel.launch.enable import MANAGER, SetUp, installed

    # A mistake is named now, since the service has no screen.
    writes_notes = load_settings(None).settings.context.summary_model != "off"
    set_up = SetUp()
    if not (names := _known(clients) or (["claude"] if no_proxy else installed())):
        raise SatchelError("none of claude, codex and opencode is on PATH")
    unproxied = set(names) if no_proxy else set()
    if set_up.leave_taken_port():
        say(f"another program has the service's port, so it moves to {set_up.instance.port}")
        names = list(dict.fromkeys([*names, *filter(set_up.instance.routes_of, set_up.enabled())]))
    plans = []
    for name in names:
        try:
            plans.append(set_up.plan_for(name, proxy=name not in unproxied))
        except SatchelError as error:
            say(str(error))
    for plan in plans:
        for note in plan.notes:
            say(note)
    wanted = {plan.client: plan.changes for plan in plans}
    wanted[MANAGER] = set_up.manager_changes(plans)
    new = [
        change
        for owner, changes in wanted.items()
        if not set_up.journal.holds(owner, changes)
        for change in changes
    ]
    if new:
        _show(new)
        if writes_notes and any(plan.routes for plan in plans):
            print(note_notice.TEXT)
        _confirm("Make these changes?", yes=yes)
    if plans:
        set_up.enable(plans)
    if routed := [plan.client for plan in plans if plan.routes]:
        if new:
            note_notice.take(paths.home())  # it has just been shown
        print(f"Satchel is on for {', '.join(routed)}. `satchel disable` takes it out again.")
    for plan in plans:
        if plan.changes and not plan.routes:
            print(
                f"Satchel is on for {plan.client} as a plugin only: it shortens new results and "
                "carries memory, but cannot cut. `satchel disable` takes it out again."
            )
    if len(plans) < len(names):
        raise typer.Exit(2)
    if not any(plan.changes for plan in plans):
        raise typer.Exit(1)


@app.command()
def disable(
    clients: Annotated[
        list[str] | None, typer.Argument(help="claude, codex or opencode; by default, all.")
    ] = None,
) -> None:
    """Take out what `enable` changed. Your own changes since then stay."""
    if not _disabled(_known(clients)):
        raise typer.Exit(2)


@app.command()
def uninstall(yes: Yes = False) -> None:
    """Take out all that Satchel added to your clients and projects, and list the data left."""
    from satchel import paths
    from satchel.launch import uninstall
    from satchel.launch.changes import Journal
    from satchel.launch.run_service import runs_folder
    from satchel.memory import Memory

    journal, roots = Journal(), uninstall.projects(root_of(None))
    memories = {root: Memory(root, paths.home()) for root in roots}
    files = [file for owner in journal.owners() for file in journal.files(owner)]
    files += [root / name for root, memory in memories.items() for name in memory.added_by_init()]
    files += [runs_folder()] if runs_folder().exists() else []
    if files:
        print(printable("\n  ".join(["Satchel's part is to go from:", *map(str, files)])))
        _confirm("Take it out?", yes=yes)
    is_off = not journal.owners() or _disabled([])
    uninstall.end_runs()
    for memory in memories.values():
        for name in memory.added_by_init():
            memory.take_out(name)
    if left := list(uninstall.data_left(roots)):
        print(printable("\n  ".join(["This is left, for you to keep or delete:", *left])))
    if not is_off:
        raise typer.Exit(2)
    print("The program itself can go now, as with `uv tool uninstall satchel`.")


def _disabled(names: list[str]) -> bool:
    """Whether it worked for each. No names means every client."""
    from satchel.launch.enable import SetUp
    from satchel.launch.known import CLIENTS

    set_up, failed = SetUp(), False
    enabled, names = set_up.enabled(), names or list(CLIENTS)
    for name in names if set_up.instance.folder.exists() else ():
        try:
            set_up.disable(name)
        except SatchelError as error:
            say(f"{error}. Mend it and run this again; until then {name} stays on")
            failed = True
    if done := [name for name in names if name in enabled and name not in set_up.enabled()]:
        print(f"Satchel is off for {', '.join(done)}. Start again any that is open.")
        _tell_cost_of_leaving([CLIENTS[name].way_out for name in done])
    elif not failed:
        print("Satchel was not on.")
    return not failed


def _tell_cost_of_leaving(ways_out: list[str]) -> None:
    from satchel import paths
    from satchel.launch import leaving
    from satchel.store import Database, Selection, StoreError

    with closing(Database(paths.home())) as db, suppress(StoreError):
        recent = db.select(Selection(since=time.time() - _RECENT_SECONDS)) if db.exists else []
        if dear := list(leaving.costs(recent))[:_MOST_LISTED]:
            print("Resumed without Satchel, these cost more:")
            for label, cost in dear:
                print(printable(f"  {label}: {cost}"))
            print("To avoid that, compact it first:")
            for way_out in ways_out:
                print(f"  {way_out.format(id='ID')}")


@app.command()
def status(as_json: AsJson = False) -> None:
    """Say which clients go through Satchel, and whether its service is running."""
    from dataclasses import asdict

    from satchel.launch.status import status

    found = status()
    print(json.dumps(asdict(found), indent=2) if as_json else printable(str(found)))
    if found.problems:
        raise typer.Exit(1)


def _known(clients: list[str] | None) -> list[str]:
    from satchel.launch.known import require_known

    names = list(dict.fromkeys(name.lower() for name in clients or ()))
    for name in names:
        require_known(name)
    return names


def _show(changes: "list[Change]") -> None:
    for file in dict.fromkeys(change.file for change in changes):
        print(printable(str(file)))
        for change in changes:
            if change.file == file:
                print(printable(f"  {change}"))


def _confirm(question: str, *, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise SatchelError("nothing was changed, since there is no terminal to ask on; add --yes")
    if not typer.confirm(question):
        print("Nothing was changed.")
        raise typer.Exit(1)
