"""The variables that point Claude Code at Satchel, and how they are taken out again."""

import re
from collections.abc import Mapping

from satchel.base.network import Network
from satchel.launch import entries
from satchel.launch.changes import Json
from satchel.launch.start import with_loopback
from satchel.service import FOUNDRY_RESOURCE, Address

BASE_URL = "ANTHROPIC_BASE_URL"
SECRET_NAME = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD|CUSTOM_HEADERS)\Z|BEARER", re.IGNORECASE)
HINTS = "CLAUDE_CODE_GATEWAY_HINT_HEADERS"
# Claude Code has these on for Anthropic's address, but may have them off behind a proxy. Only a run
# sets them, since a settings file may meet any provider.
FOR_ANTHROPIC = ("ENABLE_TOOL_SEARCH", "CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING")
SWITCHES = (*FOR_ANTHROPIC, HINTS)
ON = "Yes"  # Claude Code reads it as "true", and the spelling shows that Satchel set it
_LISTS = ("no_proxy", "NO_PROXY")
_LOOPBACK = "127.0.0.1,localhost,satchel.invalid"  # the last shows that Satchel set it
PURPOSES = {
    **dict.fromkeys(_LISTS, "keeps your outgoing proxy out of the way"),
    FOUNDRY_RESOURCE: "cannot be set beside a base URL",
    HINTS: "has Claude Code mark its side requests",
}


def is_on(variables: Mapping[str, str], name: str) -> bool:
    return variables.get(name, "").strip().lower() in ("1", "true", "yes", "on")


def without_inherited(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables without those of Satchel's that a client has handed down to its commands."""
    own = {}
    for name, value in environment.items():
        address = Address.read(value)
        if not _is_switch(name, value):
            own[name] = address.url if address and address.url else value
    return own


def lasting_exemptions(in_force: Mapping[str, str]) -> dict[str, str]:
    """What keeps a proxy out of the way, even one that is set later.

    It hides the shell's list, so no_proxy, which Claude Code prefers, is left alone if it can be.
    """
    ours = {"NO_PROXY": in_force.get("NO_PROXY") or _LOOPBACK}
    for name in filter(in_force.get, _LISTS):
        if not Network("claude", {name: in_force[name]}).exempts("127.0.0.1", 0):
            ours[name] = with_loopback(in_force[name])
    return ours


def _is_switch(name: str, value: object) -> bool:
    return name in SWITCHES and value == ON


def take_out(settings: Json, addresses: entries.Addresses) -> None:
    variables = entries.table_at(settings, "env")
    ours = {name for name, value in variables.items() if _is_switch(name, value)}
    for name in [name for name, value in variables.items() if str(value) in addresses]:
        address = addresses[variables[name]]
        if "/satchel/" not in variables[name]:
            ours.add(HINTS)  # 0.2 had no spelling of its own
        if address and address.resource:
            variables[FOUNDRY_RESOURCE] = address.resource
        if address and not address.url:
            ours.add(name)
        else:
            entries.give_back_url(variables, name, addresses)
        ours |= {one for one in _LISTS if variables.get(one) in ("127.0.0.1", _LOOPBACK)}
        if variables.get(FOUNDRY_RESOURCE) == "":
            ours.add(FOUNDRY_RESOURCE)
    entries.take_out(settings, ("env",), ours.__contains__)
