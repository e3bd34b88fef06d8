"""The plugin for Claude Code, and its status line, which only the user's settings can hold."""

import json
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from satchel.launch.changes import Change
from satchel.launch.plugins.programs import COMMANDS, HOOK, STATUS_LINE, shell_command

# With `--plugin-dir` in its place, the command for resuming would leave out the run's settings.
FOLDERS = "CLAUDE_CODE_PLUGIN_DIRS"
_FURTHER_PARTS = 2  # hooks that each add to a prompt one part of a text too long for one
_HOOK_SECONDS = 30
_REFRESH_SECONDS = 10  # subagents and keep-alives change the figures while the screen is idle
# Where an organisation may have forbidden that variable, with which Claude Code would not start.
_MANAGED = (
    "/etc/claude-code",
    "/Library/Application Support/ClaudeCode",
    "/Library/Managed Preferences/com.anthropic.claudecode.plist",
)


def changes(folder: Path, settings: dict[str, Any]) -> list[Change]:
    """`folder` holds the user's `settings`. Claude Code loads any plugin among its skills."""
    plugin = folder / "skills" / "satchel-plugin"
    found = [Change.write(plugin / name, *file) for name, file in _files().items()]
    found += [
        Change.write(
            plugin / "hooks/hooks.json",
            json.dumps({"hooks": hooks()}, indent=2),
            "announces cuts; with no proxy, shortens results and carries memory, pins and words",
        ),
        Change.write(
            folder / "plugins/data/satchel-skills-dir/README",
            "Claude Code keeps this folder for Satchel's plugin. `satchel disable` deletes it.\n",
            "lets `disable` delete the folder that Claude Code makes for the plugin",
        ),
    ]
    return [*found, _status_line_change(folder / "settings.json", settings.get("statusLine"))]


def variables_for_one_run(scratch: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """Writes the plugin's commands to that folder. It stands in for one that `enable` has added.

    A run's hooks go in its settings, so that they work where plugins are forbidden.
    """
    if any(Path(place).exists() for place in _MANAGED):
        return {}
    for name, (text, _) in _files().items():
        file = scratch / "plugin" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    folders = filter(None, [variables.get(FOLDERS), str(scratch / "plugin")])
    return {FOLDERS: os.pathsep.join(folders)}


def status_line(setting: object) -> dict[str, Any]:
    """The setting that shows the user's own line, and Satchel's below it.

    The client's shell runs their command, as before, so it works whatever becomes of Satchel.
    """
    theirs: dict[str, Any] = setting if isinstance(setting, dict) else {}
    command, ours = str(theirs.get("command") or ""), shell_command(STATUS_LINE, "claude")
    if STATUS_LINE in command:
        return theirs
    if not command:
        return {"type": "command", "command": ours, "refreshInterval": _REFRESH_SECONDS}
    joined = (
        f"input=$(cat); own=$(printf '%s\\n' \"$input\" | (eval {shlex.quote(command)})); "
        f'[ -z "$own" ] || printf \'%s\\n\' "$own"; printf %s "$input" | {ours}'
    )
    return theirs | {"command": joined}


def _status_line_change(file: Path, theirs: object) -> Change:
    """Of the user's own setting only the command is replaced, so they may edit the rest."""
    line = status_line(theirs)
    if isinstance(theirs, dict) and theirs.get("command"):
        purpose = "adds Satchel's status line below your own"
        return Change.set(file, ("statusLine", "command"), line["command"], purpose)
    return Change.set(file, ("statusLine",), line, "shows Satchel's status line")


def _files() -> dict[str, tuple[str, str]]:
    """The text and the purpose of each of the plugin's files, apart from its hooks."""
    about = {"name": "satchel", "description": "Shows Satchel's work, and does some with no proxy"}
    files = {".claude-plugin/plugin.json": (json.dumps(about, indent=2), "names Satchel's plugin")}
    for name, (hint, description) in COMMANDS.items():
        # The hook answers and holds the prompt back, so the model sees this only if hooks are off.
        text = (
            f"---\ndescription: {json.dumps(description)}\nargument-hint: {json.dumps(hint)}\n"
            "disable-model-invocation: true\n---\n"
            "Say only that Satchel's hook did not run, and that `satchel status` may tell why.\n"
        )
        files[f"commands/{name}.md"] = text, f"the command /satchel:{name}"
    return files


def hooks(*, always_proxied: bool = False) -> dict[str, list[dict[str, Any]]]:
    """By event. Most of them have work only in a conversation that has no proxy."""

    def hook(*args: str) -> dict[str, Any]:
        command = shell_command(HOOK, "claude", *args)
        return {"type": "command", "command": command, "timeout": _HOOK_SECONDS}

    if always_proxied:
        return {
            event: [{"hooks": [hook()]}] for event in ("UserPromptSubmit", "PostToolUse", "Stop")
        }
    events = ("SessionStart", "SubagentStart", "PostToolUse", "Stop")
    parts = [hook(str(number)) for number in range(1, _FURTHER_PARTS + 1)]
    return {event: [{"hooks": [hook()]}] for event in events} | {
        "UserPromptSubmit": [{"hooks": [hook(), *parts]}],
        "PermissionRequest": [{"matcher": "Read|Grep|Glob|Bash", "hooks": [hook()]}],
    }
