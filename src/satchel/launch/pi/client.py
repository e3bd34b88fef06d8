"""pi. Its extension names each request's provider, so one address serves them all."""

import json
import os
from pathlib import Path

from satchel.launch import entries, programs
from satchel.launch.changes import Change, Json
from satchel.launch.client import SENDS, Client, Run, Setup
from satchel.launch.mcp import NAME, McpServer
from satchel.launch.start import Start
from satchel.service import Address, Instance, Route

_EXTENSION = Path(__file__).with_name("extension.js")
# `enable` copies the extension, and gives it its set-up in a file. `run` gives it in a variable.
_COPY = "extensions/satchel.js"
_SET_UP_FILE = "satchel.json"
_SET_UP_VARIABLE = "PI_SATCHEL"


class Pi(Client):
    command = "pi"
    package = "@earendil-works/pi-coding-agent"
    way_out = "satchel run pi --session {id}, then type /compact"
    housekeeping = (
        *("auth", "config", "install", "list", "mcp", "remove", "uninstall", "update"),
        *("--export", "--list-models"),
    )
    profile_variable = "PI_CODING_AGENT_DIR"
    usual_profile = ".pi/agent"
    settings_files = (_SET_UP_FILE,)
    own_files = (_COPY,)

    def inspect(self, start: Start, instance: Instance) -> Setup:
        address = self.bound(Address("pi", provider="any"), start, instance)
        profile = self.profile(start.environment)
        file = profile / _SET_UP_FILE
        proxy = {
            "address": address.at(instance.port),
            "guard": programs.guard("pi", instance),
            "pid": os.getpid() if instance.task else 0,  # of the run that holds the port
        }
        screen = {
            "hook": programs.hook("pi"),
            "statusLine": programs.status_line("pi"),
            "commands": {name: about for name, (_, about) in programs.COMMANDS.items()},
        }
        shows = "shows the status line and cuts, and adds the /satchel commands"
        reads = f"an extension that does what {_SET_UP_FILE} says"
        return Setup(
            {address.path: Route()},
            start.environment,
            variables=[Change.set(file, ("proxy",), proxy, SENDS)],
            hooks=[
                Change.set(file, ("screen",), screen, shows),
                Change.write(profile / _COPY, _EXTENSION.read_text("utf-8"), reads),
            ],
        )

    def applied(self, setup: Setup, start: Start, run: Run) -> Start:
        parts = {change.key[0]: change.value for change in setup.changes if change.key}
        loading = start.with_args("--extension", str(_EXTENSION))
        return loading.with_variables({_SET_UP_VARIABLE: json.dumps(parts)})

    def with_server(self, start: Start, server: McpServer) -> Start:
        if not self.may_reach_a_model(start):
            return start
        entry = {
            "command": server.command[0],
            "args": server.command[1:],
            "exposure": "direct",
            "timeout": round(max(server.start_seconds, server.call_seconds)),
        }
        parts = json.loads(start.environment[_SET_UP_VARIABLE]) | {"servers": {NAME: entry}}
        return start.with_variables({_SET_UP_VARIABLE: json.dumps(parts)})

    def take_out(self, settings: Json, addresses: entries.Addresses) -> None:
        settings.clear()

    def may_reach_a_model(self, start: Start) -> bool:
        return super().may_reach_a_model(start.without_option("--agent-dir"))
