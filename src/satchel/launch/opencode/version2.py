"""OpenCode 2. Its plugin sees where each request is going, so one address serves all providers."""

import json
import os
from pathlib import Path

from satchel.base import paths
from satchel.launch import programs
from satchel.launch.changes import Change, Json
from satchel.launch.client import Run, Setup, json_object
from satchel.launch.opencode import plugins
from satchel.launch.start import Start, UnmanagedError
from satchel.service import Address, Instance, Route
from satchel.store import FOLDER_NAME

CONTENT = "OPENCODE_CONFIG_CONTENT"
PLUGIN = "plugins/satchel/index.js"
SCREEN = "plugins/satchel/tui.jsx"
SHOWS = "shows the status line and cuts, and adds the /satchel commands"
_OWN_SERVER = "--standalone"  # the shared one would not see a run's variables, and outlives it
_ARE_SERVERS = ("acp", "serve")  # these commands refuse that flag


def inspect(start: Start, instance: Instance, address: Address, profile: Path) -> Setup:
    """One plugin, in two files. For a run, `applied` puts them elsewhere."""
    if instance.task and _would_share_a_server(start):
        # As it starts, the shared server takes up every conversation that is under way, even in
        # another server. So OpenCode starts it now, as it would have without Satchel.
        start.ask("api", "server.info", seconds=None)
    guard = programs.guard("opencode", instance)
    owner = {"runner": os.getpid()} if instance.task else {"guard": guard}
    archives = str(paths.home() / FOLDER_NAME)
    text = plugins.for_server(address=address.at(instance.port), archives=archives, **owner)
    hooks = [
        Change.write(profile / PLUGIN, text, "a plugin that sends requests through Satchel"),
        Change.write(profile / SCREEN, plugins.for_screen(), SHOWS),
    ]
    return Setup({address.path: Route(habits="opencode2")}, start.environment, hooks=hooks)


def applied(setup: Setup, start: Start, run: Run) -> Start:
    for change in setup.hooks:
        paths.replace_file(run.scratch / change.file.name, change.value.encode())
    content = json_object(start.environment.get(CONTENT, ""), CONTENT)
    # The first entry turns off the plugin that `enable` may have added.
    content.setdefault("plugins", []).extend(["-satchel", run.scratch.as_uri()])
    flags = [_OWN_SERVER] if _would_share_a_server(start) else []
    return start.with_args(*flags).with_variables({CONTENT: json.dumps(content)})


def verdicts(answer: str) -> Json:
    """The user's rules for whole tools, by the tool's pattern, from what `debug config` printed."""
    try:
        documents = [source.get("info", {}) for source in json.loads(answer)]
        rules = [rule for document in documents for rule in document.get("permissions", ())]
        return {rule["action"]: rule["effect"] for rule in rules if rule["resource"] == "*"}
    except (ValueError, TypeError, KeyError, AttributeError):
        raise UnmanagedError("OpenCode lists its configuration in an unknown form") from None


def _would_share_a_server(start: Start) -> bool:
    command = start.first_word(("--log-level", "--prompt"))
    return command not in _ARE_SERVERS and not start.has_flag(_OWN_SERVER)
