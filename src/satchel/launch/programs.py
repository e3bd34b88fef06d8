"""The programs that a plugin runs, and the commands that it offers."""

import os
import shlex
import sys

from satchel import paths

HOOK, STATUS_LINE = "satchel.inside.hook", "satchel.inside.status_line"
# By name: what the user may add, and what it does.
COMMANDS = {
    "saved": ("", "What Satchel has saved in this conversation"),
    "cut": ("[what to favour]", "Cut the context at the next request"),
    "pin": ("[text | file | remove ID]", "Keep a text in view, word for word; or list the pins"),
    "hidden": ("[words]", "List or search what Satchel has hidden here"),
}


def program(module: str, *args: str) -> list[str]:
    """-P keeps a project's own files from being imported."""
    return [sys.executable, "-P", "-m", module, str(paths.home()), *args]


def shell_command(module: str, *args: str) -> str:
    """It succeeds even if Satchel has been deleted, so that the client shows no error."""
    # The variable also says where the user's settings are, and an editor's client may lack it.
    home = [f"SATCHEL_HOME={shlex.quote(str(paths.home()))}"] if os.getenv("SATCHEL_HOME") else []
    return " ".join([*home, shlex.join(program(module, *args)), "|| true"])
