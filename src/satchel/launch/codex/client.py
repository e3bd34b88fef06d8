"""Codex. Its sandbox lets commands read the whole disk, so the archive needs no grant."""

import json
import subprocess
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from satchel.errors import SatchelError
from satchel.launch.changes import Change, original_text
from satchel.launch.client import (
    HOOK,
    Client,
    LaunchTarget,
    UnmanagedError,
    direct_to_loopback,
    require_direct_loopback,
    unguarded,
)
from satchel.launch.codex_workspace import require_usual_route
from satchel.launch.mcp import NAME, McpServer
from satchel.launch.plugins import codex as plugin
from satchel.relay import Upstream
from satchel.service import Instance, Route

_CONFIG_FLAGS = ("-c", "--config")
# Codex takes a provider for OpenAI's own backend only if its address ends so.
_BACKEND_PATH = "/backend-api/codex"
_OPENAI = "https://api.openai.com/v1"
_SHARE_OF_WINDOW = 0.9  # at which Codex compacts, at the latest
_SYSTEM_CONFIG = Path("/etc/codex/config.toml")


class Codex(Client):
    command = "codex"
    package = "@openai/codex"
    way_out = "satchel run codex -c model_auto_compact_token_limit=1 exec resume {id} 'Say OK.'"
    housekeeping = (
        *("archive", "completion", "delete", "doctor", "features", "login", "logout", "mcp"),
        *("plugin", "sandbox", "unarchive", "update"),
    )

    def upstreams(self) -> dict[str, Upstream]:
        config = self._config()
        provider = str(config.get("model_provider", "openai"))
        if "--oss" in self.args:
            raise UnmanagedError("--oss chooses a provider whose address Satchel cannot change")
        if provider == "openai":
            self._url_path: tuple[str, ...] = ("openai_base_url",)
        else:
            self._url_path = ("model_providers", provider, "base_url")
            if self._url_key not in config:
                raise UnmanagedError(f"Codex is set to use {provider}, which has no base_url")
        self._url_is_set = bool(config.get(self._url_key))
        self._url = str(config.get(self._url_key) or self._openai_url())
        upstream = Upstream(self._url, self.environment)
        self._path = _BACKEND_PATH if upstream.name.endswith(_BACKEND_PATH) else ""
        return {self._path: upstream}

    def routes(self) -> dict[str, Route]:
        route = Route(self._url, user_choices=self.user_choices())
        if self._path and not self._url_is_set:  # with a ChatGPT login, one run may still use a key
            route = replace(route, url=_OPENAI, url_by_header={"chatgpt-account-id": self._url})
        return {self._path: route}

    def ignore_project(self) -> None:
        """A project's settings cannot choose Codex's provider, and are never read here."""

    def changes(self, instance: Instance, *, on_demand: bool) -> list[Change]:
        require_direct_loopback(self.environment)
        file, url = self._home() / "config.toml", instance.url_for(self.command) + self._path
        if on_demand and self._path:
            raise unguarded(self.command, "a ChatGPT login")
        program, *args = instance.command(HOOK, self.command)
        server = {"command": program, "args": args, "required": True}
        purpose = "has no tools; starts the service, and stops Codex if the port is another's"
        return [
            Change.set(file, self._url_path, url, "sends requests through Satchel"),
            Change.set(file, ("mcp_servers", "satchel_service"), server, purpose),
        ]

    def plugin_changes(self) -> list[Change]:
        return plugin.changes(self._home())

    def point_at(self, target: LaunchTarget) -> None:
        self._override({self._url_key: target.proxy + self._path})
        self.environment |= direct_to_loopback(self.environment)

    def add_server(self, server: McpServer) -> None:
        fields = {
            "command": server.command[0],
            "args": server.command[1:],
            "env_vars": server.variables,
            "required": True,  # or the first request does not wait for it
            "startup_timeout_sec": server.start_seconds,
            "tool_timeout_sec": server.call_seconds,
        }
        self._override({f"mcp_servers.{NAME}.{key}": value for key, value in fields.items()})

    def compacts_at(self) -> int | None:
        config, limits = self._config(), []
        if isinstance(window := config.get("model_context_window"), int):
            limits.append(int(window * _SHARE_OF_WINDOW))
        if isinstance(limit := config.get("model_auto_compact_token_limit"), int):
            limits.append(limit)
        return min(limits, default=None)

    @property
    def _url_key(self) -> str:
        return ".".join(self._url_path)

    def _home(self) -> Path:
        return Path(self.environment.get("CODEX_HOME") or Path.home() / ".codex").absolute()

    def _override(self, settings: dict[str, Any]) -> None:
        # Codex reads only the last group of overrides, so all of them go into one, ours last.
        ours = [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()]
        overrides = [*self.take_option(*_CONFIG_FLAGS), *ours]
        self.args = [*(word for override in overrides for word in ("-c", override)), *self.args]

    def _config(self) -> dict[str, Any]:
        """The settings in force, by dotted key."""
        home, profile = self._home(), self.option("-p", "--profile")
        files = [_SYSTEM_CONFIG, home / "config.toml"]
        files += [home / f"{profile}.config.toml"] if profile else []
        config: dict[str, Any] = {}
        for file in files:
            try:
                config |= _dotted(tomllib.loads(original_text(file)))
            except tomllib.TOMLDecodeError as error:
                raise SatchelError(f"{file}: {error}") from None
        args = self.args
        overrides, self.args = self.take_option(*_CONFIG_FLAGS), args
        for override in overrides:
            key, _, text = override.partition("=")
            try:
                value = tomllib.loads(f"value = {text}")["value"]
            except tomllib.TOMLDecodeError:
                value = text.strip()
            config |= _dotted({key.strip(): value})
        return config

    def _openai_url(self) -> str:
        """A ChatGPT login and an API key have different addresses. Codex says which it has."""
        status = subprocess.run(
            [self.program, "login", "status"],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        by_key = self.environment.get("CODEX_API_KEY") and {"exec", "e"} & set(self.args)
        if b"ChatGPT" in status.stdout + status.stderr and not by_key:
            require_usual_route(self.program, self.environment)
            return f"https://chatgpt.com{_BACKEND_PATH}"
        if status.returncode and not by_key:
            raise UnmanagedError("Codex is not logged in yet")
        return _OPENAI


def _dotted(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= (
            _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
