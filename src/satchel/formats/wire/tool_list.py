"""A request's `tools`: the order in which they are written, and which of them are deferred."""

import hashlib
import json
from collections.abc import Collection, Iterator
from typing import Any

from satchel.formats.wire import base
from satchel.text.jsonio import Json

Order = list[int]
"""For each tool and each key within it, as they are written, its place among its sorted peers."""


def tools_fingerprint(body: Json) -> str:
    """A hash of the loaded tools, the same in whatever order they and their keys are written."""
    texts = sorted(map(_canonical, _definitions(body)))
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:24]


def tool_order_of(body: Json) -> Order:
    tools = _definitions(body)
    by_text = sorted(range(len(tools)), key=lambda at: _canonical(tools[at]))
    ranks = {at: rank for rank, at in enumerate(by_text)}
    return [place for at, tool in enumerate(tools) for place in (ranks[at], *_key_places(tool))]


def in_tool_order(body: Json, order: Order) -> Json:
    """A copy of the request in the order of another with its fingerprint. Cache markers stay."""
    ranked = sorted(_definitions(body), key=_canonical)
    places = iter(order)
    tools = []
    for tool in body["tools"]:
        if tool.get("defer_loading"):
            tools.append(tool)
        else:
            tools.append(_arranged(ranked[next(places)], places) | base.cache_marks([tool]))
    return {**body, "tools": tools}


def is_searched_with(body: Json, search_tool: str) -> bool:
    """Whether the client itself defers some tools, and offers this tool to load them."""
    defers = any(tool.get("defer_loading") for tool in body.get("tools") or ())
    return defers and search_tool in base.tool_names(body)


def with_deferred(body: Json, names: Collection[str]) -> Json:
    tools = [base.deferred(tool) if tool.get("name") in names else tool for tool in body["tools"]]
    return {**body, "tools": tools}


def is_loaded_by(result_text: str, name: str) -> bool:
    """Whether a search's result brings this tool's definition into the prompt."""
    return base.json_text({"type": "tool_reference", "tool_name": name}) in result_text


def _definitions(body: Json) -> list[Json]:
    return [base.unmarked(tool) for tool in base.loaded_tools(body)]


def _canonical(tool: Json) -> str:
    return json.dumps(tool, sort_keys=True)


def _key_places(value: Any) -> Iterator[int]:
    if isinstance(value, dict):
        places = {key: place for place, key in enumerate(sorted(value))}
        for key, part in value.items():
            yield places[key]
            yield from _key_places(part)
    elif isinstance(value, list):
        for part in value:
            yield from _key_places(part)


def _arranged(value: Any, places: Iterator[int]) -> Any:
    if isinstance(value, list):
        return [_arranged(part, places) for part in value]
    if not isinstance(value, dict):
        return value
    keys = sorted(value)
    arranged = {}
    for _ in keys:
        key = keys[next(places)]
        arranged[key] = _arranged(value[key], places)
    return arranged
