"""OpenCode, with the set-up of version 1, where each provider gets an address of its own."""

import json
import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from satchel.base.errors import SatchelError
from satchel.formats.clients import PRINT_MODE_HEADER
from satchel.launch import entries, programs
from satchel.launch.changes import Change, Json
from satchel.launch.client import SENDS, Client, Run, Setup, json_object
from satchel.launch.mcp import HARMLESS, NAME, McpServer
from satchel.launch.opencode import plugins, version2
from satchel.launch.opencode.version2 import CONTENT, SHOWS
from satchel.launch.start import Start, UnmanagedError, direct_to_loopback
from satchel.service import FOLDER_HEADER, Address, Instance, Route

_PLUGIN = "plugins/satchel.js"
_SCREEN = "satchel-screen.jsx"
_PLUGIN_BY_VERSION = {1: _PLUGIN, 2: version2.PLUGIN}
# These commands load a project's plugins later, if at all.
_LOAD_LATER = ("acp", "pr", "serve", "web")
_TAKE_VALUES = ("-m", "--model", "-s", "--session", "--prompt", "--agent", "--port", "--log-level")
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
    package = "@opencode/cli"
    way_out = "satchel run opencode --session {id}, then type /compact"
    housekeeping = (
        *("auth", "completion", "db", "export", "import", "mcp", "models", "plugin", "providers"),
        *("attach", "session", "stats", "uninstall", "upgrade"),
        *("api", "debug", "pair", "reload", "service", "update"),
    )
    prompt_option = ("--prompt",)
    profile_variable = "XDG_CONFIG_HOME"
    profile_name = "opencode"
    usual_profile = ".config/opencode"
    settings_files = ("tui.json", "cli.json")  # version 2 copies the first into the second
    own_files = (_PLUGIN, _SCREEN, version2.PLUGIN, version2.SCREEN)

    def inspect(self, start: Start, instance: Instance) -> Setup:
        if start.option("--attach", "--server"):
            raise UnmanagedError("the server that OpenCode attaches to sends the requests")
        profile = self.profile(start.environment)
        if _version(start) == 2:
            address = self.bound(Address("opencode"), start, instance)
            return version2.inspect(start, instance, address, profile)
        if not instance.task:
            start = start.with_variables({"OPENCODE_DISABLE_PROJECT_CONFIG": "1"})
        config = _config(start)
        providers = _providers(start, config)
        addresses = {
            name: self.bound(Address("opencode", provider=name), start, instance)
            for name in providers
        }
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
        text = plugins.for_server(guard=programs.guard("opencode", instance), providers=routed)
        purpose = f"a plugin that sends requests through Satchel, for {', '.join(routed)}"
        return Setup(
            {addresses[name].path: route for name, (_, route) in providers.items()},
            start.environment,
            hooks=[
                Change.write(profile / _PLUGIN, text, purpose),
                Change.write(profile / _SCREEN, plugins.for_screen(), SHOWS),
                Change.append(profile / "tui.json", ("plugin",), f"./{_SCREEN}", "loads that file"),
            ],
        )

    def take_out(self, settings: Json, addresses: entries.Addresses) -> None:
        for key in ("plugin", "plugins"):
            entries.take_out(settings, (key,), lambda name: name == f"./{_SCREEN}")

    def problem(self, start: Start) -> str:
        try:
            plugin = self.profile(start.environment) / _PLUGIN_BY_VERSION[_version(start)]
        except UnmanagedError as reason:
            return f"{reason}, so its requests may not go through Satchel"
        stopped = "Satchel's plugin is for another version of OpenCode, which goes around it"
        return "" if plugin.exists() else stopped

    def applied(self, setup: Setup, start: Start, run: Run) -> Start:
        if setup.hooks:  # only version 2's has any for a run
            return version2.applied(setup, start, run)
        content = json_object(start.environment.get(CONTENT, ""), CONTENT)
        for change in setup.changes:
            change.add_to(content)
        headers = {FOLDER_HEADER: quote(os.fsencode(run.root))}
        if start.first_word(_TAKE_VALUES) == "run":
            headers[PRINT_MODE_HEADER] = "true"
        for change in setup.variables:
            for name, value in headers.items():
                replace(change, key=(*change.key[:-1], "headers", name), value=value).add_to(
                    content
                )
        rules = _as_rules(content["permission"])
        outside = _as_rules(rules.get("external_directory")) | {f"{run.archive}/*": "allow"}
        # OpenCode matches edits against a path relative to the project.
        edits = _as_rules(rules.get("edit")) | {f"*/archive/{run.archive.name}/*": "deny"}
        content["permission"] = rules | {"external_directory": outside, "edit": edits}
        has_library = _has_plugin_library(self.profile(start.environment))
        if has_library:
            file = run.scratch / "satchel.js"
            file.write_text(plugins.for_server(), encoding="utf-8")
            content.setdefault("plugin", []).append(file.as_uri())
        variables = {CONTENT: json.dumps(content), **direct_to_loopback(start.environment)}
        if has_library and not start.environment.get(_SCREEN_SETTINGS):
            file = run.scratch / "tui.json"
            file.write_text(json.dumps({"plugin": [f"./{_SCREEN}"]}), encoding="utf-8")
            file.with_name(_SCREEN).write_text(plugins.for_screen(), encoding="utf-8")
            variables[_SCREEN_SETTINGS] = str(file)
        return start.with_variables(variables)

    def with_server(self, start: Start, server: McpServer) -> Start:
        content = json_object(start.environment.get(CONTENT, ""), CONTENT)
        content.setdefault("mcp", {})[NAME] = {
            "type": "local",
            "command": server.command,
            "enabled": True,
            "timeout": round(1000 * max(server.start_seconds, server.call_seconds)),
        }
        given = _as_rules(content.get("permission"))
        if _version(start) == 2:
            theirs = version2.verdicts(_ask(start, "debug", "config", "--standalone"))
            content["permission"] = given | _asking(theirs)
        else:
            theirs = _as_rules(_config(start).get("permission"))
            content["permission"] = theirs | given | _asking(theirs)
        return start.with_variables({CONTENT: json.dumps(content)})


