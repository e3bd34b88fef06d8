"""OpenCode. It can switch providers at any time, so each gets an address of its own."""

import json
import os
import re
from collections import defaultdict
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

from satchel.base.errors import SatchelError
from satchel.launch import entries, programs
from satchel.launch.changes import Change, Json
from satchel.launch.client import SENDS, Client, Run, Setup, json_object
from satchel.launch.mcp import HARMLESS, NAME, McpServer
from satchel.launch.start import Start, UnmanagedError, direct_to_loopback
from satchel.service import FOLDER_HEADER, Address, Instance, Route

_PLUGIN = "plugins/satchel.js"
_SCREEN = "satchel-screen.jsx"
# These commands load a project's plugins later, if at all.
_LOAD_LATER = ("acp", "pr", "serve", "web")
_TAKE_VALUES = ("-m", "--model", "-s", "--session", "--prompt", "--agent", "--port", "--log-level")
_CONTENT = "OPENCODE_CONFIG_CONTENT"
_SCREEN_SETTINGS = "OPENCODE_TUI_CONFIG"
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
        *("attach", "session", "stats", "uninstall", "upgrade"),
    )
    prompt_option = ("--prompt",)
    profile_variable = "XDG_CONFIG_HOME"
    profile_name = "opencode"
    usual_profile = ".config/opencode"
    settings_files = ("tui.json",)
    own_files = (_PLUGIN, _SCREEN)

    def inspect(self, start: Start, instance: Instance) -> Setup:
        if start.option("--attach"):
            raise UnmanagedError("the server that OpenCode attaches to sends the requests")
        if not instance.task:
            start = start.with_variables({"OPENCODE_DISABLE_PROJECT_CONFIG": "1"})
        config = _config(start)
        providers = _providers(start, config)
        addresses = {
            name: self.bound(Address("opencode", provider=name), start, instance)
            for name in providers
        }
        profile = self.profile(start.environment)
        if instance.task:
            file = profile / "opencode.json"
            urls = {name: address.at(instance.port) for name, address in addresses.items()}
            return Setup(
                {addresses[name].path: Route(url) for name, (url, _) in providers.items()},
                start.environment,
                variables=[
                    Change.set(file, ("provider", name, "options", "baseURL"), url, SENDS)
                    for name, url in urls.items()
                ],
                permissions=[Change.set(file, ("permission",), config.get("permission"), "")],
            )

        if not _has_plugin_library(profile):
            raise UnmanagedError(
                "OpenCode has not yet fetched its plugin library, as it does when it first runs "
                "with a network, and with a plugin it would wait for that at every start "
                "(until then, use `satchel run opencode`)"
            )
        # A plugin, since only that can check the port and grant one project's archive.
        routed = {
            name: {"address": addresses[name].at(instance.port), "needsBaseURL": not route.url}
            for name, (_, route) in providers.items()
        }
        text = _plugin(guard=programs.guard("opencode", instance), providers=routed)
        purpose = f"a plugin that sends requests to {', '.join(routed)} through Satchel"
        shows = "shows the status line and cuts, and adds the /satchel commands"
        return Setup(
            {addresses[name].path: route for name, (_, route) in providers.items()},
            start.environment,
            hooks=[
                Change.write(profile / _PLUGIN, text, purpose),
                Change.write(profile / _SCREEN, _screen_plugin(), shows),
                Change.append(profile / "tui.json", ("plugin",), f"./{_SCREEN}", "loads it"),
            ],
        )

    def take_out(self, settings: Json, addresses: entries.Addresses) -> None:
        entries.take_out(settings, ("plugin",), lambda name: name == f"./{_SCREEN}")

    def applied(self, setup: Setup, start: Start, run: Run) -> Start:
        content = json_object(start.environment.get(_CONTENT, ""), _CONTENT)
        for change in setup.changes:
            change.add_to(content)
        for change in setup.variables:
            header = (*change.key[:-1], "headers", FOLDER_HEADER)
            replace(change, key=header, value=quote(os.fsencode(run.root))).add_to(content)
        rules = _as_rules(content["permission"])
        outside = _as_rules(rules.get("external_directory")) | {f"{run.archive}/*": "allow"}
        # OpenCode matches edits against a path relative to the project.
        edits = _as_rules(rules.get("edit")) | {f"*/archive/{run.archive.name}/*": "deny"}
        content["permission"] = rules | {"external_directory": outside, "edit": edits}
        has_library = _has_plugin_library(self.profile(start.environment))
        if has_library:
            file = run.scratch / "satchel.js"
            file.write_text(_plugin(), encoding="utf-8")
            content.setdefault("plugin", []).append(file.as_uri())
        variables = {_CONTENT: json.dumps(content), **direct_to_loopback(start.environment)}
        if has_library and not start.environment.get(_SCREEN_SETTINGS):
            file = run.scratch / "tui.json"
            file.write_text(json.dumps({"plugin": [f"./{_SCREEN}"]}), encoding="utf-8")
            file.with_name(_SCREEN).write_text(_screen_plugin(), encoding="utf-8")
            variables[_SCREEN_SETTINGS] = str(file)
        return start.with_variables(variables)

    def with_server(self, start: Start, server: McpServer) -> Start:
        content = json_object(start.environment.get(_CONTENT, ""), _CONTENT)
        content.setdefault("mcp", {})[NAME] = {
            "type": "local",
            "command": server.command,
            "enabled": True,
            "timeout": round(1000 * max(server.start_seconds, server.call_seconds)),
        }
        theirs = _as_rules(_config(start).get("permission"))
        content["permission"] = theirs | _as_rules(content.get("permission")) | _asking(theirs)
        return start.with_variables({_CONTENT: json.dumps(content)})


