"""The texts of Satchel's two plugins. Each has an entry for either version of OpenCode."""

import json
from importlib.resources import files

from satchel.launch import programs


def for_server(**routing: object) -> str:
    """The one that sees requests and tool calls. It explains the values of `routing`."""
    return _filled("plugin.js", hook=programs.hook("opencode", "guard"), **routing)


def for_screen() -> str:
    return _filled(
        "screen.jsx",
        hook=programs.hook("opencode"),
        statusLine=programs.status_line("opencode"),
        commands=programs.COMMANDS,
    )


def _filled(template: str, **values: object) -> str:
    text = (files(__package__) / template).read_text("utf-8")
    return text.replace("SET_UP", json.dumps(values, indent=2))
