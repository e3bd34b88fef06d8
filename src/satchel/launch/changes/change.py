"""One change to one file: how it is made on the file's text, and how it is taken out again."""

import json
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, Self

from satchel.launch.changes import json_text, toml_text
from satchel.text.clip import one_line

Json = dict[str, Any]
_ABSENT = object()


@dataclass(frozen=True)
class Change:
    """Make one with `set`, `append` or `write`. A `.toml` file is TOML, and any other JSON."""

    file: Path
    action: Literal["set", "append", "write"]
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

    def add_to(self, settings: Json) -> None:
        """Makes the change in settings that are no file, such as those of one run."""
        for part in self.key[:-1]:
            settings = settings.setdefault(part, {})
        if self.action == "append":
            settings.setdefault(self.key[-1], []).append(self.value)
        else:
            settings[self.key[-1]] = self.value

    def is_in(self, text: str) -> bool:
        """Whether the text has the change, perhaps with additions of the user's."""
        if self.action == "write":
            return bool(text == self.value)
        wanted = [self.value] if self.action == "append" else self.value
        return _covers(_at(parsed(self.file, text), self.key), wanted)

    def __str__(self) -> str:
        if self.action == "write":
            return f"a new file: {self.purpose}"
        sign = "=" if self.action == "set" else "+="
        value = one_line(json.dumps(self.value, ensure_ascii=False), 300)
        return f"{'.'.join(self.key)} {sign} {value}\n    {self.purpose}"


@dataclass(frozen=True)
class Former:
    """What was at a change's key before it was made."""

    depth: int  # how many parts of the key existed
    value: Any = None  # only where a value was replaced


def made(change: Change, text: str) -> tuple[str, Former]:
    """The text with the change. Raises ValueError if the text cannot be parsed or has no room."""
    if change.action == "write":
        return change.value, Former(0)
    form = _form(change.file)
    key = change.key
    data = form.load(text)
    depth = max(n for n in range(len(key) + 1) if _at(data, key[:n]) is not _ABSENT)
    found = _at(data, key[:depth])
    if depth < len(key):
        _require(found, dict, key[:depth])
        value = change.value if change.action == "set" else [change.value]
        for part in reversed(key[depth + 1 :]):
            value = {part: value}
        new = form.put(text, key[: depth + 1], value)
        former = Former(depth)
    elif change.action == "append":
        _require(found, list, key)
        new = form.put(text, (*key, len(found)), change.value)
        former = Former(depth)
    else:
        new = text if found == change.value else form.put(text, key, change.value)
        former = Former(depth, found)
    form.load(new)  # what cannot be read back is never written
    return new, former


def taken_out(change: Change, former: Former, text: str) -> str:
    """The text without the change. A value that the user has set since then stays."""
    if change.action == "write":
        return ""
    form = _form(change.file)
    key = change.key
    found = _at(form.load(text), key)
    if change.action == "append":
        if isinstance(found, list) and change.value in found:
            text = form.remove(text, (*key, found.index(change.value)))
    elif found == change.value:
        replaced = former.depth == len(key)
        text = form.put(text, key, former.value) if replaced else form.remove(text, key)
    for length in range(len(key), former.depth, -1):
        if _at(form.load(text), key[:length]) in ({}, []):
            text = form.remove(text, key[:length])
    return text


def parsed(file: Path, text: str) -> Json:
    """The settings in that file's text. Raises ValueError if it cannot be parsed."""
    return dict(_form(file).load(text))


def edited(file: Path, text: str, settings: Json) -> str:
    """The file's text, changed only where it differs from these settings."""
    return _edited(_form(file), text, (), parsed(file, text), settings)


def _edited(form: ModuleType, text: str, key: json_text.Key, old: Any, new: Any) -> str:
    if old == new:
        return text
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            if name in new:
                text = _edited(form, text, (*key, name), old.get(name, _ABSENT), new[name])
            else:
                text = form.remove(text, (*key, name))
        return text
    if isinstance(old, list) and isinstance(new, list) and len(old) >= len(new):
        place = 0
        for number, item in enumerate(old):
            has_spare_items = len(old) - number > len(new) - place
            if has_spare_items and [item] != new[place : place + 1]:
                text = form.remove(text, (*key, place))
            else:
                text = _edited(form, text, (*key, place), item, new[place])
                place += 1
        return text
    return str(form.put(text, key, new))


def _covers(found: Any, wanted: Any) -> bool:
    if isinstance(found, dict) and isinstance(wanted, dict):
        return all(_covers(found.get(name), value) for name, value in wanted.items())
    if isinstance(found, list) and isinstance(wanted, list):
        return all(any(_covers(item, value) for item in found) for value in wanted)
    return bool(found == wanted)


def _form(file: Path) -> ModuleType:
    return toml_text if file.suffix == ".toml" else json_text


def _at(data: Any, key: tuple[str, ...]) -> Any:
    for part in key:
        data = data.get(part, _ABSENT) if isinstance(data, dict) else _ABSENT
    return data


def _require(found: Any, kind: type, key: tuple[str, ...]) -> None:
    if not isinstance(found, kind):
        raise ValueError(f"{'.'.join(key)} is not {'a list' if kind is list else 'a table'}")
