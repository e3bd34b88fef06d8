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
class Former:
    """What was at a change's key before it was made."""

    depth: int  # how many parts of the key existed
    value: Any = None  # only where a value was replaced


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
        settings = parsed(self.file, text)
        former = self.add_to(settings)
        return edited(self.file, text, settings), former

    def taken_out(self, text: str, former: Former) -> str:
        """The file's text without the change. A value that the user has set since then stays."""
        if self.action == "write":
            return ""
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
        wanted = [self.value] if self.action == "append" else self.value
        return _covers(_at(parsed(self.file, text), self.key), wanted)

    def __str__(self) -> str:
        if self.action == "write":
            return f"a new file: {self.purpose}"
        sign = "=" if self.action == "set" else "+="
        value = one_line(json.dumps(self.value, ensure_ascii=False), 300)
        return f"{'.'.join(self.key)} {sign} {value}\n    {self.purpose}"


def parsed(file: Path, text: str) -> Json:
    """The settings in that file's text. Raises ValueError if it cannot be parsed."""
    return dict(_form(file).load(text))


def edited(file: Path, text: str, settings: Json) -> str:
    """The file's text, changed only where it differs from these settings."""
    new = _edited(_form(file), text, (), parsed(file, text), settings)
    parsed(file, new)  # what cannot be read back is never written
    return new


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
    if isinstance(new, list) and old == new[:-1]:
        return str(form.put(text, (*key, len(old)), new[-1]))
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
