"""The clients that Satchel can set up."""

import shutil
from collections.abc import Mapping

from satchel.errors import SatchelError
from satchel.launch.claude import Claude
from satchel.launch.client import Client
from satchel.launch.codex import Codex
from satchel.launch.opencode import OpenCode

CLIENTS: dict[str, type[Client]] = {"claude": Claude, "codex": Codex, "opencode": OpenCode}


def require_known(name: str) -> None:
    if name not in CLIENTS:
        raise SatchelError(f"unknown client {name!r}; choose from {', '.join(CLIENTS)}")


def client_named(name: str, args: list[str], environment: Mapping[str, str]) -> Client:
    require_known(name)
    if not (program := shutil.which(name)):
        raise SatchelError(
            f"{name} is not on PATH; install it with `npm install -g {CLIENTS[name].package}`"
        )
    return CLIENTS[name](program, args, environment)
