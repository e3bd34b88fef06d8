"""The plugin for Claude Code, and its status line, which only the user's settings can hold."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from satchel.base import paths
from satchel.launch import entries, programs
from satchel.launch.changes import Change, Json

# With `--plugin-dir` in its place, the command for resuming would leave out the run's settings.
FOLDERS = "CLAUDE_CODE_PLUGIN_DIRS"
_FOLDER = "skills/satchel-plugin"  # Claude Code loads any plugin among its skills
_PURPOSE = (
    "a plugin that adds the /satchel commands and announces cuts; "
    "with no proxy, it shortens results and carries memory, pins and your words"
)
_JOINED_LINE = re.compile(r"input=\$\(cat\); own=.*? \| \(eval (.*)\)\); \[ -z .*", re.DOTALL)
_WORD = r"(?:'[^']*'|[^\s';|&])+"
_OWN_LINE = re.compile(
    rf"(SATCHEL_HOME={_WORD} )?{_WORD} -P -m {programs.STATUS_LINE} {_WORD} claude \|\| true"
)
_FURTHER_PARTS = 2  # hooks that each add to a prompt one part of a text too long for one
_HOOK_SECONDS = 30
_REFRESH_SECONDS = 10  # subagents and keep-alives change the figures while the screen is idle
# Where an organisation may have forbidden that variable, with which Claude Code would not start.
_MANAGED = (
    "/etc/claude-code",
    "/Library/Application Support/ClaudeCode",
    "/Library/Managed Preferences/com.anthropic.claudecode.plist",
)


def changes(file: Path, their_line: object, *, is_run: bool = False) -> list[Change]:
    """`file` holds the user's settings.

    A run's hooks go in its settings, so that they work where plugins are forbidden.
    """
    line = status_line(their_line)
    if is_run:
        events = ("UserPromptSubmit", "PostToolUse", "Stop")
        added = [Change.append(file, ("hooks", at), {"hooks": [_hook()]}, "") for at in events]
        return [*added, Change.set(file, ("statusLine",), line, "")]
    written = files(file.parent)
    if isinstance(their_line, dict) and their_line.get("command"):
        purpose = "adds Satchel's status line below your own"
        return [*written, Change.set(file, ("statusLine", "command"), line["command"], purpose)]
    purpose = 'shows Satchel\'s status line, which hides footer hints such as "esc to interrupt"'
    return [*written, Change.set(file, ("statusLine",), line, purpose)]


def files(profile: Path) -> list[Change]:
    """What writes the plugin to a profile."""
    folder = profile / _FOLDER
    note = "Claude Code keeps this folder for Satchel's plugin. `satchel disable` deletes it.\n"
    lets = "lets `disable` delete the folder that Claude Code makes for the plugin"
    return [
        *_commands(folder),
        Change.write(
            folder / "hooks/hooks.json", json.dumps({"hooks": hooks()}, indent=2), _PURPOSE
        ),
        Change.write(profile / "plugins/data/satchel-skills-dir/README", note, lets),
    ]


def variables_for_one_run(scratch: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """Writes the plugin's commands to that folder. It stands in for one that `enable` added."""
    if any(Path(place).exists() for place in _MANAGED):
        return {}
    for change in _commands(scratch / "plugin"):
        paths.replace_file(change.file, change.value.encode())
    folders = filter(None, [variables.get(FOLDERS), str(scratch / "plugin")])
    return {FOLDERS: os.pathsep.join(folders)}


def status_line(setting: object) -> Json:
    """The setting that shows the user's own line, and Satchel's below it.

    The client's shell runs their command, as before, so it works whatever becomes of Satchel.
    """
    theirs: Json = setting if isinstance(setting, dict) else {}
    command = str(theirs.get("command") or "")
    ours = programs.never_failing(programs.status_line("claude"))
    if programs.STATUS_LINE in command:
        return theirs
    if not command:
        return {"type": "command", "command": ours, "refreshInterval": _REFRESH_SECONDS}
    joined = (
        f"input=$(cat); own=$(printf '%s\\n' \"$input\" | (eval {shlex.quote(command)})); "
        f'[ -z "$own" ] || printf \'%s\\n\' "$own"; printf %s "$input" | {ours}'
    )
    return theirs | {"command": joined}


def take_out_status_line(settings: Json) -> None:
    """The user's own command comes back. With none the whole setting goes, as it needs one."""
    line = entries.table_at(settings, "statusLine")
    command = str(line.get("command"))
    if _OWN_LINE.fullmatch(command):
        del settings["statusLine"]
    elif programs.STATUS_LINE in command and (joined := _JOINED_LINE.fullmatch(command)):
        line["command"] = " ".join(shlex.split(joined[1]))


def _commands(folder: Path) -> list[Change]:
    """What writes the files that name the plugin and its commands."""
    about = {"name": "satchel", "description": "Shows Satchel's work, and does some with no proxy"}
    files = [Change.write(folder / ".claude-plugin/plugin.json", json.dumps(about), _PURPOSE)]
    for name, (hint, description) in programs.COMMANDS.items():
        # The hook answers and holds the prompt back, so the model sees this only if hooks are off.
        text = (
            f"---\ndescription: {json.dumps(description)}\nargument-hint: {json.dumps(hint)}\n"
            "disable-model-invocation: true\n---\n"
            "Say only that Satchel's hook did not run, and that `satchel status` may tell why.\n"
        )
        files.append(Change.write(folder / f"commands/{name}.md", text, _PURPOSE))
    return files


def hooks() -> dict[str, list[Json]]:
    """By event. Most of them have work only in a conversation that has no proxy."""
    events = ("SessionStart", "SubagentStart", "PostToolUse", "Stop")
    parts = [_hook(str(number)) for number in range(1, _FURTHER_PARTS + 1)]
    groups = {event: {"hooks": [_hook()]} for event in events} | granting(_hook())
    groups["UserPromptSubmit"] = {"hooks": [_hook(), *parts]}
    return {event: [group] for event, group in groups.items()}


def granting(hook: Json) -> dict[str, Json]:
    """By event, the groups in which that hook lets the model read the history and the archives."""
    return {
        "PermissionRequest": {"matcher": "Read|Grep|Glob|Bash", "hooks": [hook]},
        "PreToolUse": {"matcher": "Bash", "hooks": [hook | {"if": "Bash(*satchel*)"}]},
    }


def _hook(job: str = "plugin") -> Json:
    return {**programs.hook_entry(programs.hook("claude", job)), "timeout": _HOOK_SECONDS}