def _providers(start: Start, config: Json) -> dict[str, tuple[str, Route]]:
    """For each provider that can be served: its URL now, and its route with no `baseURL`."""
    urls: dict[str, set[str]] = defaultdict(set)
    routes = {}
    for match in re.finditer(r"^\{\r?$.*?^\}\r?$", _ask(start, "models", "--verbose"), re.M | re.S):
        model = json_object(match[0], "OpenCode's list of models")
        name = model["providerID"]
        route = routes[name] = _route(model["api"])
        options = config.get("provider", {}).get(name, {}).get("options", {})
        url = options.get("baseURL") or start.environment.get(route.variable) or route.url
        urls[name].add(str(url) if model["api"].get("npm") in _LIBRARIES else "")
    # One base URL stands for all of a provider's models, so they must share it.
    served = {
        name: (url, routes[name])
        for name, (url, *others) in urls.items()
        if url.startswith("http") and "{" not in url and not others
    }
    chosen = (start.option("-m", "--model") or config.get("model") or "").partition("/")[0]
    if not served or chosen in urls.keys() - served.keys():
        raise UnmanagedError(f"OpenCode is set to use {chosen or 'no provider that Satchel knows'}")
    return served


def _config(start: Start) -> Json:
    return json_object(_ask(start, "debug", "config"), "OpenCode's configuration")


def _ask(start: Start, *args: str) -> str:
    """OpenCode's answer. Asking loads plugins, so it loads only those that this start would."""
    command = next(iter(start.args), "")
    is_pure = start.has_flag("--pure") or command in _LOAD_LATER
    start = start.with_variables({"SATCHEL_TASK": "ask"})  # Satchel's plugin then stays out
    flags = ["--pure"] if is_pure else []
    done = start.ask(*args, *flags, folder=_working_folder(start), seconds=None)
    if done.returncode:
        cause = " ".join(done.stderr.decode(errors="replace").split())[:300]
        raise SatchelError(f"`opencode {' '.join(args)}` failed: {cause}")
    return done.stdout.decode(errors="replace")


def _working_folder(start: Start) -> str:
    """The one that `run --dir` names, or the screen's own argument; else the present one."""
    words = start.without_option(*_TAKE_VALUES).args
    first = next((word for word in words if not word.startswith("-")), ".")
    folder = (start.option("--dir") or ".") if first in ("run", *_LOAD_LATER) else first
    return folder if os.path.isdir(folder) else "."  # noqa: PTH112  (it never raises)


def _has_plugin_library(profile: Path) -> bool:
    return (profile / "node_modules/@opencode-ai/plugin").is_dir()


def _plugin(**routing: object) -> str:
    return _filled("plugin.js", hook=programs.hook("opencode", "guard"), **routing)


def _screen_plugin() -> str:
    return _filled(
        "screen.jsx",
        hook=programs.hook("opencode"),
        statusLine=programs.status_line("opencode"),
        commands=programs.COMMANDS,
    )


def _filled(template: str, **values: object) -> str:
    text = (files(__package__) / template).read_text("utf-8")
    return text.replace("SET_UP", json.dumps(values, indent=2))


def _route(api: dict[str, str]) -> Route:
    """Where a model's requests go if the user's settings give no `baseURL`."""
    variable, usual = _LIBRARIES.get(api.get("npm", ""), ("", ""))
    url = api.get("url", "")
    return Route("" if "{" in url else url) if url else Route(usual, variable)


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
