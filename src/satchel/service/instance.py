"""What one service is to serve. It is a file in a folder of its own, and ends with that file."""

import json
import os
import sys
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from satchel import paths
from satchel.errors import SatchelError

RECORD = "service.json"
# Set by a plugin inside the client, and never passed on.
FOLDER_HEADER, UPSTREAM_HEADER = "x-satchel-folder", "x-satchel-upstream"
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
# How a provider is reached. The caller's own values count; the stored ones, if it hides them.
NETWORK_VARIABLES = (
    *_PROXIES,
    *map(str.upper, _PROXIES),
    *("NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"),
    *("CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY", "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"),
)
_PLACES = ("HOME", "SATCHEL_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME")


@dataclass(frozen=True)
class Route:
    """Where the requests under one path prefix would go without Satchel."""

    url: str  # empty if the caller always names it
    variable: str = ""  # in the caller's environment, it beats `url`
    inherited_url: str = ""  # what the client's own commands would find in that variable
    url_by_header: dict[str, str] = field(default_factory=dict)  # beats `url`, if one is present
    settings_file: str = ""  # JSON, whose `env` beats the caller's environment
    user_choices: dict[str, Any] = field(default_factory=dict)  # the fields of a `UserChoices`
    # The rest are for a cloud. Its `url` is empty where the cloud's own address is meant.
    cloud: str = ""
    set_up_variables: dict[str, str] = field(default_factory=dict)  # they lead to AWS credentials
    project_settings: list[str] = field(default_factory=list)  # files, from the caller's folder
    replaced: dict[str, str] = field(default_factory=dict)  # variables, as they were before


@dataclass(frozen=True)
class Instance:
    folder: Path
    port: int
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

    def url_for(self, client: str) -> str:
        """The start of all that client's routes."""
        return f"{self.url}/{client}"

    def routes_of(self, client: str) -> dict[str, Route]:
        return {at: route for at, route in self.routes.items() if at.split("/")[1] == client}

    def with_routes(self, client: str, routes: dict[str, Route]) -> Self:
        """With these in place of the client's earlier ones. Their prefixes follow its name."""
        others = {at: self.routes[at] for at in self.routes if at not in self.routes_of(client)}
        return replace(self, routes=others | {f"/{client}{at}": routes[at] for at in routes})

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


def own_variables() -> dict[str, str]:
    """All that a service takes from the shell that sets it up. A password is not among it."""
    variables = {name: os.environ[name] for name in _PLACES if os.environ.get(name)}
    if "SATCHEL_HOME" in variables:
        variables["SATCHEL_HOME"] = str(paths.home())
    for name in NETWORK_VARIABLES:
        if (value := os.environ.get(name)) and "@" not in value and "PASSPHRASE" not in name:
            variables[name] = value
    return variables
