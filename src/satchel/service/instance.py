"""What one service is to serve. It is a file in a folder of its own, and ends with that file."""

import json
import os
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from satchel.base import network, paths
from satchel.base.errors import SatchelError
from satchel.service.address import Address

RECORD = "service.json"
# Set by a plugin inside the client, and never passed on.
FOLDER_HEADER = "x-satchel-folder"
UPSTREAM_HEADER = "x-satchel-upstream"
PROXY_HEADER = "x-satchel-proxy"  # the company's proxy that the client would take; empty for none
_PLACES = ("HOME", "SATCHEL_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME")


@dataclass(frozen=True)
class Route:
    """What the service records about one address, beside what the address says.

    A request goes to the address's own URL; else to what the caller has in `variable`; else to the
    client's default, which is `url_by_header` or `url`.
    """

    url: str = ""  # empty on a cloud, for the cloud's own host
    variable: str = ""  # empty if the client obeys none, or its settings beat it
    url_by_header: dict[str, str] = field(default_factory=dict)  # beats `url`, if one is present
    settings_file: str = ""  # its variables beat the caller's environment
    added_variables: dict[str, str] = field(default_factory=dict)  # but not these, from `enable`
    project_settings: list[str] = field(default_factory=list)  # files, from the caller's folder
    habits: str = ""  # a key of `network.HABITS`, where that is not the client's name
    user_choices: dict[str, Any] = field(default_factory=dict)  # the fields of a `UserChoices`
    # For a run: the `provider_mark` of each settings file that its address overrides. Once one
    # differs, the client may hold another provider's key, and its requests are refused.
    overridden: dict[str, str] = field(default_factory=dict)
    # The rest are for a cloud.
    cloud: str = ""
    inherited_url: str = ""  # the one value of `variable` for which Satchel signs
    set_up_variables: dict[str, str] = field(default_factory=dict)  # they lead to AWS credentials
    replaced: dict[str, str] = field(default_factory=dict)  # only 0.2 wrote it; nothing reads it


TO_ANTHROPIC = Route("https://api.anthropic.com", "ANTHROPIC_BASE_URL")


@dataclass(frozen=True)
class Found:
    """An address, with all that a service knows of it."""

    prefix: str  # of its requests' paths
    address: Address
    route: Route
    is_enabled: bool  # if not, it is not in the record, and its requests only pass through


@dataclass(frozen=True)
class Instance:
    folder: Path
    port: int
    # By `Address.path`. 0.2's keys, such as "/claude", may go but never get another route.
    routes: dict[str, Route] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    task: str = ""  # names one run of `satchel run`; empty for the service that stays
    settings: dict[str, Any] | None = None  # a run's own; None means each project's
    has_manager: bool = False  # whether systemd or launchd is to hold the port

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def home(self) -> Path:
        """Satchel's home, which a hook's own environment may not lead to."""
        return self.folder.parents[2 if self.task else 0]  # a run is in service/runs/TASK

    def routes_of(self, client: str) -> dict[str, Route]:
        """That client's routes, in every profile, and 0.2's too."""
        return {at: route for at, route in self.routes.items() if _client_at(at) == client}

    def find(self, text: str) -> Found | None:
        """What a base URL or a request's path stands for. None if this service cannot tell."""
        address = Address.read(text)
        path = address.path if address else text.removeprefix(self.url)
        for prefix, route in self.routes.items():
            if f"{path}/".startswith(f"{prefix}/"):
                address = address or Address(_client_at(prefix), cloud=route.cloud)
                return Found(prefix, address, route, is_enabled=True)
        if address is None or address.run:
            return None
        if address.url or address.resource:
            return Found(path, address, Route(), is_enabled=False)
        if address.client == "claude" and not address.cloud:
            return Found(path, address, TO_ANTHROPIC, is_enabled=False)
        return None

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """None if no service is set up there."""
        try:
            record = json.loads((folder / RECORD).read_bytes())
            routes = {prefix: Route(**route) for prefix, route in record.pop("routes").items()}
            return cls(folder, routes=routes, **record)
        except FileNotFoundError:
            return None
        except (ValueError, TypeError, KeyError, AttributeError):
            raise SatchelError(
                f"{folder / RECORD} is damaged; delete it and enable again"
            ) from None

    def save(self) -> None:
        record = {name: value for name, value in asdict(self).items() if name != "folder"}
        paths.replace_file(self.folder / RECORD, json.dumps(record, indent=2).encode())

    def command(self, module: str, *args: str) -> list[str]:
        """Runs a module of Satchel's on this service. -P keeps a project's own files out."""
        return [sys.executable, "-P", "-m", module, str(self.folder), *args]


def _client_at(prefix: str) -> str:
    return prefix.removeprefix("/satchel").removeprefix("/").partition("/")[0]


def own_variables() -> dict[str, str]:
    """All that a service takes from the shell that sets it up. A password is not among it."""
    variables = {name: os.environ[name] for name in _PLACES if os.environ.get(name)}
    if "SATCHEL_HOME" in variables:
        variables["SATCHEL_HOME"] = str(paths.home())
    for name in sorted(network.VARIABLES - {network.NO_VERIFYING}):
        value = os.environ.get(name, "")
        if value and not network.holds_secret(name, value):
            variables[name] = value
    return variables
