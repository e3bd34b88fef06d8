"""What is known of the program behind a request: its folder, and where it meant the request to go.

It comes from the system, from headers, and from a message that the client writes in the user's
role. None of it comes from a tool's output.
"""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from html import unescape
from pathlib import Path
from urllib.parse import unquote

import httpx2
import psutil

from satchel import wire as wires
from satchel.clients import ClientProfile
from satchel.context.items import Kind
from satchel.errors import SatchelError
from satchel.relay import Signer, Upstream, bodies, keys_under, signature_in
from satchel.service import clouds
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
        self._made: dict[tuple[object, ...], Upstream] = {}

    def of(self, route: Route, headers: Mapping[str, str], pid: int | None) -> Upstream:
        """`pid` is the caller's process; None if it could not be found."""
        variables = self._callers_variables(route, pid)
        chosen = self._chosen_url(route, variables)
        by_header = (url for name, url in route.url_by_header.items() if name in headers)
        url = unquote(headers.get(UPSTREAM_HEADER, "")) or chosen or next(by_header, route.url)
        return self._shared(url, _network(variables), signs=False)

    def of_cloud(
        self,
        route: Route,
        path: str,
        headers: Mapping[str, str],
        pid: int | None,
        known: Mapping[str, str] | None,
    ) -> Upstream:
        """`known` are the client's variables, where a run knows them. No header names the host."""
        variables = dict(known) if known else self._cloud_variables(route, pid)
        signature = signature_in(httpx2.Headers(headers))
        url = self._chosen_url(route, variables) or route.url
        if signature and url not in (route.url, route.inherited_url, ""):
            raise SatchelError(f"{route.variable} has changed; run `satchel enable` to sign for it")
        region = signature.region if signature else ""
        url = url or clouds.address(route.cloud, path, region, variables)
        return self._shared(url, variables, signs=route.cloud in clouds.ON_AWS)

    def _callers_variables(self, route: Route, pid: int | None) -> dict[str, str]:
        variables = _environment_of(pid)
        if variables is None:
            variables = self._instance.environment | route.replaced
            variables[route.variable] = route.inherited_url
        return variables | _network(_settings_variables(Path(route.settings_file)))

    def _chosen_url(self, route: Route, variables: Mapping[str, str]) -> str:
        chosen = variables.get(route.variable, "")
        return route.inherited_url if chosen.startswith(f"{self._instance.url}/") else chosen

    def _cloud_variables(self, route: Route, pid: int | None) -> dict[str, str]:
        """Those that choose the cloud's host and the credentials, and none that runs a program."""
        own = self._callers_variables(route, pid)
        aws = own | _settings_variables(Path(route.settings_file))
        if folder := folder_of_process(pid):
            for file in route.project_settings:
                aws |= _only(clouds.FROM_PROJECT, _settings_variables(folder / file))
        places = {
            name: value
            for name, value in self._instance.environment.items()
            if name not in NETWORK_VARIABLES
        }
        host = _only((route.variable, clouds.FOUNDRY_RESOURCE), own)
        return (
            places | route.set_up_variables | _network(own) | host | clouds.callers_variables(aws)
        )

    def _shared(self, url: str, variables: dict[str, str], *, signs: bool) -> Upstream:
        key = (url, signs, frozenset(variables.items()))
        if key not in self._made:
            signer = Signer(partial(keys_under, variables), same_chain=True) if signs else None
            upstream = Upstream(url, variables, signer)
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


def _only(names: Collection[str], variables: Mapping[str, str]) -> dict[str, str]:
    return {name: variables[name] for name in names if name in variables}


def _network(variables: Mapping[str, str]) -> dict[str, str]:
    return _only(NETWORK_VARIABLES, variables)


def _settings_variables(file: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        found = json.loads(decode(file.read_bytes()))["env"]
        return {name: str(value) for name, value in found.items()}
    return {}
