"""Parses a request's JSON, less the messages whose very bytes an earlier request brought."""

import re
import uuid
from typing import Any

from satchel.base.lru_cache import LruCache
from satchel.store import digest
from satchel.text import jsonio

_HISTORY = re.compile(rb'"(messages|input)":\[(?=\{)')
_OPENING_BYTES = 200  # with its label, they tell one history from another
_UNSETTLED = 4  # the newest messages, among which a client moves its cache markers
_STAND_IN = uuid.uuid4().hex  # for the older messages; it shows whose list they were in

Settled = tuple[bytes, list[Any]]  # a history's older messages as JSON with commas, and parsed


def parse(raw: bytes, label: str, known: LruCache[Settled]) -> Any:
    """What `jsonio.loads` gives. Messages are shared between requests, so none may be changed."""
    found = _HISTORY.search(raw)
    if not found:
        return jsonio.loads(raw)
    field = found[1].decode()
    start = found.end()
    key = digest(label, raw[start : start + _OPENING_BYTES].hex())
    held = known.get(key)
    text, older = held if held and raw.startswith(held[0], start) else (b"", [])
    body = jsonio.loads(raw[:start] + b'"%s",' % _STAND_IN.encode() + raw[start + len(text) :])
    listed = body.get(field) if isinstance(body, dict) else None
    if not isinstance(listed, list) or listed[:1] != [_STAND_IN]:
        return jsonio.loads(raw)
    if settled := listed[1:-_UNSETTLED]:
        text += jsonio.dumps(settled)[1:-1] + b","
        known.put(key, (text, older + settled), len(text))
    body[field] = older + listed[1:]
    return body
