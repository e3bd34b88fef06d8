"""Where the caller would have sent a request without Satchel. What cannot be told is refused."""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import httpx2

from satchel.base.errors import SatchelError
from satchel.base.lru_cache import LruCache
from satchel.base.network import VARIABLES as NETWORK_VARIABLES
from satchel.doors.relay import Signer, Upstream, keys_under, signature_in
from satchel.service import clouds
from satchel.service.address import Address
from satchel.service.callers import fact_of_process, folder_of_process
from satchel.service.instance import PROXY_HEADER, UPSTREAM_HEADER, Found, Instance, Route
from satchel.service.meaning import (
    environments_from,
    host_variables,
    managed_network,
    provider_mark,
    settings_variables,
    with_settings,
)
from satchel.service.trust import is_trusted

_MOST_CALLERS = 1_000
_LIMITING_OPTIONS = ("--setting-sources", "--bare", "--safe-mode")  # of Claude Code's settings
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")


class Upstreams:
    """The providers in use. Callers that go the same way share one, and its connections.

    `of_run` are the variables in force in the client that a run has started.
    """

    def __init__(self, of_run: Mapping[str, str] | None = None) -> None:
        self._of_run = dict(of_run or {})
        self._made: dict[tuple[object, ...], Upstream] = {}
        self._hosts: LruCache[dict[str, str]] = LruCache(_MOST_CALLERS)

    def check(self, instance: Instance) -> None:
        """Raises SatchelError for a run's URL or certificate that cannot be used."""
        for found in filter(None, map(instance.find, instance.routes)):
            host = self._host(instance, found, None)
            url = found.address.url or host.get(found.route.variable) or found.route.url
            if url:
                self._shared(found, url, _only(NETWORK_VARIABLES, self._of_run))

    def of(
        self,
        instance: Instance,
        found: Found,
        path: str,
        headers: Mapping[str, str],
        pid: int | None,
    ) -> Upstream:
        """The provider of one request. `pid` is the caller's process; None if it was not found."""
        route = found.route
        _require_same_provider(route)
        # 0.2's addresses name no provider.
        has_plugin = found.address.provider or found.address.client == "opencode"
        named_by_plugin = has_plugin and headers.get(UPSTREAM_HEADER)
        url = unquote(named_by_plugin) if named_by_plugin else found.address.url
        host = {} if url else self._host(instance, found, pid)
        url = url or host.get(route.variable) or _default_url(route, headers)
        cloud = found.address.cloud
        if cloud:
            variables = (self._of_run or _cloud_variables(instance, route, pid)) | host
            signature = signature_in(httpx2.Headers(headers))
            if signature and not self._may_sign(found, url):
                raise SatchelError("this base URL is new; run `satchel enable` to sign for it")
            region = signature.region if signature else ""
            url = url or clouds.cloud_url(cloud, path, region, variables)
        else:
            variables = _only(NETWORK_VARIABLES, self._of_run or _variables(instance, route, pid))
        if has_plugin and PROXY_HEADER in headers:
            names = (*_PROXIES, *map(str.upper, _PROXIES))
            variables |= dict.fromkeys(names, unquote(headers[PROXY_HEADER]))
        upstream = self._shared(found, url, variables)
        if upstream.is_at(instance.port) or Address.read(upstream.name):
            raise SatchelError("the provider's URL is an address of Satchel's; give its own")
        return upstream

    def _host(self, instance: Instance, found: Found, pid: int | None) -> dict[str, str]:
        """The variables that name the host, where the address names no URL."""
        name = found.route.variable
        if found.address.resource:
            return {clouds.FOUNDRY_RESOURCE: found.address.resource}
        if found.address.url or not name:
            return {}
        host = host_variables(instance, name, environments_from(instance, pid, name))
        # Claude Code may restart in its own process, with the address in place of what it had.
        if started := fact_of_process(pid, "create_time"):
            caller = f"{name} {pid} {started}"
            host = self._hosts.put(caller, host) if host else self._hosts.get(caller)
        if host is None and self._of_run:
            host = host_variables(instance, name, iter([self._of_run]))
        if host is None:
            raise SatchelError(
                f"Satchel cannot see what {name} was for this program, and so where its key is "
                f"meant to go. Start {found.address.client} again. If that does not help, name the "
                "provider's URL in its settings and run `satchel enable`, or run `satchel disable`"
            )
        return host

    def _may_sign(self, found: Found, url: str) -> bool:
        """Whether the user has enabled this base URL. An empty one is the cloud's own host."""
        route = found.route
        of_run = self._of_run.get(route.variable)
        enabled_urls = ("", found.address.url, route.url, route.inherited_url, of_run)
        return found.is_enabled and url in enabled_urls

    def _shared(self, found: Found, url: str, variables: dict[str, str]) -> Upstream:
        signs = found.address.cloud in clouds.ON_AWS
        habits = found.route.habits or found.address.client
        key = (url, signs, habits, frozenset(variables.items()))
        if key not in self._made:
            signer = Signer(partial(keys_under, variables), same_chain=True) if signs else None
            upstream = Upstream(url, variables, signer, habits)
            upstream.client  # noqa: B018  (a bad proxy or certificate is reported now)
            self._made.setdefault(key, upstream)
        return self._made[key]


def _require_same_provider(route: Route) -> None:
    for file, mark in route.overridden.items():
        if provider_mark(Path(file)) != mark:
            raise SatchelError(
                f"{file} has chosen another provider since this run began; "
                "go on with `satchel run claude --resume`"
            )


def _default_url(route: Route, headers: Mapping[str, str]) -> str:
    return next((url for name, url in route.url_by_header.items() if name in headers), route.url)


def _variables(instance: Instance, route: Route, pid: int | None) -> dict[str, str]:
    """The caller's variables. Where it hides them, the service's, which name no provider."""
    own = next(environments_from(instance, pid), instance.environment)
    own = with_settings(own, Path(route.settings_file), route.added_variables)
    folder = folder_of_process(pid) if route.project_settings else None
    arguments = (fact_of_process(pid, "cmdline") or []) if folder else []
    if folder and is_trusted(folder, arguments, own):
        is_limited = any(word.startswith(_LIMITING_OPTIONS) for word in arguments)
        names = {*clouds.FROM_PROJECT, *(() if is_limited else NETWORK_VARIABLES)}
        for file in route.project_settings:
            own |= _only(names, settings_variables(folder / file))
    return own | managed_network() if route.project_settings else own


def _cloud_variables(instance: Instance, route: Route, pid: int | None) -> dict[str, str]:
    """Those that choose the region and the credentials, and none that runs a program."""
    own = _variables(instance, route, pid)
    places = _only(instance.environment.keys() - NETWORK_VARIABLES, instance.environment)
    network = _only(NETWORK_VARIABLES, own)
    return places | route.set_up_variables | network | clouds.callers_variables(own)


def _only(names: Collection[str], variables: Mapping[str, str]) -> dict[str, str]:
    return {name: variables[name] for name in names if name in variables}
