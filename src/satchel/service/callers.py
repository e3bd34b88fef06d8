"""What is known of the program behind a request: its folder, and where it meant the request to go.

It comes from the system, from headers, and from a message that the client writes in the user's
role. None of it comes from a tool's output.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from html import unescape
from pathlib import Path
from urllib.parse import unquote

import psutil

from satchel import wire as wires
from satchel.clients import ClientProfile
from satchel.context.items import Kind
from satchel.relay import Upstream, bodies
from satchel.service.instance import (
    FOLDER_HEADER,
    NETWORK_VARIABLES,
    UPSTREAM_HEADER,
    Instance,
    Route,
)
from satchel.text.encoding import decode


class Upstreams:
    """The providers in use. Callers that go the same way share one, and its connections."""

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._made: dict[tuple[str | None, ...], Upstream] = {}

    def of(self, route: Route, headers: Mapping[str, str], pid: int | None) -> Upstream:
        """`pid` is the caller's process; None if it could not be found."""
        variables = _environment_of(pid)
        if variables is None:
            variables = self._instance.environment | {route.variable: route.inherited_url}
        variables |= _settings_variables(route.settings_file)
        chosen = variables.get(route.variable, "")
        if chosen.startswith(f"{self._instance.url}/"):
            chosen = route.inherited_url
        by_header = (url for name, url in route.url_by_header.items() if name in headers)
        url = unquote(headers.get(UPSTREAM_HEADER, "")) or chosen or next(by_header, route.url)
        network = {name: variables[name] for name in NETWORK_VARIABLES if name in variables}
        key = (url, *map(network.get, NETWORK_VARIABLES))
        if key not in self._made:
            upstream = Upstream(url, network)
            upstream.client  # noqa: B018  (a bad certificate file is reported now)
            self._made.setdefault(key, upstream)
        return self._made[key]

    def all(self) -> list[Upstream]:
        return list(self._made.values())


def folder_in_header(headers: Mapping[str, str]) -> Path | None:
    return _folder(unquote(headers.get(FOLDER_HEADER, "")))


def folder_in_body(client: ClientProfile, path: str, encoding: str, raw: bytes) -> Path | None:
    """For a client that serves several folders from one process, and says which in a message."""
    endpoint, body = wires.endpoint_at(path), bodies.parse(raw, encoding)
    parsed = endpoint.wire.read(body) if endpoint and isinstance(body, dict) else None
    typed = (
        item.text for item in reversed(parsed.items if parsed else []) if item.kind is Kind.TYPED
    )
    match = next(filter(None, (client.messages.match("folder", text) for text in typed)), None)
    return _folder(unescape(match[1])) if match else None


def folder_of_process(pid: int | None) -> Path | None:
    with suppress(psutil.Error, OSError):
        return _folder(psutil.Process(pid).cwd()) if pid else None
    return None


def _folder(name: str) -> Path | None:
    with suppress(OSError, ValueError):
        return Path(name) if Path(name).is_absolute() and Path(name).is_dir() else None
    return None


def _environment_of(pid: int | None) -> dict[str, str] | None:
    """The variables that a process was started with. None if the system does not say."""
    with suppress(psutil.Error, OSError):
        return dict(psutil.Process(pid).environ()) if pid else None
    return None


def _settings_variables(file: str) -> dict[str, str]:
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        found = json.loads(decode(Path(file).read_bytes()))["env"]
        return {name: str(value) for name, value in found.items() if name in NETWORK_VARIABLES}
    return {}
