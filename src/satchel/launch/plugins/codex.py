"""The hooks for Codex. It runs them once the user has trusted them, on a screen of its own."""

from pathlib import Path

from satchel.launch.changes import Change
from satchel.launch.plugins.programs import HOOK, shell_command

_PURPOSES = {
    "UserPromptSubmit": "answers satchel:saved, satchel:cut, satchel:pin and satchel:hidden",
    "PostToolUse": "announces a cut",
    "Stop": "shows the status line after a turn. Codex will ask you to trust these three hooks",
}


def changes(folder: Path) -> list[Change]:
    hook = {"hooks": [{"type": "command", "command": shell_command(HOOK, "codex")}]}
    return [
        Change.append(folder / "hooks.json", ("hooks", event), hook, purpose)
        for event, purpose in _PURPOSES.items()
    ]
