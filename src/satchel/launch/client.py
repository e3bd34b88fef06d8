"""What `run` and `enable` need to know about a client."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from satchel.clients import UserChoices
from satchel.errors import SatchelError
from satchel.launch.changes import Change
from satchel.launch.mcp import McpServer
from satchel.relay import Upstream
from satchel.service import Instance, Route

HOOK = "satchel.launch.hook"
_QUESTIONS = ("--version", "-v", "-V", "--help", "-h", "help")


class UnmanagedError(Exception):
    """The client's provider is one that Satchel cannot stand in front of."""

    def __init__(self, reason: str, instead: str = "") -> None:
        super().__init__(reason)
        self.advice = f"; use `{instead}`" if instead else ""


@dataclass(frozen=True)
class LaunchTarget:
    """Where the client is to find things."""

    proxy: str
    root: Path
    archive: Path
    scratch: Path  # a private folder that lasts at least as long as the run
    instance: Instance | None = None  # starts the proxy again; None if nothing can


class Client(ABC):
    command: str
    package: str
    way_out: str  # how to make a conversation resumable without Satchel
    housekeeping: tuple[str, ...]  # its commands that reach no model
    outlives_run = False  # whether it comes back to a run's settings after that run has ended

    def __init__(self, program: str, args: list[str], environment: Mapping[str, str]) -> None:
        self.program, self.args, self.environment = program, list(args), dict(environment)

    @abstractmethod
    def upstreams(self) -> dict[str, Upstream]:
        """The providers that the client would use by itself, by path prefix on the proxy."""

    @abstractmethod
    def routes(self) -> dict[str, Route]:
        """The same for a service, which asks again at each request. Call `upstreams` first."""

    @abstractmethod
    def ignore_project(self) -> None:
        """From now on only the user's own settings count, as they must for `enable`."""

    @abstractmethod
    def changes(self, instance: Instance, *, on_demand: bool) -> list[Change]:
        """What points the client at the service for good. Call `upstreams` first.

        With `on_demand` no service manager holds the port, so only the client's hook guards it.
        """

    @abstractmethod
    def plugin_changes(self) -> list[Change]:
        """What shows Satchel's work inside the client. They go with `changes`."""

    def changes_without_proxy(self) -> list[Change]:
        """What lets hooks do some of the proxy's work. Empty if the client's hooks cannot."""
        return []

    @abstractmethod
    def point_at(self, target: LaunchTarget) -> None:
        """Changes `args` and `environment`."""

    @abstractmethod
    def add_server(self, server: McpServer) -> None:
        """Adds `satchel mcp` beside the user's own servers, by `args` and `environment`."""

    def may_reach_a_model(self) -> bool:
        """False where the arguments only ask for help, or manage the client itself."""
        first = next(iter(self.args), "")
        return first not in self.housekeeping and first not in _QUESTIONS

    def after_run(self, target: LaunchTarget) -> None:  # noqa: B027
        """Prepares what `point_at` wrote for a later use, where the client has one."""

    def starts_a_background_job(self) -> bool:
        return False

    def policy_at_stake(self) -> str | None:
        """Why a proxy may take the user out of an organisation's settings; None if it cannot."""
        return None

    def user_choices(self) -> dict[str, Any]:
        """As a route keeps them."""
        return asdict(UserChoices(self.compacts_at(), self.sets_cache_lifetime()))

    def sets_cache_lifetime(self) -> bool:
        return False

    def compacts_at(self) -> int | None:
        """The prompt size, in tokens, at which the user's settings have the client compact.

        None if they set none. The model's window is not known here, and may be smaller.
        """
        return None

    def take_option(self, *names: str) -> list[str]:
        """Removes each use of an option from the arguments, and gives its values."""
        values, rest, words = [], [], iter(self.args)
        for word in words:
            name, equals, value = word.partition("=")
            if word == "--":
                rest += [word, *words]
            elif name in names:
                values.append(value if equals else next(words, ""))
            else:
                rest.append(word)
        self.args = rest
        return values

    def option(self, *names: str) -> str | None:
        """The last value of an option, which stays among the arguments."""
        args = self.args
        values, self.args = self.take_option(*names), args
        return values[-1] if values else None


def direct_to_loopback(environment: Mapping[str, str]) -> dict[str, str]:
    """Variables that keep a company's outgoing proxy from taking requests meant for ours."""
    if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in environment):
        return {}
    exempt = environment.get("no_proxy") or environment.get("NO_PROXY")
    value = exempt if exempt == "*" else ",".join(filter(None, [exempt, "127.0.0.1"]))
    return {"no_proxy": value, "NO_PROXY": value}


def unguarded(command: str, login: str) -> UnmanagedError:
    return UnmanagedError(
        f"no service manager can hold the port here, and on {login} {command} sends its token "
        "before the port can be checked",
        instead=f"satchel run {command}",
    )


def require_direct_loopback(environment: Mapping[str, str]) -> None:
    """For a client whose variables `enable` cannot set."""
    variables = {name.lower(): value for name, value in environment.items()}
    exempt = {host.strip() for host in variables.get("no_proxy", "").split(",")}
    if (variables.get("http_proxy") or variables.get("all_proxy")) and not exempt & {
        "*",
        "127.0.0.1",
    }:
        raise UnmanagedError("HTTP_PROXY is set, and NO_PROXY does not list 127.0.0.1")


def json_object(text: str, source: str | Path) -> dict[str, Any]:
    try:
        value = json.loads(text) if text.strip() else {}
    except ValueError as error:
        raise SatchelError(f"{source} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise SatchelError(f"{source} does not hold a JSON object")
    return value


def read_text(path: Path) -> str:
    """A file that is not there is empty."""
    try:
        return path.read_text(encoding="utf-8-sig") if path.exists() else ""
    except (OSError, UnicodeDecodeError) as error:
        raise SatchelError(f"cannot read {path}: {error}") from None
