"""One change to one file: how it is made on the file's text, and how it is taken out again."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, Literal, Self

import tomlkit

from satchel.launch.changes import json_text
from satchel.launch.changes.json_text import Key
from satchel.text.clip import one_line

Json = dict[str, Any]
_ABSENT = object()


@dataclass(frozen=True)
class Former:
    """What was at a change's key before it was made."""

    depth: int  # how many parts of the key existed
    value: Any = None  # only where a value was replaced


@dataclass(frozen=True)
class Change:
    """Make one with `set`, `append`, `write` or `line`. Keys are TOML in a `.toml`, else JSON."""

    file: Path
    action: Literal["set", "append", "write", "line"]
    key: tuple[str, ...]
    value: Any
    purpose: str  # for the user, who is asked first

    @classmethod
    def set(cls, file: Path, key: tuple[str, ...], value: Any, purpose: str) -> Self:
        """Sets a value. The one that it replaces comes back afterwards."""
        return cls(file, "set", key, value, purpose)

    @classmethod
    def append(cls, file: Path, key: tuple[str, ...], value: Any, purpose: str) -> Self:
        """Adds an item to a list."""
        return cls(file, "append", key, value, purpose)

    @classmethod
    def write(cls, file: Path, text: str, purpose: str) -> Self:
        """Writes a whole file of Satchel's own."""
        return cls(file, "write", (), text, purpose)

    @classmethod
    def line(cls, file: Path, line: str, purpose: str) -> Self:
        """Adds a last line to a file of plain text."""
        return cls(file, "line", (), line, purpose)

    def add_to(self, settings: Json) -> Former:
        """What was at its key in these settings. Raises ValueError if they have no room for it."""
        *tables, name = self.key
        depth = 0
        for part in tables:
            depth += part in settings
            settings = settings.setdefault(part, {})
            if not isinstance(settings, dict):
                raise ValueError(f"{part} is not a table")
        former = Former(depth + (name in settings), settings.get(name))
        if self.action == "set":
            settings[name] = self.value
            return former
        if not isinstance(settings.setdefault(name, []), list):
            raise ValueError(f"{name} is not a list")
        settings[name].append(self.value)
        return Former(former.depth)

    def made(self, text: str) -> tuple[str, Former]:
        """The file's text with the change. Raises ValueError if it cannot be parsed."""
        if self.action == "write":
            return self.value, Former(0)
        if self.action == "line":
            is_unended = text and not text.endswith("\n")
            return text + ("\n" if is_unended else "") + self.value, Former(0)
        settings = parsed(self.file, text)
        former = self.add_to(settings)
        return edited(self.file, text, settings), former

    def taken_out(self, text: str, former: Former) -> str:
        """The file's text without the change. A value that the user has set since then stays."""
        if self.action == "write":
            return ""
        if self.action == "line":
            return text.replace(self.value, "")
        settings = parsed(self.file, text)
        found = _at(settings, self.key)
        table = _at(settings, self.key[:-1])
        if self.action == "append":
            if isinstance(found, list) and self.value in found:
                found.remove(self.value)
        elif found == self.value and former.depth == len(self.key):
            table[self.key[-1]] = former.value
        elif found == self.value:
            del table[self.key[-1]]
        for length in range(len(self.key), former.depth, -1):
            if _at(settings, self.key[:length]) in ({}, []):
                del _at(settings, self.key[: length - 1])[self.key[length - 1]]
        return edited(self.file, text, settings)

    def is_in(self, text: str) -> bool:
        """Whether the text has the change, perhaps with additions of the user's."""
        if self.action == "write":
            return bool(text == self.value)
        if self.action == "line":
            return self.value in text
        wanted = [self.value] if self.action == "append" else self.value
        return _covers(_at(parsed(self.file, text), self.key), wanted)

    def __str__(self) -> str:
        """One line for the user. A hook or a server is too long to read, and is left out."""
        if self.action == "write":
            return f"new: {self.purpose}"
        if self.action == "line":
            return f"a last line: {self.purpose}"
        sign = "=" if self.action == "set" else "+="
        value = f'"{one_line(self.value, 60)}"' if isinstance(self.value, str) else "{…}"
        return f"{'.'.join(self.key)} {sign} {value}: {self.purpose}"


def parsed(file: Path, text: str) -> Json:
    """The settings in that file's text. Raises ValueError if it cannot be parsed."""
    return tomllib.loads(text) if file.suffix == ".toml" else json_text.load(text)


def edited(file: Path, text: str, settings: Json) -> str:
    """The file's text, changed only where it differs from these settings."""
    edit = _edited_toml if file.suffix == ".toml" else _edited_json
    for key, value in _differences((), parsed(file, text), settings):
        text = edit(text, key, value)
    parsed(file, text)  # what cannot be read back is never written
    return text


def _differences(key: Key, old: Any, new: Any) -> Iterator[tuple[Key, Any]]:
    """The values to put, in this order, to turn the old into the new. `_ABSENT` removes one."""
    are_lists = isinstance(old, list) and isinstance(new, list)
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _differences((*key, name), old.get(name, _ABSENT), new.get(name, _ABSENT))
    elif are_lists and len(old) >= len(new):
        place = 0
        for number, item in enumerate(old):
            has_spare_items = len(old) - number > len(new) - place
            if has_spare_items and [item] != new[place : place + 1]:
                yield (*key, place), _ABSENT
            else:
                yield from _differences((*key, place), item, new[place])
                place += 1
    elif are_lists and old == new[:-1]:
        yield (*key, len(old)), new[-1]
    else:
        yield key, new


def _edited_json(text: str, key: Key, value: Any) -> str:
    return json_text.remove(text, key) if value is _ABSENT else json_text.put(text, key, value)


def _edited_toml(text: str, key: Key, value: Any) -> str:
    document: Any = tomlkit.parse(text)
    parent = reduce(getitem, key[:-1], document)
    if value is _ABSENT:
        del parent[key[-1]]
    elif key[-1] == len(parent):
        parent.append(value)
    else:
        parent[key[-1]] = value
    return tomlkit.dumps(document)


def _covers(found: Any, wanted: Any) -> bool:
    if isinstance(found, dict) and isinstance(wanted, dict):
        return all(_covers(found.get(name), value) for name, value in wanted.items())
    if isinstance(found, list) and isinstance(wanted, list):
        return all(any(_covers(item, value) for item in found) for value in wanted)
    return bool(found == wanted)


def _at(data: Any, key: tuple[str, ...]) -> Any:
    for part in key:
        data = data.get(part, _ABSENT) if isinstance(data, dict) else _ABSENT
    return data
