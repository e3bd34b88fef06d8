"""The variables that a client would have had without Satchel."""

import hashlib
import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from io import StringIO
from itertools import chain
from pathlib import Path
from string import Template

from satchel.base import network
from satchel.base.address_form import is_address
from satchel.service.address import Address
from satchel.service.clouds import FOUNDRY_RESOURCE
from satchel.service.instance import Instance
from satchel.text.encoding import decode

# For Codex's `.env`. It fills in the lists that the user has then.
LOOPBACK_LINE = 'NO_PROXY="${NO_PROXY},${no_proxy},127.0.0.1" # for Satchel\n'
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
_BASE_URL = re.compile(r"ANTHROPIC_(\w+_)?BASE_URL")
_CHOOSES_PROVIDER = re.compile(rf"{_BASE_URL.pattern}|{FOUNDRY_RESOURCE}|CLAUDE_CODE_USE_\w+")
_CLAUDE_CODE = re.compile(r"/claude(\.exe|/versions/[^/]+)?$")  # the path of its program


def variables_for_commands(
    instance: Instance, environment: Mapping[str, str], pid: int
) -> dict[str, str]:
    """What the agent's commands should have for the variables that Satchel gave Claude Code.

    `environment` is what they would inherit, and `pid` is the client or a process below it. An
    empty value means unset. A variable is left out, and so stays an address, where nothing can say.
    """
    meant: dict[str, str] = {}
    for name in filter(_BASE_URL.fullmatch, environment):
        if found := instance.find(environment[name]):
            environments = chain([environment], environments_from(instance, pid, name))
            meant |= host_variables(instance, name, environments) or {}
            if at_start := next(environments_from(instance, pid), None):
                added = found.route.added_variables.items() & environment.items()
                meant |= {name: at_start.get(name, "") for name, _ in added}
    return meant


def host_variables(
    instance: Instance, name: str, environments: Iterator[Mapping[str, str]]
) -> dict[str, str] | None:
    """The base URL `name` as it would be without Satchel, and Foundry's resource beside its URL.

    `environments` are a process's and then its parents'. An address that names nothing leaves the
    answer to the next of them. None if none gives it.
    """
    for variables in environments:
        url = variables.get(name, "")
        resource = variables.get(FOUNDRY_RESOURCE, "")
        found = instance.find(url) if url.startswith("http") else None
        address = found.address if found else Address.read(url)
        if address:
            recorded_url = found.route.url if found and not found.route.variable else ""
            resource = address.resource
            url = address.url or ("" if resource else recorded_url)
            if not (url or resource):
                continue
        elif not url and variables.get("CLAUDE_CODE_SESSION_KIND") == "bg":
            continue  # a background job starts with no base URL, and is given its daemon's later
        return {name: url, FOUNDRY_RESOURCE: resource} if "FOUNDRY" in name else {name: url}
    return None


def environments_from(
    instance: Instance, pid: int | None, name: str = ""
) -> Iterator[dict[str, str]]:
    """The variables that a process started with, and then those of each Claude Code above it.

    They end where the system does not say, or at another program with no address in `name`: what
    a shell started with does not show what it has exported since.
    """
    import psutil  # it is slow to load, and most hooks do not come here

    if pid is None:
        return
    with suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        while process and (variables := process.environ()):  # macOS shows hidden ones as none
            if process.pid == pid or _CLAUDE_CODE.search(process.exe()):
                yield variables
            elif not is_address(variables.get(name, ""), instance.home):
                return
            process = process.parent()


def with_settings(
    environment: Mapping[str, str], file: Path, added: Mapping[str, str]
) -> dict[str, str]:
    """A client's variables once it has read that file, but for those that Satchel has `added`."""
    variables = dict(environment)
    if file.name != ".env":
        return variables | dict(settings_variables(file).items() - added.items())
    from dotenv import dotenv_values

    with suppress(OSError):
        text = decode(file.read_bytes()).replace(LOOPBACK_LINE.strip(), "")
        for name, value in dotenv_values(stream=StringIO(text), interpolate=False).items():
            if value is not None and not name.startswith("CODEX_"):  # Codex leaves those out
                variables[name] = Template(value).safe_substitute(defaultdict(str, variables))
    return variables


def managed_network() -> dict[str, str]:
    """The network variables that an organisation gives Claude Code. They beat all others."""
    files = (settings_variables(Path(folder, "managed-settings.json")) for folder in _MANAGED)
    return {name: found[name] for found in files for name in found.keys() & network.VARIABLES}


def settings_variables(file: Path) -> dict[str, str]:
    """The `env` of one of Claude Code's settings files. Empty if that cannot be read."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        found = json.loads(decode(file.read_bytes()))["env"]
        return {name: str(value) for name, value in found.items()}
    return {}


def provider_mark(file: Path) -> str:
    """A digest that changes when a settings file chooses another provider, but not at `enable`."""
    chosen: dict[str, str] = {}
    for name, value in settings_variables(file).items():
        if address := Address.read(value):
            chosen |= {name: address.url, FOUNDRY_RESOURCE: address.resource}
        elif value and _CHOOSES_PROVIDER.fullmatch(name):
            chosen[name] = value
    said = sorted(pair for pair in chosen.items() if pair[1])
    return hashlib.sha256(json.dumps(said).encode()).hexdigest()


def lines_that_restore(variables: dict[str, str]) -> list[str]:
    """A shell's lines that set these variables, and unset the empty ones."""
    return [
        f"export {name}={shlex.quote(value)}" if value else f"unset {name}"
        for name, value in variables.items()
    ]
