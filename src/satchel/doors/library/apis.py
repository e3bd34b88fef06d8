"""Between what a caller holds, such as an SDK's objects, and each API's plain JSON."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from pydantic import BaseModel

from satchel.base.errors import SatchelError
from satchel.formats.wire import UNKNOWN_SHAPE, WIRES, ReplyState, Wire
from satchel.text.jsonio import MAX_DEPTH, Json

Api = Literal["messages", "responses", "chat"]
_REPLY_FIELDS = {"messages": "content", "responses": "output", "chat": "choices"}


def wire_of(api: str) -> Wire:
    if not isinstance(api, str) or api not in WIRES:
        raise SatchelError(f"api must be one of {', '.join(map(repr, WIRES))}, not {api!r}")
    return WIRES[api]


def plain(value: Any, depth: int = 0) -> Any:
    """A copy in dicts and lists, with an SDK's objects as that SDK would send them."""
    if depth > MAX_DEPTH:
        raise SatchelError(f"a value holds itself, or is nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, BaseModel):
        local = getattr(value, "__api_exclude__", None)  # fields that the API would refuse
        return value.model_dump(
            mode="json", by_alias=True, exclude_unset=True, exclude=local, warnings=False
        )
    if isinstance(value, Mapping):
        return {key: plain(part, depth + 1) for key, part in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | bytearray):
        return [plain(part, depth + 1) for part in value]
    return value


def request_of(wire: Wire, body: Mapping[str, Any]) -> Json:
    """A copy that the engine can read. Other arguments, such as `timeout`, stay as they are."""
    if not isinstance(body, Mapping):
        raise SatchelError(f"a request must be a dict, not {type(body).__name__}")
    read = (wire.field, wire.system_field)
    copy = {**body, **{key: plain(body[key]) for key in read if key in body}}
    if isinstance(copy.get("tools"), Iterator):
        copy["tools"] = list(copy["tools"])
    history = copy.get(wire.field)
    if not isinstance(history, list):
        # Responses takes a bare prompt, or a history that the server holds.
        if wire.name == "responses" and "messages" not in copy:
            return copy
        raise SatchelError(f"a request to the {wire.name} API needs a list in {wire.field!r}")
    for at, entry in enumerate(history):
        if not isinstance(entry, dict):
            raise SatchelError(
                f"{wire.field}[{at}] must be a dict or an SDK's object, not {type(entry).__name__}"
            )
    return copy


def progress_of(wire: Wire, reply: Any) -> ReplyState:
    """What a whole reply says, or a list of a stream's events."""
    progress = ReplyState()
    wrong = SatchelError(
        f"this {type(reply).__name__} is not a reply of the {wire.name} API or a list of its events"
    )
    if isinstance(reply, list | tuple):
        events = plain(reply)
    elif isinstance(reply, BaseModel | Mapping):
        events = [plain(reply)]
        if not events[0].keys() & {_REPLY_FIELDS[wire.name], "error"}:
            raise wrong
    else:
        raise wrong
    try:
        for event in events:
            wire.note(progress, event)
    except UNKNOWN_SHAPE:
        raise wrong from None
    return progress
