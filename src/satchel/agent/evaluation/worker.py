"""Who does the tasks: Satchel's own agent, or a client under `satchel run`."""

import os
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field

from satchel.agent.apis import api_named, usual_api
from satchel.agent.model import url_for
from satchel.base import models, paths
from satchel.base.errors import SatchelError
from satchel.base.settings import Loaded
from satchel.doors.relay import Upstream
from satchel.formats.known_clients import known_clients
from satchel.launch.known import CLIENTS, Start, UnmanagedError
from satchel.service import Instance

_ONE_TASK = {client.command: client.one_task for client in known_clients()}
# Low, so that a task of modest cost meets cuts. A client's own prompt takes much of the room.
AGENT_CONTEXT, CLIENT_CONTEXT = 16_000, 40_000
# The sides: with management, without, and with the client's own compaction at the same size.
ON, OFF, COMPACT = "on", "off", "compact"
_GO_ON = {"codex": ("resume", "--last")}  # the others take --continue


@dataclass(frozen=True)
class Compaction:
    """What makes a client compact by itself at a given size."""

    args: Sequence[str] = ()
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Worker:
    is_client: bool
    args: list[str]  # of `satchel run` or `satchel agent`
    flags: list[str]  # settings, as KEY=VALUE
    priced: bool = False
    go_on: Sequence[str] = ("--continue",)  # more arguments, for each turn after the first
    compaction: Compaction | None = None  # None if it has none, or its size cannot be set

    @property
    def sides(self) -> list[str]:
        return [ON, OFF, COMPACT] if self.compaction else [ON, OFF]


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
        raise SatchelError("the mode is observe, so no side would be managed")
    size = loaded.settings.context.max_context_tokens
    if ("context", "max_context_tokens") not in loaded.sources:
        size = CLIENT_CONTEXT if client else AGENT_CONTEXT
        flags = [f"max_context_tokens={size}", *flags]
    if client:
        if base_url or api:
            raise SatchelError("a client uses its own provider; leave out --base-url and --api")
        args = _client(client, model)
        go_on = _GO_ON.get(args[0], Worker.go_on)
        return Worker(True, args, flags, go_on=go_on, compaction=_compaction(args[0], size))
    if not model:
        raise SatchelError("name a model with --model, or a client with --client")
    given = {"model": model, "base-url": base_url, "api": api}
    args = [f"--{option}={value}" for option, value in given.items() if value]
    maker = api_named(api.lower() if api else usual_api(model, own_server=bool(base_url))).maker
    provider = Upstream(url_for(maker, base_url), {}).name
    described = models.describe(model, loaded.settings, provider=provider)
    priced = described.dollars_per_million is not None
    return Worker(False, args + ["--no-sandbox"] * no_sandbox, flags, priced)


def _compaction(client: str, size: int) -> Compaction | None:
    if client == "codex":
        return Compaction(args=["-c", f"model_auto_compact_token_limit={size}"])
    if client == "claude":
        # Its least window is 100,000. It keeps 33,000 free, and the share is of all but 20,000.
        window = max(100_000, size + 33_000)
        variables = {
            "CLAUDE_CODE_AUTO_COMPACT_WINDOW": str(window),
            "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": str(100 * size / (window - 20_000)),
        }
        return Compaction(variables=variables)
    return None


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
