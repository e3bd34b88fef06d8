"""Answers a client's hooks. Run as `python -m satchel.inside.hook HOME CLIENT [PART]`.

Events and answers are in Claude Code's form, which Codex shares and Satchel's plugin for OpenCode
copies. A `systemMessage`, and the `reason` for holding a prompt back, reach the user alone. With
PART, the hook only hands over a text that was too long for an earlier one.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

from satchel.inside import board
from satchel.inside.board import Board

Json = dict[str, Any]

_LEAST_SHORTENED = 1_500  # characters; for a shorter result the engine is not even loaded
_MEMORY_FILE = ".agent-memory.md"


def answer(own: Board, client: str, event: Json) -> Json:
    name = event["hook_event_name"]
    if name == "UserPromptSubmit" and (typed := _command_in(event["prompt"])):
        from satchel.inside.commands import run_command

        has_proxy = client != "claude" or board.is_behind_service()
        reason = run_command(own, typed, event["cwd"], has_proxy=has_proxy)
        return {"decision": "block", "reason": reason}
    if client == "claude" and not board.is_behind_service():
        return _without_proxy(own, event)
    if name not in ("UserPromptSubmit", "PostToolUse", "Stop") or event.get("agent_id"):
        return {}
    lines = [own.take_announcement()]
    if own.read(board.NOTED):
        from satchel import note_notice

        lines.append(note_notice.take(own.home))
    if client == "codex" and name == "Stop":  # it has no status line
        lines.append(own.read(board.STATUS))
    return {"systemMessage": "\n".join(filter(None, lines))} if any(lines) else {}


def _command_in(prompt: str) -> str:
    """What follows `/satchel:`. Codex refuses a slash before a name that it does not know."""
    before, _, command = prompt.lstrip().partition("satchel:")
    return command if before in ("", "/") and command[:1].isalpha() else ""


def _without_proxy(own: Board, event: Json) -> Json:
    name, fields = event["hook_event_name"], {}
    if name == "Stop":
        return {}
    if name != "PostToolUse" or _is_long(event) or _is_near_memory(event):
        from satchel.inside.without_proxy import Hooks

        fields = Hooks(own, event).answer()
    if name in ("SessionStart", "UserPromptSubmit", "PostToolUse"):
        fields |= _next_part(own, event)
    return _for_event(event, fields)


def _is_long(event: Json) -> bool:
    is_output = event["tool_name"] == "Bash" or event["tool_name"].startswith("mcp__")
    return is_output and len(json.dumps(event["tool_response"])) >= _LEAST_SHORTENED


def _is_near_memory(event: Json) -> bool:
    """Whether the call names a file that a module's memory may govern."""
    for folder in Path(str(event["tool_input"].get("file_path", ""))).parents:
        if (folder / ".git").exists() or str(folder) == os.environ.get("CLAUDE_PROJECT_DIR"):
            break
        if (folder / _MEMORY_FILE).exists():
            return True
    return False


def _next_part(own: Board, event: Json) -> Json:
    part = "" if event.get("agent_id") else own.take_part()
    return {"additionalContext": part} if part else {}


def _for_event(event: Json, fields: Json) -> Json:
    named = {"hookEventName": event["hook_event_name"], **fields}
    return {"hookSpecificOutput": named} if fields else {}


def main(home: str, client: str, part: str = "") -> None:
    """Whatever fails, nothing is printed, and so the client goes on as if there were no hook."""
    try:
        event = json.load(sys.stdin.buffer)
        own = Board(Path(home), event["session_id"])
        if not part:
            found = answer(own, client, event)
        elif _command_in(event["prompt"]) or board.is_behind_service():
            found = {}
        else:
            found = _for_event(event, _next_part(own, event))
    except Exception as error:
        print(f"satchel: a hook failed, and changed nothing: {error!r}", file=sys.stderr)
        return
    if found:
        print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
