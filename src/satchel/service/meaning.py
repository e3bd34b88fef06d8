"""The variables that a client would have had without Satchel."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from satchel.service.address import Address, is_address
from satchel.service.clouds import FOUNDRY_RESOURCE
from satchel.service.instance import Instance
from satchel.text.encoding import decode

_BASE_URL = re.compile(r"ANTHROPIC_(\w+_)?BASE_URL")
_CHOOSES_PROVIDER = re.compile(rf"{_BASE_URL.pattern}|{FOUNDRY_RESOURCE}|CLAUDE_CODE_USE_\w+")
_ADOPT_ORPHANS = ("systemd", "launchd", "init")


def variables_for_commands(
    instance: Instance, environment: Mapping[str, str], pid: int
) -> dict[str, str]:
    """What the agent's commands should have for each of Claude Code's variables that is an address.

    `environment` is what they would inherit, and `pid` is the client or a process below it. An
    empty value means unset. A variable is left out, and so stays an address, where nothing can say.
    """
    meant: dict[str, str] = {}
    for name, value in environment.items():
        found = instance.find(value) if _BASE_URL.fullmatch(name) else None
        if not found:
            continue
        address, route = found
        if address.resource:
            meant |= {name: "", FOUNDRY_RESOURCE: address.resource}
        elif address.url or not route.variable:
            meant[name] = address.url or route.url
        elif (before := environment_before(pid, name)) is not None:
            names = (name, FOUNDRY_RESOURCE) if address.cloud == "foundry" else (name,)
            meant |= {each: before.get(each, "") for each in names}
    return meant


def environment_before(pid: int | None, variable: str) -> dict[str, str] | None:
    """The variables that a process was started with. None if the system does not say.

    Where `variable` is an address that it inherited, they are those of the client above it.
    """
    import psutil  # it is slow to load, and most hooks do not come here

    if pid is None:
        return None
    with suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        while is_address((variables := process.environ()).get(variable, "")):
            parent = process.parent()
            if parent is None or parent.pid == 1 or parent.name() in _ADOPT_ORPHANS:
                return None
            process = parent
        return dict(variables) or None  # a process that hides its variables shows none
    return None


def settings_variables(file: Path) -> dict[str, str]:
    """The `env` of one of Claude Code's settings files. Empty if that cannot be read."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        found = json.loads(decode(file.read_bytes()))["env"]
        return {name: str(value) for name, value in found.items()}
    return {}


def provider_mark(file: Path) -> str:
    """A digest that changes when a settings file chooses another provider, but not at `enable`."""
    chosen = {}
    for name, value in settings_variables(file).items():
        if address := Address.read(value):
            chosen |= {name: address.url, FOUNDRY_RESOURCE: address.resource}
        elif value and _CHOOSES_PROVIDER.fullmatch(name):
            chosen[name] = value
    said = sorted(pair for pair in chosen.items() if pair[1])
    return hashlib.sha256(json.dumps(said).encode()).hexdigest()
