"""The programs that a client is given to run, and the commands that its plugin offers.

Each is wrapped in a few words of shell, so that the client outlives Satchel.
"""

import sys
from pathlib import Path

from satchel.base import paths
from satchel.base.own_command import with_own_home
from satchel.service import Instance

STATUS_LINE = "satchel.inside.status_line"
# By name: what the user may add, and what it does.
COMMANDS = {
    "saved": ("", "What Satchel has saved in this conversation"),
    "cut": ("[what to favour]", "Cut the context at the next request"),
    "pin": ("[--here] [text | file | remove ID]", "Keep a text in view, or list the pins"),
    "remember": ("text", "Add an entry to the project's memory, which every client shares"),
    "hidden": ("[words]", "List or search what Satchel has hidden here"),
    "undo": ("", "Give the model back what the last cut hid"),
    "off": ("", "Stop managing this conversation"),
    "on": ("", "Manage this conversation again"),
    "lossless": ("", "In this conversation, hide only repeats and outdated copies"),
}


def guard(client: str, instance: Instance) -> list[str]:
    return [*hook(client, "guard"), str(instance.folder), str(instance.port)]


def hook(client: str, job: str = "plugin") -> list[str]:
    """The hook's command line. `inside/hook.py` lists the jobs; give no event a job twice."""
    return [*_program("satchel.inside.hook", client), job]


def status_line(client: str) -> list[str]:
    return _program(STATUS_LINE, client)


def never_failing(command: list[str]) -> str:
    """For a shell. It succeeds even if Satchel has gone, so that the client shows no error."""
    return f"{with_own_home(command)} || true"


def hook_entry(command: list[str]) -> dict[str, str]:
    """A hook that never fails, in Claude Code's form, which Codex shares."""
    return {"type": "command", "command": never_failing(command)}


def how_to_mend(file: Path, formers: dict[str, str]) -> str:
    """What the user is told if Satchel has gone. `formers` are values by key; empty for none."""
    steps = [f"set {key} to {old}" if old else f"delete {key}" for key, old in formers.items()]
    return (
        "Satchel is removed or broken. Install it again and run `satchel enable`. "
        f"Or, to go on without it, edit {file}: {', and '.join(steps)}. Then start again."
    )


def _program(module: str, client: str) -> list[str]:
    # -P keeps a project's own files from being imported.
    return [sys.executable, "-P", "-m", module, str(paths.home()), client]
