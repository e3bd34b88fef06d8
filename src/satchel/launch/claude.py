"""Claude Code."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from satchel.errors import SatchelError
from satchel.launch import claude_compaction
from satchel.launch.client import (
    Client,
    LaunchTarget,
    UnmanagedError,
    direct_to_loopback,
    json_object,
    read_text,
)
from satchel.launch.mcp import HARMLESS, NAME, McpServer
from satchel.launch.organisation import sign_of_organisation
from satchel.paths import project_root
from satchel.relay import Upstream

_BASE_URL = "ANTHROPIC_BASE_URL"
_ANTHROPIC = "https://api.anthropic.com"
# With any of these `CLAUDE_CODE_USE_…` variables, the base URL no longer says where requests go.
_PROVIDERS = {
    "BEDROCK": "Bedrock",
    "VERTEX": "Vertex",
    "FOUNDRY": "Foundry",
    "MANTLE": "Bedrock Mantle",
    "ANTHROPIC_AWS": "Claude Platform on AWS",
    "ANTHROPIC_GOOGLE_CLOUD": "Claude Platform on Google Cloud",
    "GATEWAY": "a gateway that it signs in to",
}
# On for Anthropic's address and off for any other, the proxy's included, unless they are set.
_ON_FOR_ANTHROPIC = {
    "ENABLE_TOOL_SEARCH": "true",
    "CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING": "1",
}
# A project's settings arrive with a clone. These say where the key goes, so they wait for trust.
_ROUTING = (
    _BASE_URL,
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "ALL_PROXY",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CODEX_CA_CERTIFICATE",
)


class Claude(Client):
    command = "claude"
    package = "@anthropic-ai/claude-code"
    way_out = "satchel run claude --resume {id} -p /compact"

    def upstreams(self) -> dict[str, Upstream]:
        self._variables = variables = self.environment | self._settings_variables()
        for flag, provider in _PROVIDERS.items():
            if variables.get(f"CLAUDE_CODE_USE_{flag}", "").lower() in ("1", "true", "yes", "on"):
                raise UnmanagedError(f"Claude Code is set to use {provider}")
        self._upstream = Upstream(variables.get(_BASE_URL) or _ANTHROPIC, variables)
        return {"": self._upstream}

    def policy_at_stake(self) -> str | None:
        sign = sign_of_organisation(self.program, self.environment, self._user_folder())
        return sign and (
            f"Claude Code has {sign}. Behind a proxy it does not fetch an organisation's "
            "settings, so their deny rules and hooks may not apply"
        )

    def compacts_at(self) -> int | None:
        variables = self.environment | self._settings_variables()
        layers = [*self._settings_files().values(), self._flag_settings()]
        return claude_compaction.threshold(
            layers, variables, self.option("--autocompact"), self.option("--model")
        )

    def point_at(self, target: LaunchTarget) -> None:
        settings, variables = self._flag_settings(), self._variables
        self.take_option("--settings")
        ours = {_BASE_URL: target.proxy, **direct_to_loopback(variables)}
        if self._upstream.name == _ANTHROPIC:
            ours |= {name: variables.get(name, on) for name, on in _ON_FOR_ANTHROPIC.items()}
        ours["CLAUDE_CODE_GATEWAY_HINT_HEADERS"] = "1"  # it then marks its side requests
        ours["CLAUDE_ENV_FILE"] = str(self._shell_preamble(target.scratch))
        settings["env"] = settings.get("env", {}) | ours
        permissions = settings.setdefault("permissions", {})
        archive = f"/{target.archive.as_posix()}/**"
        permissions.setdefault("additionalDirectories", []).append(str(target.archive))
        permissions.setdefault("allow", []).append(f"Read({archive})")
        permissions.setdefault("deny", []).append(f"Edit({archive})")
        file = target.scratch / "settings.json"
        file.write_text(json.dumps(settings), encoding="utf-8")
        self.args = ["--settings", str(file), *self.args]
        self.environment |= ours

    def add_server(self, server: McpServer) -> None:
        program, *args = server.command
        # Without `alwaysLoad`, the first request does not wait for the server.
        config = {"mcpServers": {NAME: {"command": program, "args": args, "alwaysLoad": True}}}
        allowed = ",".join(f"mcp__{NAME}__{tool}" for tool in HARMLESS)
        # Both options add to the user's own. With `=`, they do not take the words that follow.
        self.args = [f"--mcp-config={json.dumps(config)}", f"--allowedTools={allowed}", *self.args]

    def is_own(self, headers: Mapping[str, str]) -> bool:
        return "x-claude-code-session-id" in headers

    def _shell_preamble(self, scratch: Path) -> Path:
        """Gives the agent's commands the base URL that they would have had without Satchel."""
        url, theirs = (self._variables.get(name) for name in (_BASE_URL, "CLAUDE_ENV_FILE"))
        lines = [f"export {_BASE_URL}={shlex.quote(url)}" if url else f"unset {_BASE_URL}"]
        lines += [f". {shlex.quote(theirs)}"] if theirs else []
        file = scratch / "shell.sh"
        file.write_text("\n".join([*lines, ""]), encoding="utf-8")
        return file

    def _flag_settings(self) -> dict[str, Any]:
        given = self.option("--settings") or "{}"
        if given.lstrip().startswith("{"):
            return json_object(given, "--settings")
        if not Path(given).is_file():
            raise SatchelError(f"--settings: there is no file {given}")
        return json_object(read_text(Path(given)), given)

    def _user_folder(self) -> Path:
        return Path(self.environment.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")

    def _settings_files(self) -> dict[Path, dict[str, Any]]:
        """The content of each settings file in force. A later one beats an earlier one."""
        files = {
            "user": [self._user_folder() / "settings.json"],
            "project": [Path.cwd() / ".claude/settings.json"],
            "local": [
                f / ".claude/settings.local.json" for f in (project_root(Path.cwd()), Path.cwd())
            ],
        }
        sources = self.option("--setting-sources")
        return {
            path: json_object(read_text(path), path)
            for source, paths in files.items()
            if sources is None or source in sources
            for path in paths
        }

    def _settings_variables(self) -> dict[str, str]:
        """The `env` of the client's settings, which beats the environment."""
        variables: dict[str, str] = {}
        for path, settings in self._settings_files().items():
            found = _env_of(settings)
            routes = any(name.upper() in _ROUTING for name in found)
            if routes and path != self._user_folder() / "settings.json" and not self._trusts():
                raise UnmanagedError(
                    f"{path} chooses a gateway, and Claude Code does not trust this folder yet"
                )
            variables |= found
        return variables | _env_of(self._flag_settings())

    def _trusts(self) -> bool:
        if {"-p", "--print"} & set(self.args):
            return True  # Claude Code itself asks nothing here
        state = Path(self.environment.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
        projects = json_object(read_text(state), state).get("projects", {})
        places = (Path.cwd(), *Path.cwd().parents)
        return any(projects.get(str(place), {}).get("hasTrustDialogAccepted") for place in places)


def _env_of(settings: dict[str, Any]) -> dict[str, str]:
    variables = settings.get("env")
    return (
        {name: str(value) for name, value in variables.items()}
        if isinstance(variables, dict)
        else {}
    )
