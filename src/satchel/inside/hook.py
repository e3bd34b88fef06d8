"""The one program for a client's hooks. Its arguments are HOME CLIENT JOB [SERVICE PORT].

The jobs are:

- "guard" starts the service whose folder is SERVICE, and stops the client if the port is not that
  service's. Claude Code runs it on SessionStart and UserPromptSubmit, and exit status 2 stops it.
  Codex runs it as a required MCP server. The other clients do not show their address, so PORT is
  the one that they were given. To a plugin it prints the project's archive. On PreToolUse and
  PermissionRequest it allows a call that only reads the repository's history or archives.
- "plugin" does all else, and always exits with 0. Claude Code and Codex run it on UserPromptSubmit,
  PostToolUse and Stop. Where a conversation may have no proxy, Claude Code also runs it on
  SessionStart, SubagentStart, PreToolUse and PermissionRequest.
- "1" and "2" each add to UserPromptSubmit one more part of a long text, with no proxy.

Events and answers are in Claude Code's form, which Codex shares and Satchel's other plugins copy.
A `systemMessage`, and the `reason` for holding a prompt back, reach the user alone.

If guarding the port fails, the client is stopped. If anything else fails, nothing is printed, and
so the client goes on as if there were no hook.
"""

import gc
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from satchel.base import board, notices
from satchel.base.board import Board
from satchel.base.errors import SatchelError

Json = dict[str, Any]

_LEAST_SHORTENED = 1_500  # characters; for a shorter result nothing more is loaded
_MEMORY_FILE = ".agent-memory.md"
_GRANTS: dict[str, Json] = {
    "PermissionRequest": {"decision": {"behavior": "allow"}},
    "PreToolUse": {"permissionDecision": "allow"},  # auto mode would ask a model before the other
}
_SHOWING_MESSAGES = ("UserPromptSubmit", "PostToolUse", "Stop")
_STOPS_THE_CLIENT = 2  # as an exit status


def main(home: str, client: str, job: str = "plugin", service: str = "", port: str = "0") -> None:
    if service and client != "claude":
        with _failing_closed():
            from satchel.inside import guard

            guard.for_other(client, Path(service), int(port))
        return
    event: Json = {}
    with _failing_open():
        event = dict(json.load(sys.stdin.buffer))
    has_proxy = board.has_proxy(Path(home), client)
    if service and has_proxy:
        _guard(Path(home), Path(service), event)
    with _failing_open():
        own = Board(Path(home), event["session_id"])
        if found := _answer(own, client, job, event, has_proxy=has_proxy):
            print(json.dumps(found))


@contextmanager
def _failing_closed() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        unforeseen = f"the service could not be checked ({error!r}); run `satchel enable`"
        reason = error if isinstance(error, SatchelError) else unforeseen
        print(f"satchel: {reason}", file=sys.stderr)
        sys.exit(_STOPS_THE_CLIENT)


@contextmanager
def _failing_open() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        print(f"satchel: a hook failed, and changed nothing: {error!r}", file=sys.stderr)


def _guard(home: Path, folder: Path, event: Json) -> None:
    """For Claude Code. An event that could not be read may be a prompt."""
    name = event.get("hook_event_name")
    if name not in ("SessionStart", "UserPromptSubmit", None):
        return
    with _failing_closed():
        from satchel.inside import guard

        instance = guard.service_of_session(home, folder)
        if instance is None:
            return
        shell_file = os.environ.get("CLAUDE_ENV_FILE")
        if name == "SessionStart" and shell_file:
            with _failing_open():
                guard.prepare_shell(instance, Path(shell_file))
        guard.for_claude(instance)


def _answer(own: Board, client: str, job: str, event: Json, *, has_proxy: bool) -> Json:
    name = event["hook_event_name"]
    if name in ("PermissionRequest", "PreToolUse"):
        from satchel.inside.read_only import reads_own_archive

        is_mine = job == ("guard" if has_proxy else "plugin")  # so only one process answers
        is_allowed = is_mine and reads_own_archive(own, event)
        return _for_event(event, _GRANTS[name] if is_allowed else {})
    if job == "guard":
        return {}
    typed = _command_in(event["prompt"]) if name == "UserPromptSubmit" else ""
    if job.isdecimal():
        return {} if typed or has_proxy else _for_event(event, _next_part(own, event))
    if typed:
        from satchel.inside.commands import run_command

        reason = run_command(own, typed, event["cwd"], has_proxy=has_proxy)
        return {"decision": "block", "reason": reason}
    answer = {} if has_proxy else _without_proxy(own, event)
    if name in _SHOWING_MESSAGES and not event.get("agent_id"):
        lines = _news_of_proxy(own, client, name) if has_proxy else []
        with _failing_open():
            lines.append(_history_notice(own.home, event))
        if any(lines):
            answer["systemMessage"] = "\n".join(filter(None, lines))
    return answer


def _history_notice(home: Path, event: Json) -> str:
    """Empty if the user has been told, or nothing would be indexed. No call waits for this."""
    if event["hook_event_name"] == "PostToolUse" or notices.HISTORY.was_shown(home):
        return ""
    from satchel.base import settings

    store = settings.load(board.project_of(Path(event.get("cwd", ".")))).settings.store
    return notices.HISTORY.take(home) if store.has_history else ""


def _news_of_proxy(own: Board, client: str, name: str) -> list[str]:
    lines = [own.take_announcement()]
    if own.read(board.NOTED):
        lines.append(notices.NOTES.take(own.home))
    if client == "claude" and own.read(board.ON_PLAN):
        lines.append(notices.SUBSCRIPTION.take(own.home))
    if client == "codex" and name == "Stop":  # it has no status line
        lines.append(own.read(board.STATUS))
    return lines


def _command_in(prompt: str) -> str:
    """What follows `/satchel:`. Codex refuses a slash before a name that it does not know."""
    before, _, command = prompt.lstrip().partition("satchel:")
    return command if before in ("", "/") and command[:1].isalpha() else ""


def _without_proxy(own: Board, event: Json) -> Json:
    name = event["hook_event_name"]
    fields: Json = {}
    if name == "Stop":
        return {}
    if name != "PostToolUse" or _is_near_memory(event):
        from satchel.inside.without_proxy import GivingHook

        fields |= GivingHook(own, event).answer()
    if name == "PostToolUse" and _is_long(event):
        from satchel.inside.shorten import ShorteningHook

        fields |= ShorteningHook(own, event).answer()
    if name in ("SessionStart", "UserPromptSubmit", "PostToolUse"):
        fields |= _next_part(own, event)
    return _for_event(event, fields)


def _is_long(event: Json) -> bool:
    is_output = event["tool_name"] == "Bash" or event["tool_name"].startswith("mcp__")
    return is_output and len(json.dumps(event["tool_response"])) >= _LEAST_SHORTENED


def _is_near_memory(event: Json) -> bool:
    """Whether the call names a file that a module's memory may govern."""
    if event.get("agent_id"):
        return False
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


if __name__ == "__main__":
    gc.disable()  # nearly all objects are modules' own, and collecting takes a tenth of the time
    main(*sys.argv[1:])
    gc.freeze()
