"""`enable`, `disable`, `status` and `uninstall`."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from satchel.cli.common import AsJson, say
from satchel.errors import SatchelError
from satchel.text.clip import printable

if TYPE_CHECKING:
    from satchel.launch.changes import Change

app = typer.Typer()

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


@app.command()
def enable(
    clients: Annotated[
        list[str] | None,
        typer.Argument(help="claude, codex or opencode; by default, all that are installed."),
    ] = None,
    yes: Yes = False,
) -> None:
    """Send a client's requests through Satchel from now on, however it is started.

    It shows what it will change, and asks. Example: satchel enable claude
    """
    from satchel.cli.common import load_settings
    from satchel.launch.enable import MANAGER, SetUp, installed

    load_settings(None)  # a mistake is named now, since the service has no screen
    set_up = SetUp()
    if not (names := _known(clients) or installed()):
        raise SatchelError("none of claude, codex and opencode is on PATH")
    if set_up.leave_taken_port():
        say(f"another program has the service's port, so it moves to {set_up.instance.port}")
        names = list(dict.fromkeys([*names, *set_up.enabled()]))
    plans = []
    for name in names:
        try:
            plans.append(set_up.plan_for(name))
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
        _confirm("Make these changes?", yes=yes)
    if plans:
        set_up.enable(plans)
    if routed := [plan.client for plan in plans if plan.routes]:
        print(f"Satchel is on for {', '.join(routed)}. `satchel disable` takes it out again.")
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
    from satchel.launch.enable import SetUp
    from satchel.launch.known import CLIENTS

    set_up, failed = SetUp(), False
    enabled = set_up.enabled()
    names = _known(clients) or list(CLIENTS)
    for name in names if set_up.instance.folder.exists() else ():
        try:
            set_up.disable(name)
        except SatchelError as error:
            say(f"{error}. Mend it and run this again; until then {name} stays on")
            failed = True
    if done := [name for name in names if name in enabled and name not in set_up.enabled()]:
        print(f"Satchel is off for {', '.join(done)}. Start again any that is open.")
    elif not failed:
        print("Satchel was not on.")
    if failed:
        raise typer.Exit(2)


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
