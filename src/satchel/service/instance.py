"""What one service is to serve. It is a file in a folder of its own, and ends with that file."""

import json
import os
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from satchel import paths
from satchel.errors import SatchelError

RECORD = "service.json"
# All that a service takes from the shell that set it up: where its files are.
_PLACES = ("HOME", "SATCHEL_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME")


@dataclass(frozen=True)
class Route:
    """Where the requests under one path prefix would go without Satchel."""

    url: str  # empty if the caller always names it
    variable: str = ""  # in the caller's environment, it beats `url`
    inherited_url: str = ""  # stands for that variable where it holds the service's own address
    url_by_header: dict[str, str] = field(default_factory=dict)  # beats `url`, if one is present
    settings_file: str = ""  # JSON, whose `env` beats the caller's environment
    client_compacts_at: int | None = None  # in tokens; None if the user's settings do not say


@dataclass(frozen=True)
class Instance:
    folder: Path
    port: int
    routes: dict[str, Route] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    task: str = ""  # names one run of `satchel run`; empty for the service that stays
    settings: dict[str, Any] | None = None  # a run's own; None means each project's

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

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
            raise SatchelError(f"{folder / RECORD} is damaged; delete it and enable again") from None

    def save(self) -> None:
        record = {name: value for name, value in asdict(self).items() if name != "folder"}
        paths.replace_file(self.folder / RECORD, json.dumps(record, indent=2).encode())

    def command(self, module: str, *args: str) -> list[str]:
        """Runs a module of Satchel's on this service. -P keeps a project's own files out."""
        return [sys.executable, "-P", "-m", module, str(self.folder), *args]


def own_places() -> dict[str, str]:
    places = {name: os.environ[name] for name in _PLACES if os.environ.get(name)}
    return places | ({"SATCHEL_HOME": str(paths.home())} if "SATCHEL_HOME" in places else {})
