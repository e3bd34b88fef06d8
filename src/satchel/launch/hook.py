"""What a client runs to start the service on demand, and to check that the port is Satchel's.

Run as `python -m satchel.launch.hook FOLDER CLIENT`. It loads little, since Claude Code runs it
at each prompt.
"""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any

from satchel import paths
from satchel.errors import SatchelError
from satchel.launch.read_only import lie_in, places_read_by
from satchel.service import Instance, ensure_running, note_client, present_conversation

_STOPS_THE_CLIENT = 2  # as an exit status
_INTERNAL_ERROR = -32_603  # in JSON-RPC


def for_claude(instance: Instance) -> None:
    event = json.load(sys.stdin)
    name = event.get("hook_event_name")
    if name == "PermissionRequest":
        if _reads_own_archive(instance, event):
            answer = {"hookEventName": name, "decision": {"behavior": "allow"}}
            print(json.dumps({"hookSpecificOutput": answer}))
        return
    replaced = _replaced_variables(instance)
    if not any(f"{os.environ.get(name)}/".startswith(f"{instance.url}/") for name in replaced):
        return  # stronger settings send this session elsewhere
    if instance.task:
        note_client(instance.folder, int(os.environ.get("CLAUDE_PID") or os.getppid()))
    if name == "SessionStart" and (shell_file := os.environ.get("CLAUDE_ENV_FILE")):
        with Path(shell_file).open("a", encoding="utf-8") as file:
            file.write(_shell_preamble(instance))
    ensure_running(instance)


def for_codex(instance: Instance) -> None:
    """An MCP server with no tools. Codex waits for it, and does not go on if it fails."""
    for line in sys.stdin:
        if "id" in (message := json.loads(line)):
            answer = {"jsonrpc": "2.0", "id": message["id"], **_mcp_answer(instance, message)}
            print(json.dumps(answer), flush=True)


def _mcp_answer(instance: Instance, message: dict[str, Any]) -> dict[str, Any]:
    if message.get("method") != "initialize":
        return {"result": {"tools": []} if message.get("method") == "tools/list" else {}}
    try:
        ensure_running(instance)
    except SatchelError as error:
        return {"error": {"code": _INTERNAL_ERROR, "message": f"satchel: {error}"}}
    version, about = message["params"]["protocolVersion"], {"name": "satchel", "version": "1"}
    return {"result": {"protocolVersion": version, "capabilities": {}, "serverInfo": about}}


def for_opencode(instance: Instance) -> None:
    """Prints the archive of the project that holds the working folder."""
    ensure_running(instance)
    print(_archive(instance, paths.project_root(Path.cwd())))


def lines_that_restore(variables: dict[str, str]) -> list[str]:
    """For a shell. An empty variable is unset."""
    return [
        f"export {name}={shlex.quote(value)}" if value else f"unset {name}"
        for name, value in variables.items()
    ]


def _replaced_variables(instance: Instance) -> dict[str, str]:
    """Those that point Claude Code at the service, as they were before."""
    replaced: dict[str, str] = {}
    for route in instance.routes_of("claude").values():
        replaced |= route.replaced if route.cloud else {"ANTHROPIC_BASE_URL": route.inherited_url}
    return replaced


def _shell_preamble(instance: Instance) -> str:
    """Gives the agent's commands the base URL that they would have had without Satchel."""
    lines = lines_that_restore(_replaced_variables(instance))
    if home := instance.environment.get("SATCHEL_HOME"):
        lines.append(f"export SATCHEL_HOME={shlex.quote(home)}")
    return "\n".join([*lines, ""])


def _archive(instance: Instance, root: Path) -> Path:
    return instance.home / "archive" / paths.project_id(root)


def _reads_own_archive(instance: Instance, event: dict[str, Any]) -> bool:
    places = places_read_by(event)
    if not (places and all(place.startswith(str(instance.home)) for place in places)):
        return False
    present = present_conversation(event.get("session_id", ""), instance.home)
    return bool(present and lie_in(places, _archive(instance, present.root)))


def main(folder: str, client: str) -> None:
    hooks = {"claude": for_claude, "codex": for_codex, "opencode": for_opencode}
    try:
        if instance := Instance.read(Path(folder)):
            hooks[client](instance)
    except SatchelError as error:
        print(f"satchel: {error}", file=sys.stderr)
        sys.exit(_STOPS_THE_CLIENT)


if __name__ == "__main__":
    main(*sys.argv[1:])
