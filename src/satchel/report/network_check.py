"""Finds where this shell's network variables conflict with each other, or with a client."""

import os
import shutil
import ssl
from collections.abc import Iterator
from pathlib import Path

from satchel.base import paths
from satchel.base.errors import SatchelError
from satchel.base.network import PROXIES, ROOT_FILES, Network
from satchel.doors.relay import Upstream
from satchel.launch.known import CLIENTS
from satchel.service import TO_ANTHROPIC, Instance, Route, with_settings


def conflicts() -> Iterator[str]:
    """No proxy's URL is quoted, since it may hold a password."""
    shell = os.environ
    for name in PROXIES:
        if {name, name.upper()} <= shell.keys() and shell[name] != shell[name.upper()]:
            yield f"{name} and {name.upper()} differ; Codex takes the second, and others the first"
    for name in filter(shell.get, ROOT_FILES):
        try:
            ssl.create_default_context(cafile=shell[name])
        except OSError:
            yield f"{name} is ignored: no certificate can be read from {shell[name]}"
    try:
        instance = Instance.read(paths.service_folder())
        for name in filter(shutil.which, CLIENTS):
            routes = instance.routes_of(name).values() if instance else ()
            profile = CLIENTS[name].profile(shell)
            here = [route for route in routes if Path(route.settings_file).parent == profile]
            yield from _of_client(name, here[-1] if here else Route())
    except (SatchelError, OSError) as error:
        yield str(error)


def _of_client(name: str, route: Route) -> Iterator[str]:
    file = Path(route.settings_file)
    meant = with_settings(os.environ, file, route.added_variables)
    try:
        Upstream(route.url or TO_ANTHROPIC.url, meant, client=route.habits or name).proxy  # noqa: B018
    except SatchelError as error:
        yield f"for {name}, {error}"
    if name != "claude" or not route.settings_file:
        return  # the others are told of loopback as they start
    in_force = Network(name, with_settings(os.environ, file, {}))
    cure = f"run `satchel enable {name}`"
    if in_force.proxies_loopback():
        yield f"{name} would hand Satchel's address to your proxy; {cure}"
    elif not in_force.exemptions.startswith(Network(name, meant).exemptions):
        yield f"the list in {file} hides this shell's NO_PROXY from MCP servers; {cure}"
