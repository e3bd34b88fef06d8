"""Starts the service on demand, and keeps a client's key from a port that is not the service's."""

import json
import os
import sys
import threading
from pathlib import Path
from typing import Any

from satchel.base import board, paths
from satchel.base.errors import SatchelError
from satchel.base.network import Network
from satchel.service import (
    Address,
    Instance,
    ensure_running,
    lines_that_restore,
    note_client,
    variables_for_commands,
)

_INTERNAL_ERROR = -32_603  # in JSON-RPC


def service_of_session(home: Path, folder: Path) -> Instance | None:
    """That folder's service, if Claude Code is pointed at it. None if the session goes elsewhere.

    Raises SatchelError if the session's address should be this service's, and is not.
    """
    instance = Instance.read(folder)
    addresses = board.addresses(home)
    if instance and any(url.startswith(f"{instance.url}/") for url in addresses):
        return instance
    own_run = folder.name if folder.parent.name == "runs" else ""
    if own_run in map(_run_of, addresses):
        raise _not_set_up("claude")
    return None


def for_claude(instance: Instance) -> None:
    if Network("claude", os.environ).proxies_loopback():
        raise SatchelError(
            "your proxy would get the requests that are meant for Satchel; "
            "add 127.0.0.1 to no_proxy and NO_PROXY, and start Claude Code again"
        )
    if instance.task:
        note_client(instance.folder, _claude_pid())
    ensure_running(instance)


def prepare_shell(instance: Instance, file: Path) -> None:
    """Gives the agent's commands the base URL that this session would have had without Satchel."""
    variables = variables_for_commands(instance, os.environ, _claude_pid())
    if home := instance.environment.get("SATCHEL_HOME"):
        variables["SATCHEL_HOME"] = home
    with file.open("a", encoding="utf-8") as shell:
        shell.writelines(f"{line}\n" for line in lines_that_restore(variables))


def for_other(client: str, folder: Path, port: int) -> None:
    """Guards a client that does not show its address, and was given this port."""
    if client == "codex":
        _for_codex(folder, port)
    elif (instance := Instance.read(folder)) and not instance.routes_of(client):
        raise _not_set_up(client)
    else:  # its plugin is told the archive of the project at hand
        home = _started(folder, port, client).home
        print(home / "archive" / paths.project_id(paths.project_root(Path.cwd())))


def _for_codex(folder: Path, port: int) -> None:
    """An MCP server with no tools. Codex waits for it, and does not go on if it fails."""
    for line in sys.stdin:
        message = json.loads(line)
        if "id" in message:
            answer = {"jsonrpc": "2.0", "id": message["id"], **_mcp_answer(folder, port, message)}
            print(json.dumps(answer), flush=True)
            if message.get("method") == "initialize" and "result" in answer:
                threading.Thread(target=_refresh_history, args=[folder], daemon=True).start()


def _refresh_history(folder: Path) -> None:
    """Codex's commands cannot write the index, but this process is outside its sandbox."""
    from satchel import history

    if instance := Instance.read(folder):
        os.environ.update(instance.environment)  # Codex passes on almost none of the user's
        history.refresh(paths.project_root(Path.cwd()))


def _mcp_answer(folder: Path, port: int, message: dict[str, Any]) -> dict[str, Any]:
    if message.get("method") != "initialize":
        return {"result": {"tools": []} if message.get("method") == "tools/list" else {}}
    try:
        _started(folder, port, "codex")
    except SatchelError as error:
        return {"error": {"code": _INTERNAL_ERROR, "message": f"satchel: {error}"}}
    version = message["params"]["protocolVersion"]
    about = {"name": "satchel", "version": "1"}
    return {"result": {"protocolVersion": version, "capabilities": {}, "serverInfo": about}}


def _started(folder: Path, port: int, client: str) -> Instance:
    """The service, running. A restored file may name an earlier port; 0 stands for any."""
    instance = Instance.read(folder)
    if instance is None or port not in (0, instance.port):
        raise _not_set_up(client)
    ensure_running(instance)
    return instance


def _not_set_up(client: str) -> SatchelError:
    return SatchelError(
        f"{client} is pointed at a service of Satchel's that is not set up; "
        f"run `satchel enable {client}` or `satchel disable {client}`, and start it again"
    )


def _run_of(url: str) -> str:
    """The task of the `satchel run` that made an address. One of 0.2's does not say it."""
    address = Address.read(url)
    return address.run if address else os.environ.get("SATCHEL_TASK", "")


def _claude_pid() -> int:
    return int(os.environ.get("CLAUDE_PID") or os.getppid())
