"""JSON that survives a round trip: key order, integers of any size and lone surrogates."""

import json
from typing import Any

import pydantic_core

Json = dict[str, Any]
MAX_DEPTH = 200


class TooDeepError(ValueError):
    def __init__(self) -> None:
        super().__init__(f"the JSON is nested more than {MAX_DEPTH} levels deep")


def loads(raw: bytes | str) -> Any:
    try:
        return pydantic_core.from_json(raw)
    except (ValueError, TypeError) as error:
        if "recursion limit" in str(error):
            raise TooDeepError from None
    # Clients that cut a string in the middle of an emoji send half a surrogate pair, which only
    # the standard library's slower parser accepts.
    try:
        value = json.loads(raw)
    except RecursionError:
        raise TooDeepError from None
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [child for parent in level for child in _children(parent)]
    if level:
        raise TooDeepError
    return value


def dumps(value: Any) -> bytes:
    try:
        return pydantic_core.to_json(value)
    except pydantic_core.PydanticSerializationError:
        return json.dumps(value, separators=(",", ":")).encode()


def _children(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []
