"""OpenCode. It can switch providers at any time, so each gets a path of its own on the proxy."""

import json
import os
import re
import subprocess
import tempfile
from collections import defaultdict
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

from satchel.errors import SatchelError
from satchel.launch.changes import Change
from satchel.launch.client import (
    HOOK,
    Client,
    LaunchTarget,
    UnmanagedError,
    direct_to_loopback,
    json_object,
    require_direct_loopback,
)
from satchel.launch.mcp import HARMLESS, NAME, McpServer
from satchel.launch.plugins import opencode as screen
from satchel.relay import Upstream
from satchel.service import FOLDER_HEADER, Instance, Route

_CONTENT, _SCREEN_SETTINGS = "OPENCODE_CONFIG_CONTENT", "OPENCODE_TUI_CONFIG"
# The libraries that speak one of our wires: the variable that each obeys, and its own address.
_LIBRARIES = {
    "@ai-sdk/anthropic": ("ANTHROPIC_BASE_URL", "https://api.anthropic.com/v1"),
    "@ai-sdk/openai": ("OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "@ai-sdk/openai-compatible": ("", ""),
    "@openrouter/ai-sdk-provider": ("", "https://openrouter.ai/api/v1"),
}


class OpenCode(Client):
    command = "opencode"
    package = "opencode-ai"
    way_out = "satchel run opencode --session {id}, then type /compact"
    housekeeping = (
        *("auth", "completion", "db", "export", "import", "mcp", "models", "plugin", "providers"),
        *("session", "stats", "uninstall", "upgrade"),
    )

    def upstreams(self) -> dict[str, Upstream]:
        self._resolved = json_object(self._ask("debug", "config"), "OpenCode's configuration")
        addresses: dict[str, set[str]] = defaultdict(set)
        self._routes: dict[str, Route] = {}
        for match in re.finditer(r"^\{$.*?^\}$", self._ask("models", "--verbose"), re.M | re.S):
            model = json_object(match[0], "OpenCode's list of models")
            addresses[model["providerID"]].add(self._address(model["providerID"], model["api"]))
            self._routes[model["providerID"]] = _route(model["api"])
        # One base URL stands for all of a provider's models, so they must share it.
        self._urls = {
            provider: url
            for provider, (url, *others) in addresses.items()
            if url.startswith("http") and "{" not in url and not others
        }
        chosen = (self.option("-m", "--model") or self._resolved.get("model") or "").partition("/")[
            0
        ]
        if not self._urls or (chosen in addresses and chosen not in self._urls):
            raise UnmanagedError(
                f"OpenCode is set to use {chosen or 'no provider that Satchel knows'}"
            )
        return {_prefix(name): Upstream(url, self.environment) for name, url in self._urls.items()}

    def routes(self) -> dict[str, Route]:
        return {_prefix(name): self._routes[name] for name in self._urls}

    def ignore_project(self) -> None:
        self.environment["OPENCODE_DISABLE_PROJECT_CONFIG"] = "1"

    def changes(self, instance: Instance, *, on_demand: bool) -> list[Change]:
        """A plugin, since only that can check the port and grant one project's archive."""
        require_direct_loopback(self.environment)
        providers = {
            name: {
                "address": instance.url_for(self.command) + _prefix(name),
                "needsBaseURL": not self._routes[name].url,
            }
            for name in self._urls
        }
        set_up = {"command": instance.command(HOOK, self.command), "providers": providers}
        template = (files(__package__) / "opencode_plugin.js").read_text("utf-8")
        if not self._has_plugin_library():
            raise UnmanagedError(
                "OpenCode has not yet fetched its plugin library, as it does when it first runs "
                "with a network, and with a plugin it would wait for that at every start",
                instead="satchel run opencode",
            )
        plugin = template.replace("SET_UP", json.dumps(set_up, indent=2))
        purpose = f"a plugin that sends requests to {', '.join(providers)} through Satchel"
        return [Change.write(self._folder() / "plugins/satchel.js", plugin, purpose)]

    def plugin_changes(self) -> list[Change]:
        return screen.changes(self._folder())

    def point_at(self, target: LaunchTarget) -> None:
        content = json_object(self.environment.get(_CONTENT, ""), _CONTENT)
        for name in self._urls:
            provider = content.setdefault("provider", {}).setdefault(name, {})
            options = provider.setdefault("options", {})
            options["baseURL"] = target.proxy + _prefix(name)
            options.setdefault("headers", {})[FOLDER_HEADER] = quote(os.fsencode(target.root))
        rules = _as_rules(self._resolved.get("permission"))
        archive = f"{target.archive}/*"
        outside = _as_rules(rules.get("external_directory")) | {archive: "allow"}
        # OpenCode matches edits against a path relative to the project.
        edits = _as_rules(rules.get("edit")) | {f"*/archive/{target.archive.name}/*": "deny"}
        content["permission"] = rules | {"external_directory": outside, "edit": edits}
        self.environment |= {_CONTENT: json.dumps(content), **direct_to_loopback(self.environment)}
        if self._has_plugin_library() and not self.environment.get(_SCREEN_SETTINGS):
            self.environment[_SCREEN_SETTINGS] = str(screen.settings_for_one_run(target.scratch))

    def add_server(self, server: McpServer) -> None:
        content = json_object(self.environment.get(_CONTENT, ""), _CONTENT)
        content.setdefault("mcp", {})[NAME] = {
            "type": "local",
            "command": server.command,
            "enabled": True,
            "timeout": round(1000 * max(server.start_seconds, server.call_seconds)),
        }
        theirs = _as_rules(self._resolved.get("permission"))
        content["permission"] = theirs | _as_rules(content.get("permission")) | _asking(theirs)
        self.environment[_CONTENT] = json.dumps(content)

    def _folder(self) -> Path:
        return Path(self.environment.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "opencode"

    def _has_plugin_library(self) -> bool:
        return (self._folder() / "node_modules/@opencode-ai/plugin").is_dir()

    def _address(self, provider: str, api: dict[str, str]) -> str:
        if api.get("npm") not in _LIBRARIES:
            return ""
        route = _route(api)
        options = self._resolved.get("provider", {}).get(provider, {}).get("options", {})
        return str(options.get("baseURL") or self.environment.get(route.variable) or route.url)

    def _ask(self, *args: str) -> str:
        # Through a pipe, OpenCode can exit before a long answer has been read.
        with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as answer:
            done = subprocess.run(
                [self.program, *args],
                env=self.environment | {"SATCHEL_TASK": "ask"},  # Satchel's plugin then stays out
                stdin=subprocess.DEVNULL,
                stdout=answer,
                stderr=subprocess.PIPE,
            )
            if done.returncode:
                cause = " ".join(done.stderr.decode(errors="replace").split())[:300]
                raise SatchelError(f"`opencode {' '.join(args)}` failed: {cause}")
            answer.seek(0)
            return answer.read()


def _route(api: dict[str, str]) -> Route:
    """Where a model's requests go if the user's settings give no `baseURL`."""
    variable, usual = _LIBRARIES.get(api.get("npm", ""), ("", ""))
    url = api.get("url", "")
    return Route("" if "{" in url else url) if url else Route(usual, variable)


def _prefix(provider: str) -> str:
    return f"/{quote(provider, safe='')}"


def _asking(theirs: dict[str, Any]) -> dict[str, Any]:
    """Rules that make OpenCode ask, since by itself it runs any MCP tool whatever its hints.

    The last rule that matches decides, and a key that the user has written keeps its place. So
    ours are spelt with a wildcard, and those of the user's that bear on our tools follow again.
    """
    ours = f"?{NAME[1:]}_"
    rules: dict[str, Any] = {f"{ours}*": "ask"} | {ours + tool: "allow" for tool in HARMLESS}
    for pattern, verdict in theirs.items():
        if pattern.startswith(NAME):
            rules[f"{NAME[0]}?{pattern[2:]}"] = verdict
        elif pattern.startswith("*") and verdict != "allow":
            rules[f"{NAME[:2]}?{NAME[3:]}{pattern}"] = verdict
    return rules


def _as_rules(value: Any) -> dict[str, Any]:
    return {"*": value} if isinstance(value, str) else dict(value or {})
