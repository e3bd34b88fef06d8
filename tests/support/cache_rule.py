"""The rule that keeps the cache: but for cuts and refusals, each request extends the last.

`conftest.py` applies it to every request that any test has an engine record.
"""

from support.api_rules import MARKERS

_HISTORY = ("messages", "input")


class Extensions:
    """Follows answered requests, and notes each that rewrote what the provider had been sent."""

    def __init__(self):
        self.broken = []
        self._last = {}  # by conversation, the log and the view of its last request

    def answered(self, conversation, log, view, *, may_differ):
        last_log, last_view = self._last.get(conversation, (None, None))
        self._last[conversation] = _copy(log), _copy(view)
        if last_log is None or may_differ or _first_difference(last_log, log):
            return
        if difference := _first_difference(last_view, view):
            self.broken.append(f"the client only added to its request, but {difference} changed")


def _copy(body):
    """Enough of one to outlast a caller that goes on adding to its list."""
    return {key: list(part) if isinstance(part, list) else part for key, part in body.items()}


def _first_difference(earlier, later):
    """The first part of the earlier request that the later does not repeat; empty if none."""
    for key in ("model", "tools", "system", "instructions"):
        if not _same(earlier.get(key), later.get(key)):
            return key
    for key in (key for key in _HISTORY if isinstance(earlier.get(key), list)):
        for at, message in enumerate(earlier[key]):
            if at >= len(later[key]) or not _same(message, later[key][at]):
                return f"{key}[{at}]"
    return ""


def _same(one, other):
    return one == other or _unmarked(one) == _unmarked(other)


def _unmarked(value):
    """Without cache markers, which move, and with a lone text as a list of one block."""
    if isinstance(value, list):
        return [_unmarked(part) for part in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("content"), str):
        value = {**value, "content": [{"type": "text", "text": value["content"]}]}
    return {key: _unmarked(part) for key, part in value.items() if key not in MARKERS}
