"""Undoes a client's own clearing of old results, which would read as another conversation."""

from satchel.context.items import Item, Kind
from satchel.formats.clients import ClientProfile
from satchel.formats.wire import Wire
from satchel.text.jsonio import Json


def is_stub(item: Item, client: ClientProfile) -> bool:
    """Whether the item is what the client leaves of a result that it has cleared."""
    return item.kind is Kind.RESULT and bool(client.results.match("cleared", item.text))


def restored(wire: Wire, body: Json, held: list[Json], start: int, client: ClientProfile) -> Json:
    """The request with the earlier form of each message, from `start` on, that was cleared.

    `held` is the history of the conversation's last request. If none was cleared, it is `body`.
    """

    def items_of(message: Json) -> list[Item]:
        parsed = wire.read({**body, wire.field: [message]})
        return parsed.items if parsed else []

    def was_cleared(old: Json, new: Json) -> bool:
        after = [] if old == new else items_of(new)
        if not any(is_stub(item, client) for item in after):
            return False
        before = items_of(old)
        return len(before) == len(after) and all(
            one.call_id == other.call_id and (one.text == other.text or is_stub(other, client))
            for one, other in zip(before, after, strict=True)
        )

    history = body[wire.field]
    # The last message held is left alone: it bears that request's cache marker.
    shared = range(start, min(len(held) - 1, len(history))) if client.results["cleared"] else ()
    cleared = {at for at in shared if was_cleared(held[at], history[at])}
    if not cleared:
        return body
    return {**body, wire.field: [held[at] if at in cleared else m for at, m in enumerate(history)]}
