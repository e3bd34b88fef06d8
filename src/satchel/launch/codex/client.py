"""Works out Codex's set-up. Its sandbox lets commands read the whole disk, the archive included."""

import json
import subprocess
import tomllib
from dataclasses import asdict, replace
from pathlib import Path

from satchel.base.network import Network
from satchel.doors.relay import Upstream
from satchel.formats.clients import UserChoices
from satchel.launch import entries, programs
from satchel.launch.changes import Change, Json
from satchel.launch.client import SENDS, Client, Run, Setup
from satchel.launch.codex.workspace import require_usual_route
from satchel.launch.mcp import NAME, McpServer
from satchel.launch.start import Start, UnmanagedError, direct_to_loopback
from satchel.service import LOOPBACK_LINE, Address, Instance, Route, with_settings

_CONFIG_FLAGS = ("-c", "--config")
# Codex takes a provider for OpenAI's own backend only if its address ends so.
_BACKEND_PATH = "/backend-api/codex"
_OPENAI = "https://api.openai.com/v1"
_OPENAI_URL = "openai_base_url"
_SHARE_OF_WINDOW = 0.9  # at which Codex compacts, at the latest
_SYSTEM_CONFIG = Path("/etc/codex/config.toml")
_GUARD = "satchel_service"
_PROFILES = ["CLAUDE_CONFIG_DIR", "CODEX_HOME"]  # the guard indexes the transcripts that are there
_INTERNAL_ERROR = -32_603  # in JSON-RPC
# Runs the guard. If it cannot run, the shell answers Codex's first message with the error in $0.
_OR_ELSE_ANSWER = (
    '"$@"; case $? in 0|2) exit;; esac; '
    'read -r first; id=${first#*\\"id\\":}; '
    """printf '{"jsonrpc":"2.0","id":%s,"error":%s}\\n' "${id%%,*}" "$0"; read -r last"""
)
_HOOK_PURPOSES = {
    "UserPromptSubmit": "answers satchel:saved, satchel:cut, satchel:pin and the other commands",
    "PostToolUse": "announces a cut",
    "Stop": "shows the status line after a turn. Codex will ask you to trust these three hooks",
}


class Codex(Client):
    command = "codex"
    package = "@openai/codex"
    way_out = "satchel run codex -c model_auto_compact_token_limit=1 exec resume {id} 'Say OK.'"
    housekeeping = (
        *("archive", "completion", "delete", "doctor", "features", "login", "logout", "mcp"),
        *("plugin", "sandbox", "unarchive", "update"),
    )
    profile_variable = "CODEX_HOME"
    usual_profile = ".codex"
    settings_files = ("config.toml", "hooks.json", ".env")

    def inspect(self, start: Start, instance: Instance) -> Setup:
        """A project's settings cannot choose Codex's provider, and are never read here."""
        if start.has_flag("--oss"):
            raise UnmanagedError("--oss chooses a provider whose address Satchel cannot change")
        file = self.profile(start.environment) / "config.toml"
        config = self._config(start, file)
        key = _key_of_url(config)
        dotted_key = ".".join(key)
        configured = str(config.get(dotted_key) or "")
        url = configured or _url_of_login(start)
        is_backend = Upstream(url, start.environment).name.endswith(_BACKEND_PATH)

        named = str(_dotted(self.own_settings(file)).get(dotted_key) or "")
        address = Address("codex", named, suffix=_BACKEND_PATH if is_backend else "")
        address = self.bound(replace(address, provider=dotted_key), start, instance)
        route = Route(url, user_choices=asdict(UserChoices(_compacts_at(config), False)))
        dotenv = file.with_name(".env")
        in_force = with_settings(start.environment, dotenv, {})
        given = with_settings({**start.environment} | direct_to_loopback(in_force), dotenv, {})
        if instance.task and Network("codex", given).proxies_loopback():
            raise UnmanagedError(f"NO_PROXY in {dotenv} does not list 127.0.0.1")
        switch = dotted_key.removesuffix("base_url") + "supports_websockets"
        habits = "codex-websocket" if dotted_key == _OPENAI_URL or config.get(switch) else ""
        route = replace(route, settings_file=str(dotenv), habits=habits)
        if is_backend and not configured:  # with a ChatGPT login, one run may still use a key
            route = replace(route, url=_OPENAI, url_by_header={"chatgpt-account-id": url})

        hook = {"hooks": [programs.hook_entry(programs.hook("codex"))]}
        hooks = [
            Change.append(file.with_name("hooks.json"), ("hooks", event), hook, purpose)
            for event, purpose in _HOOK_PURPOSES.items()
        ]
        direct = Change.line(dotenv, LOOPBACK_LINE, "keeps any outgoing proxy out of the way")
        return Setup(
            {address.path: route},
            in_force,
            variables=[Change.set(file, key, address.at(instance.port), SENDS)],
            hooks=[_guard(file, instance, {dotted_key: named}), *hooks, direct],
            unguarded_login="a ChatGPT login" if is_backend else "",
        )

    def cleaned(self, file: Path, text: str) -> str:
        is_dotenv = file.name == ".env"
        return text.replace(LOOPBACK_LINE, "") if is_dotenv else super().cleaned(file, text)

    def take_out(self, settings: Json, addresses: entries.Addresses) -> None:
        entries.give_back_url(settings, _OPENAI_URL, addresses)
        providers = entries.table_at(settings, "model_providers")
        for name in providers:
            entries.give_back_url(entries.table_at(providers, name), "base_url", addresses)
        # Without its command the entry would stop Codex, so it goes whole.
        entries.take_out(settings, ("mcp_servers",), lambda name: name == _GUARD)
        entries.take_out_hooks(settings)

    def applied(self, setup: Setup, start: Start, run: Run) -> Start:
        """The run holds its own port, so it needs no guard. Codex takes hooks only from files."""
        start = _overriding(start, {".".join(one.key): one.value for one in setup.variables})
        return start.with_variables(direct_to_loopback(setup.in_force))

    def with_server(self, start: Start, server: McpServer) -> Start:
        fields = {
            "command": server.command[0],
            "args": server.command[1:],
            "env_vars": server.variables,
            "required": True,  # or the first request does not wait for it
            "startup_timeout_sec": server.start_seconds,
            "tool_timeout_sec": server.call_seconds,
        }
        return _overriding(start, _dotted(fields, f"mcp_servers.{NAME}."))

    def _config(self, start: Start, user_file: Path) -> Json:
        """The settings in force, by dotted key."""
        files = [_SYSTEM_CONFIG, user_file]
        if name := start.option("-p", "--profile"):
            files.append(user_file.parent / f"{name}.config.toml")
        config: Json = {}
        for file in files:
            config |= _dotted(self.own_settings(file))
        for override in start.values_of(*_CONFIG_FLAGS):
            key, _, text = override.partition("=")
            try:
                value = tomllib.loads(f"value = {text}")["value"]
            except tomllib.TOMLDecodeError:
                value = text.strip()
            config |= _dotted({key.strip(): value})
        return config


