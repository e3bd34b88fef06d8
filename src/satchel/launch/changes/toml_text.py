"""Edits TOML text in place, so that its layout and comments stay. The same calls as for JSON."""

import tomllib
from functools import reduce
from operator import getitem
from typing import Any

import tomlkit

from satchel.launch.changes.json_text import Key


def load(text: str) -> dict[str, Any]:
    return tomllib.loads(text)


def put(text: str, key: Key, value: Any) -> str:
    document = tomlkit.parse(text)
    parent = _parent(document, key)
    if isinstance(parent, list) and key[-1] == len(parent):
        parent.append(value)
    else:
        parent[key[-1]] = value
    return tomlkit.dumps(document)


def remove(text: str, key: Key) -> str:
    document = tomlkit.parse(text)
    del _parent(document, key)[key[-1]]
    return tomlkit.dumps(document)


def _parent(document: Any, key: Key) -> Any:
    return reduce(getitem, key[:-1], document)
