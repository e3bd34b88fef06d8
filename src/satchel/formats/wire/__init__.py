"""One module per API: its JSON to items, edits back onto the same JSON, usage and errors."""

from satchel.formats.wire.anthropic import Messages
from satchel.formats.wire.base import ParsedRequest, ReplyState, Wire, json_text
from satchel.formats.wire.calls import Call, Reply, Result, ToolDefinition
from satchel.formats.wire.chat import OPENAI_MODEL, Chat
from satchel.formats.wire.endpoints import Endpoint, cloud_endpoint
from satchel.formats.wire.http import (
    on_subscription,
    read_whole,
    stream_of,
    with_betas_of,
)
from satchel.formats.wire.plans import plan_limits
from satchel.formats.wire.responses import Responses
from satchel.formats.wire.sse import HOLD_SECONDS, UNKNOWN_SHAPE, Events
from satchel.formats.wire.usage import anthropic_usage, terms_in

__all__ = [
    "HOLD_SECONDS",
    "OPENAI_MODEL",
    "UNKNOWN_SHAPE",
    "WIRES",
    "Call",
    "Endpoint",
    "Events",
    "ParsedRequest",
    "Reply",
    "ReplyState",
    "Result",
    "ToolDefinition",
    "Wire",
    "anthropic_usage",
    "endpoint_at",
    "json_text",
    "on_subscription",
    "plan_limits",
    "read_whole",
    "stream_of",
    "terms_in",
    "with_betas_of",
]

WIRES: dict[str, Wire] = {wire.name: wire for wire in (Messages(), Responses(), Chat())}


def endpoint_at(path: str) -> Endpoint | None:
    """What a POST to this path speaks. None if it is no wire that Satchel knows."""
    end = path.rstrip("/")
    for wire in WIRES.values():
        if end.endswith((wire.path, *wire.side_paths)) and "/threads/" not in path:
            return Endpoint(wire, path, is_side=not end.endswith(wire.path))
    return cloud_endpoint(WIRES["messages"], path)