def _key_of_url(config: Json) -> tuple[str, ...]:
    provider = str(config.get("model_provider", "openai"))
    if provider == "openai":
        return (_OPENAI_URL,)
    key = ("model_providers", provider, "base_url")
    if ".".join(key) not in config:
        raise UnmanagedError(f"Codex is set to use {provider}, which has no base_url")
    return key


def _url_of_login(start: Start) -> str:
    """A ChatGPT login and an API key have different addresses. Codex says which it has."""
    if start.environment.get("CODEX_API_KEY") and start.has_flag("exec", "e"):
        return _OPENAI
    try:
        status = start.ask("login", "status")
    except (OSError, subprocess.TimeoutExpired):
        raise UnmanagedError("Codex does not say how it is logged in") from None
    if b"ChatGPT" in status.stdout + status.stderr:
        require_usual_route(start)
        return f"https://chatgpt.com{_BACKEND_PATH}"
    if status.returncode:
        raise UnmanagedError("Codex is not logged in yet")
    return _OPENAI


def _compacts_at(config: Json) -> int | None:
    """The prompt size, in tokens, at which the user's settings have it compact; None for none."""
    limits = []
    if isinstance(window := config.get("model_context_window"), int):
        limits.append(int(window * _SHARE_OF_WINDOW))
    if isinstance(limit := config.get("model_auto_compact_token_limit"), int):
        limits.append(limit)
    return min(limits, default=None)


def _guard(file: Path, instance: Instance, formers: dict[str, str]) -> Change:
    cure = programs.how_to_mend(file, formers | {f"[mcp_servers.{_GUARD}]": ""})
    error = {"code": _INTERNAL_ERROR, "message": cure}
    args = ["-c", _OR_ELSE_ANSWER, json.dumps(error), *programs.guard("codex", instance)]
    server = {"command": "/bin/sh", "args": args, "env_vars": _PROFILES, "required": True}
    purpose = "has no tools; starts the service, guards its port and keeps the history's index"
    return Change.set(file, ("mcp_servers", _GUARD), server, purpose)


def _overriding(start: Start, settings: Json) -> Start:
    """Codex reads only the last group of overrides, so all of them go into one, ours last."""
    ours = [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()]
    overrides = [*start.values_of(*_CONFIG_FLAGS), *ours]
    words = [word for override in overrides for word in ("-c", override)]
    return start.without_option(*_CONFIG_FLAGS).with_args(*words)


def _dotted(table: Json, prefix: str = "") -> Json:
    flat: Json = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= _dotted(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat
