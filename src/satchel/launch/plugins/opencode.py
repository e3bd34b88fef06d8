"""The plugin for OpenCode's terminal screen."""

import json
from importlib.resources import files
from pathlib import Path

from satchel.launch.changes import Change
from satchel.launch.plugins.programs import COMMANDS, HOOK, STATUS_LINE, program

_NAME = "satchel-screen.jsx"


def changes(folder: Path) -> list[Change]:
    """`folder` holds the user's settings."""
    purpose = "shows the status line and cuts, and adds the /satchel commands"
    return [
        Change.write(folder / _NAME, _text(), purpose),
        Change.append(folder / "tui.json", ("plugin",), f"./{_NAME}", "loads that plugin"),
    ]


def settings_for_one_run(scratch: Path) -> Path:
    """Writes the plugin to that folder, and gives a settings file that loads it."""
    (scratch / _NAME).write_text(_text(), encoding="utf-8")
    (scratch / "tui.json").write_text(json.dumps({"plugin": [f"./{_NAME}"]}), encoding="utf-8")
    return scratch / "tui.json"


def _text() -> str:
    set_up = {
        "hook": program(HOOK, "opencode"),
        "statusLine": program(STATUS_LINE, "opencode"),
        "commands": COMMANDS,
    }
    template = (files(__package__) / "opencode_screen.jsx").read_text("utf-8")
    return template.replace("SET_UP", json.dumps(set_up, indent=2))
