"""One request of a replay, as the model would see it."""

from collections.abc import Iterator

from satchel.context.items import Kind
from satchel.engine import Prepared
from satchel.formats.clients import text_of
from satchel.text.clip import printable


def view_text(prepared: Prepared) -> Iterator[str]:
    reading = prepared.request.wire.read(prepared.body)
    assert reading
    yield from (f"=== system ===\n{printable(part)}" for part in reading.head[1:] if part)
    names = {Kind.TYPED: "user", Kind.SAID: "assistant"}
    for item in reading.items:
        text = text_of(item)
        yield f"=== {names.get(item.kind, item.kind.name.lower())} ==="
        yield from filter(None, [printable(text), *(f"({media.mime})" for media in item.media)])
