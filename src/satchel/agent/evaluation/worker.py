"""Who does the tasks: Satchel's own agent, or a client under `satchel run`."""

import os
import shlex
import shutil
from dataclasses import dataclass

from satchel.base import models, paths
from satchel.base.errors import SatchelError
from satchel.base.settings import Loaded
from satchel.formats.known_clients import known_clients
from satchel.launch.known import CLIENTS, Start, UnmanagedError
from satchel.service import Instance

_ONE_TASK = {client.command: client.one_task for client in known_clients()}
# Low, so that a task of modest cost meets cuts. A client's own prompt takes much of the room.
AGENT_CONTEXT, CLIENT_CONTEXT = 16_000, 40_000


@dataclass(frozen=True)
class Worker:
    is_client: bool
    args: list[str]  # of `satchel run` or `satchel agent`
    flags: list[str]  # settings, as KEY=VALUE
    priced: bool = False


def choose(
    loaded: Loaded,
    flags: list[str],
    client: str | None,
    model: str | None,
    base_url: str | None,
    api: str | None,
    no_sandbox: bool,
) -> Worker:
    if loaded.settings.context.mode == "observe":
        raise SatchelError("the mode is observe, so neither side would be managed")
    if ("context", "max_context_tokens") not in loaded.sources:
        flags = [f"max_context_tokens={CLIENT_CONTEXT if client else AGENT_CONTEXT}", *flags]
    if client:
        if base_url or api:
            raise SatchelError("a client uses its own provider; leave out --base-url and --api")
        return Worker(True, _client(client, model), flags)
    if not model:
        raise SatchelError("name a model with --model, or a client with --client")
    given = {"model": model, "base-url": base_url, "api": api}
    args = [f"--{option}={value}" for option, value in given.items() if value]
    priced = models.describe(model, loaded.settings).dollars_per_million is not None
    return Worker(False, args + ["--no-sandbox"] * no_sandbox, flags, priced)


def _client(command: str, model: str | None) -> list[str]:
    try:
        name, *args = shlex.split(command)
    except ValueError:
        raise SatchelError(f"--client: {command!r} is not a command") from None
    if name not in _ONE_TASK:
        raise SatchelError(f"unknown client {name!r}; choose from {', '.join(_ONE_TASK)}")
    if not (program := shutil.which(name)):
        raise SatchelError(f"{name} is not on PATH")
    args = [*_ONE_TASK[name], *args, *(["--model", model] if model else [])]
    start = Start(program, args, os.environ)
    try:
        setup = CLIENTS[name].inspect(start, Instance(paths.service_folder(), 0, task="trial"))
    except UnmanagedError as reason:  # it would spend with nothing to count it
        raise SatchelError(f"{reason}, so its runs cannot be measured") from None
    if policy := setup.policy_at_stake:  # no run has a terminal, so each would go unmanaged
        raise SatchelError(f"{policy}, so its runs cannot be measured")
    return [name, *args]
