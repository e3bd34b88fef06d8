"""JSON records and their fields. Anything of the wrong shape is a `ShapeError`."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, TypeVar

from satchel.text.jsonio import Json

T = TypeVar("T")

_KINDS: dict[type, str] = {str: "text", dict: "an object", list: "a list"}
_LARGEST = 10**15
_SPACE = re.compile(r"\s*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<lone>\\ud[89a-f][0-9a-f]{2})", re.I
)
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)


class ShapeError(Exception):
    """A record is not what its client writes. The message is the cause."""


def parse(text: str) -> Iterator[Json]:
    """The objects in a text: usually one, but clients can write two with no newline between.

    A client that shortens a string can split a surrogate pair. The half that is left cannot be
    encoded as UTF-8, so it becomes U+FFFD.
    """
    if _SURROGATE.search(text):
        text = _ESCAPE.sub(lambda match: r"\ufffd" if match["lone"] else match[0], text)
    at = 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        try:
            value, at = _DECODER.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            line = f"line {error.lineno}, " if error.lineno > 1 else ""
            raise ShapeError(f"broken JSON at {line}column {error.colno}") from None
        except (ValueError, RecursionError):
            raise ShapeError("JSON nested too deeply or with too long a number") from None
        if not isinstance(value, dict):
            raise ShapeError("not a JSON object")
        yield value


def records(lines: Iterable[str], problems: list[str]) -> Iterator[tuple[int, Json]]:
    """Each object, after the number of its line."""
    for number, line in enumerate(lines, 1):
        try:
            for record in parse(line.rstrip()):
                yield number, record
        except ShapeError as error:
            problems.append(f"line {number}: {error}")


def need(record: Json, key: str, kind: type[T]) -> T:
    value = record.get(key)
    if not isinstance(value, kind):
        cause = "is missing" if value is None else f"is not {_KINDS[kind]}"
        raise ShapeError(f"`{key}` {cause}")
    return value


def get(record: Json, key: str, kind: type[T]) -> T:
    """An optional field: empty when it is absent or null."""
    return kind() if record.get(key) is None else need(record, key, kind)


def objects(record: Json, key: str) -> list[Json]:
    values: list[Any] = get(record, key, list)
    if not all(isinstance(value, dict) for value in values):
        raise ShapeError(f"`{key}` is not a list of objects")
    return values


def check_texts(parts: list[Json]) -> None:
    for part in parts:
        if "text" in part:
            need(part, "text", str)


def strings(value: object) -> list[str]:
    """The text in a value that is a string or a list of them."""
    return [each for each in (value if isinstance(value, list) else [value]) if type(each) is str]


def count(record: Json, key: str) -> int:
    """A number of tokens or milliseconds: 0 when it is absent or null."""
    value = record.get(key)
    if value is None:
        return 0
    if type(value) not in (int, float) or not 0 <= value < _LARGEST:
        raise ShapeError(f"`{key}` is not a count")
    return int(value)


def timestamp(record: Json, default: float) -> float:
    """A record's time in epoch seconds."""
    text = get(record, "timestamp", str)
    if not text:
        return default
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ShapeError("`timestamp` is not a time") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