def _version(start: Start) -> int:
    """Its major version. Raises UnmanagedError for one whose plugins Satchel does not know."""
    said = start.ask("--version", seconds=None).stdout.decode(errors="replace")
    found = re.search(r"(\d+)\.\d+\S*", said)
    if not found:
        raise UnmanagedError("OpenCode does not say which version it is")
    if int(found[1]) not in _PLUGIN_BY_VERSION:
        raise UnmanagedError(f"Satchel cannot set up OpenCode {found[0]}, only versions 1 and 2")
    return int(found[1])


def _providers(start: Start, config: Json) -> dict[str, tuple[str, Route]]:
    """For each provider that can be served: its URL now, and its route with no `baseURL`."""
    urls: dict[str, set[str]] = defaultdict(set)
    routes = {}
    for match in re.finditer(r"^\{\r?$.*?^\}\r?$", _ask(start, "models", "--verbose"), re.M | re.S):
        model = _understood(match[0], "OpenCode's list of models")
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
    return _understood(_ask(start, "debug", "config"), "OpenCode's configuration")


def _understood(answer: str, subject: str) -> Json:
    try:
        return json_object(answer, subject)
    except SatchelError as error:
        raise UnmanagedError(str(error)) from None


def _ask(start: Start, *args: str) -> str:
    """OpenCode's answer. Asking loads plugins, so it loads only those that this start would."""
    command = next(iter(start.args), "")
    loads_later = command in _LOAD_LATER and "--standalone" not in args  # version 2 has no --pure
    is_pure = start.has_flag("--pure") or loads_later
    start = start.with_variables({"SATCHEL_TASK": "ask"})  # Satchel's plugin then stays out
    flags = ["--pure"] if is_pure else []
    done = start.ask(*args, *flags, folder=_working_folder(start), seconds=None)
    if done.returncode:
        cause = " ".join(done.stderr.decode(errors="replace").split())[:300]
        raise UnmanagedError(f"`opencode {' '.join(args)}` failed: {cause}")
    return done.stdout.decode(errors="replace")


def _working_folder(start: Start) -> str:
    """The one that `run --dir` names, or the screen's own argument; else the present one."""
    first = start.first_word(_TAKE_VALUES)
    folder = (start.option("--dir") or ".") if first in ("run", *_LOAD_LATER) else first
    return folder if os.path.isdir(folder) else "."  # noqa: PTH112  (it never raises)


def _has_plugin_library(profile: Path) -> bool:
    return (profile / "node_modules/@opencode-ai/plugin").is_dir()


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
