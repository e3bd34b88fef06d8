"""`enable`, `disable`, `status` and `uninstall`."""

import json
import shutil
import sys
import time
from contextlib import closing, suppress
from typing import Annotated

import typer

from satchel.base import notices, paths
from satchel.base.errors import SatchelError
from satchel.cli.common import ANY_CLIENT, load_settings, root_of, say, tell_of_history
from satchel.cli.options import AsJson, confirm
from satchel.text.clip import printable

app = typer.Typer()

_RECENT_SECONDS = 7 * 86_400
_MOST_LISTED = 5
_WAY_OUT = "`satchel disable` takes it out again."

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


@app.command()
def enable(
    clients: Annotated[
        list[str] | None,
        typer.Argument(help=f"{ANY_CLIENT}; by default, all that are installed."),
    ] = None,
    yes: Yes = False,
    proxy: Annotated[
        bool | None,
        typer.Option(
            "--proxy/--no-proxy",
            help="Use the proxy on a Claude subscription too; or add only the plugin for Claude "
            "Code, which cannot cut.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Send a client's requests through Satchel from now on, however it is started.

    It shows what it will change, and asks. Example: satchel enable claude
    """
    from satchel.launch.changes import place_of
    from satchel.launch.enable import Installation
    from satchel.launch.known import CLIENTS, client_named

    # A mistake is named now, since the service has no screen.
    settings = load_settings(None).settings
    names = clients or (["claude"] if proxy is False else list(filter(shutil.which, CLIENTS)))
    if not names:
        raise SatchelError(f"found no {ANY_CLIENT} on PATH")
    chosen = list(dict.fromkeys(map(client_named, names)))
    installation = Installation()
    if installation.leave_taken_port():
        say(f"another program has the service's port, so it moves to {installation.instance.port}")

    def wants_proxy(drawbacks: str) -> bool:
        print(drawbacks)
        may_ask = sys.stdin.isatty() and not yes
        return proxy or (may_ask and typer.confirm("Use the proxy all the same?"))

    plans = installation.plans(chosen, say, None if proxy is False else wants_proxy)
    routed = dict.fromkeys(plan.profile.client.command for plan in plans if plan.routes)
    new = installation.new_changes(plans)
    for place in dict.fromkeys(place_of(change.file) for change in new):
        lines = dict.fromkeys(str(change) for change in new if place_of(change.file) == place)
        print(printable("\n  ".join([str(place), *lines])))
    if new and routed and settings.context.summary_model != "off":
        print(notices.NOTES.text)
        notices.NOTES.take(paths.home())
    tell_of_history(settings)
    if new:
        confirm("Make these changes?", yes=yes)
    installation.enable(plans)
    if routed:
        print(f"Satchel is on for {', '.join(routed)}. {_WAY_OUT}")
    for plan in plans:
        if plan.changes and not plan.routes:
            print(
                f"Satchel is on for {plan.profile.client.command} as a plugin only: it shortens "
                f"new results and carries memory, but cannot cut. {_WAY_OUT}"
            )
    if not any(plan.changes for plan in plans):
        raise typer.Exit(1)


@app.command()
def disable(
    clients: Annotated[
        list[str] | None, typer.Argument(help=f"{ANY_CLIENT}; by default, all.")
    ] = None,
) -> None:
    """Take out what `enable` changed. Your own changes since then stay."""
    if not _disabled(clients or []):
        raise typer.Exit(2)


@app.command()
def uninstall(yes: Yes = False) -> None:
    """Take out all that Satchel added to your clients and projects, and list the data left."""
    from satchel.launch import leaving
    from satchel.launch.changes import Journal, place_of
    from satchel.launch.enable import MANAGER
    from satchel.launch.profiles import enabled_profiles
    from satchel.memory import added_by_init, started_projects, take_out

    known = [*started_projects(paths.home()), root_of(None)]
    roots = [root for root in dict.fromkeys(known) if root.is_dir()]
    files = [file for profile in enabled_profiles() for file in profile.changed_files()]
    files += Journal().files(MANAGER)
    files += [root / name for root in roots for name in added_by_init(root)]
    files += [leaving.runs_folder()] if leaving.runs_folder().exists() else []
    if files:
        places = dict.fromkeys(str(place_of(file)) for file in files)
        print(printable("\n  ".join(["Satchel's part is to go from:", *places])))
        confirm("Take it out?", yes=yes)
    is_off = sys.platform == "win32" or _disabled([])
    leaving.end_runs()
    for root in roots:
        for name in added_by_init(root):
            take_out(root, name)
    if left := list(leaving.data_left(roots)):
        print(printable("\n  ".join(["This is left, for you to keep or delete:", *left])))
    if not is_off:
        raise typer.Exit(2)
    print("To remove the program itself: `uv tool uninstall satchel`.")


def _disabled(names: list[str]) -> bool:
    """Whether it worked for each. No names means every client."""
    from satchel.launch.enable import Installation
    from satchel.launch.known import CLIENTS, client_named

    done = []
    failed = False
    for name in [client_named(name).command for name in names or CLIENTS]:
        try:
            if Installation().disable(name):
                done.append(name)
        except SatchelError as error:
            say(f"{error}. Mend it and run this again; until then {name} stays on")
            failed = True
    if done:
        print(f"Satchel is off for {', '.join(done)}. Restart any client that is open.")
        _tell_cost_of_leaving(done)
    elif not failed:
        print("Satchel is already off.")
    return not failed


def _tell_cost_of_leaving(clients: list[str]) -> None:
    from satchel.launch import leaving
    from satchel.store import Database, Selection, StoreError

    with closing(Database(paths.home())) as db, suppress(StoreError):
        recent = db.select(Selection(since=time.time() - _RECENT_SECONDS)) if db.exists else []
        for warning in list(leaving.warnings(recent, clients))[:_MOST_LISTED]:
            print(printable(warning))


@app.command()
def status(as_json: AsJson = False) -> None:
    """Say which clients go through Satchel, and whether its service is running."""
    from dataclasses import asdict

    from satchel.launch.status import status

    found = status()
    print(json.dumps(asdict(found), indent=2) if as_json else printable(str(found)))
    if found.problems:
        raise typer.Exit(1)
