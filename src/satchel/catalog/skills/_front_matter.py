"""The front matter of a SKILL.md, which in practice is often not quite YAML."""

import re
import textwrap
from dataclasses import dataclass

import yaml

from satchel.distill import without_escapes

_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_OPENING = re.compile(r"\s*---[ \t]*\n\s*[\w-]+[ \t]*:")
_KEY = re.compile(r"^([A-Za-z][\w-]*)[ \t]*[:：]", re.MULTILINE)
_LONGEST = 50_000


@dataclass(frozen=True)
class Parsed:
    fields: dict[str, str]
    """The fields that hold text, by their names in lower case."""
    body: str
    body_line: int
    flaw: str = ""
    """What a stricter reader would refuse."""


def parse(text: str) -> Parsed:
    """Raises ValueError, with the cause, when the body cannot be told from the front matter."""
    block = _BLOCK.match(text)
    if not block:
        if _OPENING.match(text):
            raise ValueError("its front matter has no closing `---` line")
        return Parsed({}, text, 1, "it has no front matter")
    if len(block[1]) > _LONGEST:
        raise ValueError(f"its front matter is longer than {_LONGEST:,} characters")
    front = textwrap.dedent(without_escapes(block[1]))
    fields, flaw = _as_yaml(front), ""
    if fields is None:
        fields = _key_by_key(front)
        flaw = "its front matter is not valid YAML; put quotes around a value that holds a colon"
    # Of `Name` and `name`, the one that the format asks for comes last and wins.
    ordered = sorted(fields.items(), key=lambda field: field[0].islower())
    texts = {key.lower(): " ".join(value.split()) for key, value in ordered}
    return Parsed(texts, text[block.end() :], block[0].count("\n") + 1, flaw)


def _as_yaml(front: str) -> dict[str, str] | None:
    try:
        loaded = yaml.load(front, yaml.BaseLoader)  # builds only strings, lists and dicts
    except (yaml.YAMLError, RecursionError):
        return None
    if not isinstance(loaded, dict):
        return None if loaded else {}
    return {key: value for key, value in loaded.items() if isinstance(value, str)}


def _key_by_key(front: str) -> dict[str, str]:
    """Each field as YAML where it is that, and as plain text where it is not."""
    _, *parts = _KEY.split(front)
    return {
        key: (_as_yaml(f"value: {value}") or {}).get("value", value.strip().lstrip("|>"))
        for key, value in zip(parts[::2], parts[1::2], strict=True)
    }
