"""The clients that Satchel can set up, and what others need to ask one about its set-up."""

from satchel.base.errors import SatchelError
from satchel.launch.claude.client import Claude
from satchel.launch.client import Client
from satchel.launch.codex.client import Codex
from satchel.launch.opencode.client import OpenCode
from satchel.launch.pi.client import Pi
from satchel.launch.start import Start, UnmanagedError

__all__ = ["CLIENTS", "Start", "UnmanagedError", "client_named"]

CLIENTS = {client.command: client for client in (Claude(), Codex(), OpenCode(), Pi())}


def client_named(name: str) -> Client:
    if name.lower() not in CLIENTS:
        raise SatchelError(f"unknown client {name!r}; choose from {', '.join(CLIENTS)}")
    return CLIENTS[name.lower()]
