"""Knows Satchel's entries in a settings file by their look, on any machine, and 0.2's too."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from satchel.base import paths
from satchel.base.address_form import is_address
from satchel.launch.changes import Json
from satchel.service import Address, Instance

# By base URL, what it stands for. None for one of 0.2's, if its record is lost.
Addresses = Mapping[str, Address | None]

_LOOPBACK_URL = re.compile(r"""http://127\.0\.0\.1:\d+/[^\s"'\\]*""")
_HOOK = re.compile(r" -m satchel\.(inside|launch)\.hook ")


def addresses_in(text: str) -> Addresses:
    """Those of Satchel's in a file's text."""
    urls = [url for url in _LOOPBACK_URL.findall(text) if is_address(url, paths.home(), text)]
    return {url: Address.read(url) or _address_of_0_2(url) for url in urls}


def give_back_url(table: Json, name: str, addresses: Addresses) -> None:
    """Puts back the base URL that an address stands for, or deletes one that stands for none."""
    if str(table.get(name)) not in addresses:
        return
    address = addresses[table[name]]
    if address is None:  # a guess could send a gateway's key to a stranger
        raise ValueError(
            f"{name} is an address of Satchel 0.2, and the record of what it replaced is lost. "
            "Put your provider's URL there, or delete that line if you had none"
        )
    if address.url:
        table[name] = address.url
    else:
        del table[name]


def take_out_hooks(settings: Json) -> None:
    """In Claude Code's form, which Codex shares. A hook of the user's stays in its group."""
    for event, groups in list(table_at(settings, "hooks").items()):
        for group in list(groups) if isinstance(groups, list) else ():
            if isinstance(group, dict) and take_out(group, ("hooks",), _is_hook):
                take_out(settings, ("hooks", event), _is_emptied_group)


def take_out(table: Json, key: tuple[str, ...], is_ours: Callable[[Any], object]) -> bool:
    """Whether it took any item out of the list at that key, or any name out of the table there.

    A list or a table that this leaves empty goes too.
    """
    name, *deeper = key
    found = table.get(name)
    if deeper:
        has_changed = isinstance(found, dict) and take_out(found, tuple(deeper), is_ours)
    elif isinstance(found, list):
        table[name] = [item for item in found if not is_ours(item)]
        has_changed = table[name] != found
    elif isinstance(found, dict):
        table[name] = {item: found[item] for item in found if not is_ours(item)}
        has_changed = table[name] != found
    else:
        return False
    if has_changed and not table[name]:
        del table[name]
    return has_changed


def table_at(settings: Json, name: str) -> Json:
    """Empty if what is there is no table."""
    found = settings.get(name)
    return found if isinstance(found, dict) else {}


def _is_hook(hook: Any) -> bool:
    return isinstance(hook, dict) and bool(_HOOK.search(str(hook.get("command"))))


def _is_emptied_group(group: Any) -> bool:
    return isinstance(group, dict) and "hooks" not in group


def _address_of_0_2(url: str) -> Address | None:
    instance = Instance.read(paths.service_folder())
    found = instance.find(url) if instance else None
    if not found:
        return None
    named_none = found.route.variable or found.route.url_by_header
    return found.address if named_none else replace(found.address, url=found.route.url)
