"""The clients that Satchel can set up, and what others need to ask one about its set-up."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from satchel.base.errors import SatchelError
from satchel.launch.claude.client import Claude
from satchel.launch.client import Client, UnmanagedError
from satchel.launch.codex.client import Codex
from satchel.launch.opencode.client import OpenCode
from satchel.launch.start import Start

__all__ = ["CLIENTS", "Start", "UnmanagedError", "client_named", "start_of"]

CLIENTS = {client.command: client for client in (Claude(), Codex(), OpenCode())}


def client_named(name: str) -> Client:
    if name not in CLIENTS:
        raise SatchelError(f"unknown client {name!r}; choose from {', '.join(CLIENTS)}")
    return CLIENTS[name]


def start_of(client: Client, args: Sequence[str], environment: Mapping[str, str]) -> Start:
    """Its paths are whole, since the client is also asked things from another folder."""
    if not (program := shutil.which(client.command)):
        raise SatchelError(
            f"{client.command} is not on PATH; install it with `npm install -g {client.package}`"
        )
    start = Start(str(Path(program).absolute()), args, dict(environment))
    if chosen := environment.get(client.profile_variable):
        return start.with_variables({client.profile_variable: str(Path(chosen).absolute())})
    return start
