"""One module per API: its JSON to items, edits back onto the same JSON, usage and errors."""

from satchel.wire.anthropic import Messages
from satchel.wire.base import Wire
from satchel.wire.chat import Chat
from satchel.wire.responses import Responses

WIRES: dict[str, Wire] = {wire.name: wire for wire in (Messages(), Responses(), Chat())}


def route(path: str) -> tuple[Wire, bool] | None:
    """The wire that a POST to this path speaks, and whether the request is a side request."""
    path = path.rstrip("/")
    for wire in WIRES.values():
        if path.endswith((wire.path, *wire.side_paths)) and "/threads/" not in path:
            return wire, not path.endswith(wire.path)
    return None
