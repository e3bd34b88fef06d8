"""A client's set-up, as a value, and what a client must tell `run` and `enable`."""

import hashlib
import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from satchel.base.errors import SatchelError
from satchel.launch import entries
from satchel.launch.changes import Change, Journal, Json, edited, parsed
from satchel.launch.mcp import McpServer
from satchel.launch.start import Start
from satchel.service import Address, Instance, Route

SENDS = "sends requests through Satchel"
_QUESTIONS = ("--version", "-v", "-V", "--help", "-h", "help")


@dataclass(frozen=True)
class Setup:
    """What puts Satchel in front of a client. `run` applies it to a process, `enable` to files."""

    routes: dict[str, Route]  # the destinations, by the path of their address
    in_force: Mapping[str, str]  # the client's own variables, as they are without Satchel
    variables: Sequence[Change] = ()  # the addresses, and what must go with them
    permissions: Sequence[Change] = ()
    hooks: Sequence[Change] = ()  # they guard the port, and show Satchel's work in the client
    is_background: bool = False  # whether the start makes a job that outlives it
    # The rest are notes. Each is empty where it does not apply.
    policy_at_stake: str = ""  # why a proxy may take the user out of an organisation's settings
    drawbacks: str = ""  # what the user must be told before choosing the proxy
    unguarded_login: str = ""  # a login whose token the client sends before any hook has run

    @property
    def changes(self) -> list[Change]:
        return [*self.variables, *self.hooks, *self.permissions]


@dataclass(frozen=True)
class Run:
    """The places of one `satchel run`."""

    root: Path
    archive: Path
    scratch: Path  # a private folder that lasts at least as long as the run
    is_kept: bool  # whether a hook can start its service again later


class Client(ABC):
    """It holds no state. A profile is one folder of the user's settings for it."""

    command: str
    package: str
    way_out: str  # how to make a conversation resumable without Satchel
    housekeeping: tuple[str, ...]  # its commands that reach no model
    outlives_run = False  # whether it comes back to a run's settings after that run has ended
    prompt_option: tuple[str, ...] = ()  # what goes before a first prompt
    profile_variable: str
    profile_name = ""  # under the folder that this variable names, unless it is that folder
    usual_profile: str  # under the user's home
    # Under a profile: the user's files that Satchel changes, and those that are wholly Satchel's.
    settings_files: tuple[str, ...]
    own_files: tuple[str, ...] = ()

    @abstractmethod
    def inspect(self, start: Start, instance: Instance) -> Setup:
        """The set-up for that service. Unless it is a run's, only the user's own settings count.

        Nothing is written. Raises UnmanagedError if Satchel cannot stand in front of the provider.
        """

    @abstractmethod
    def applied(self, setup: Setup, start: Start, run: Run) -> Start:
        """What starts the client with this set-up, and with none of the user's files changed."""

    @abstractmethod
    def with_server(self, start: Start, server: McpServer) -> Start:
        """What starts it with `satchel mcp` beside the user's own servers."""

    @abstractmethod
    def take_out(self, settings: Json, addresses: entries.Addresses) -> None:
        """Takes all that looks like Satchel's out of one file's settings."""

    def plugin_alone(self, start: Start) -> list[Change]:
        """What lets hooks do some of the proxy's work. Empty if the client's hooks cannot."""
        return []

    def after_run(self, setup: Setup, run: Run) -> None:  # noqa: B027
        """Prepares what `applied` wrote for a later use, where the client has one."""

    def problem(self, start: Start) -> str:
        """For `status`: what has made `enable`'s set-up wrong since. Empty if nothing has."""
        return ""

    def may_reach_a_model(self, start: Start) -> bool:
        """False where the arguments only ask for help, or manage the client itself."""
        first = next(iter(start.args), "")
        return first not in self.housekeeping and first not in _QUESTIONS

    def profile(self, environment: Mapping[str, str]) -> Path:
        """The one that the client uses with these variables."""
        if chosen := environment.get(self.profile_variable):
            return Path(chosen, self.profile_name).absolute()
        return Path.home() / self.usual_profile

    def start(self, args: Sequence[str], environment: Mapping[str, str]) -> Start:
        """Its paths are whole, since the client is also asked things from another folder."""
        if not (program := shutil.which(self.command)):
            cure = f"install it with `npm install -g {self.package}`"
            raise SatchelError(f"{self.command} is not on PATH; {cure}")
        variables = dict(environment)
        if chosen := environment.get(self.profile_variable):
            variables[self.profile_variable] = str(Path(chosen).absolute())
        return Start(str(Path(program).absolute()), args, variables)

    def bound(self, address: Address, start: Start, instance: Instance) -> Address:
        """The address for this profile, or this run. A run's names no URL: its route does."""
        if instance.task:
            return replace(address, url="", resource="", run=instance.task)
        digest = hashlib.sha256(bytes(self.profile(start.environment))).hexdigest()
        return replace(address, profile=digest[:8])

    def files(self, profile: Path) -> list[Path]:
        """All that `enable` may change there."""
        return [profile / name for name in (*self.own_files, *self.settings_files)]

    def cleaned(self, file: Path, text: str) -> str:
        """One of those files' text, without what looks like Satchel's."""
        if any(file.match(name) for name in self.own_files):
            return ""
        settings = parsed(file, text)
        self.take_out(settings, entries.addresses_in(text))
        return edited(file, text, settings)

    def own_settings(self, file: Path) -> Json:
        """The settings in a file, as they would be without Satchel."""
        return parsed(file, Journal().original_text(file, self.cleaned))


def json_object(text: str, source: str | Path) -> Json:
    try:
        value = json.loads(text) if text.strip() else {}
    except ValueError as error:
        raise SatchelError(f"{source} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise SatchelError(f"{source} does not hold a JSON object")
    return value
