"""One module per API: its JSON to items, edits back onto the same JSON, usage and errors."""

from satchel.wire.anthropic import Messages
from satchel.wire.base import ParsedRequest, ReplyState, Wire, json_text
from satchel.wire.calls import Call, Reply, Result, ToolDefinition
from satchel.wire.chat import OPENAI_MODEL, Chat
from satchel.wire.http import environment_keys, is_stream, keys_in, on_subscription, read_whole
from satchel.wire.responses import Responses
from satchel.wire.sse import HOLD_SECONDS, UNKNOWN_SHAPE, Events
from satchel.wire.usage import anthropic_usage, terms_in

__all__ = [
    "HOLD_SECONDS",
    "OPENAI_MODEL",
    "UNKNOWN_SHAPE",
    "WIRES",
    "Call",
    "Events",
    "ParsedRequest",
    "Reply",
    "ReplyState",
    "Result",
    "ToolDefinition",
    "Wire",
    "anthropic_usage",
    "environment_keys",
    "is_stream",
    "json_text",
    "keys_in",
    "on_subscription",
    "read_whole",
    "route",
    "terms_in",
]

WIRES: dict[str, Wire] = {wire.name: wire for wire in (Messages(), Responses(), Chat())}


def route(path: str) -> tuple[Wire, bool] | None:
    """The wire that a POST to this path speaks, and whether the request is a side request."""
    path = path.rstrip("/")
    for wire in WIRES.values():
        if path.endswith((wire.path, *wire.side_paths)) and "/threads/" not in path:
            return wire, not path.endswith(wire.path)
    return None
