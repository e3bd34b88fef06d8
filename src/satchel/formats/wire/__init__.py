"""One module per API: its JSON to items, edits back onto the same JSON, usage and errors."""

from satchel.formats.wire.anthropic import Messages
from satchel.formats.wire.base import (
    ParsedRequest,
    ReplyState,
    Result,
    ToolDefinition,
    Wire,
    deferred,
    json_text,
)
from satchel.formats.wire.chat import Chat
from satchel.formats.wire.endpoints import Endpoint, cloud_endpoint
from satchel.formats.wire.http import (
    on_subscription,
    plan_limits,
    read_whole,
    stream_of,
    with_betas_of,
)
from satchel.formats.wire.refusals import Cause, cause_of, refuses_the_form, stated_window
from satchel.formats.wire.responses import Responses
from satchel.formats.wire.sse import HOLD_SECONDS, UNKNOWN_SHAPE, Events
from satchel.formats.wire.threads import (
    Thread,
    continues,
    may_be_continued,
    on_its_own,
    previous_reply,
)
from satchel.formats.wire.tool_list import (
    in_tool_order,
    is_loaded_by,
    is_searched_with,
    tool_order_of,
    tools_fingerprint,
    with_deferred,
)
from satchel.formats.wire.usage import anthropic_usage, terms_in

WIRES: dict[str, Wire] = {wire.name: wire for wire in (Messages(), Responses(), Chat())}


def endpoint_at(path: str) -> Endpoint | None:
    """The endpoint of a POST to this path. None if it is of no wire that Satchel knows."""
    end = path.rstrip("/")
    for wire in WIRES.values():
        if end.endswith((wire.path, *wire.side_paths)) and "/threads/" not in path:
            return Endpoint(wire, path, is_side=not end.endswith(wire.path))
    return cloud_endpoint(WIRES["messages"], path)
