"""Requests that send only what is new, and name a history that the server holds.

Here a thread is such a history on either API: Anthropic's `thread`, or what OpenAI keeps under a
response's id or in a `conversation`.
"""

from typing import Any

from satchel.formats.wire.base import ReplyState, Wire, unmarked
from satchel.text.jsonio import Json

_LINKS = ("previous_response_id", "conversation")
_GIVEN_ONCE = ("system", "tools")  # to a `thread`, which refuses them in any later request


class Thread:
    """A history up to a reply: the `log` as the client has it, and the `view` as the server has."""

    def __init__(self, wire: Wire, log: Json, view: Json, reply: ReplyState) -> None:
        self._wire = wire
        added = wire.as_history(reply)
        self.log = self._held(log, log[wire.field] + added)
        self.view = self._held(view, view[wire.field] + added)

    def whole(self, body: Json) -> Json:
        """The request that would start a new thread, with this history before its messages."""
        field = self._wire.field
        alone = on_its_own(self._wire, body)
        return {**alone, **self.log, field: self.log[field] + alone.get(field, [])}

    def continued(self, body: Json, view: Json) -> Json:
        """What the view adds to this, linked as the client's `body`. All, if it changes this."""
        field = self._wire.field
        count = len(self.view[field])
        only_adds = self._held(view, view[field][:count]) == self.view
        links = {key: body[key] for key in ("thread", *_LINKS) if key in body}
        rest = {key: value for key, value in view.items() if key not in self.view}
        return {**rest, **links, field: view[field][count:]} if only_adds else view

    def _held(self, body: Json, history: list[Json]) -> Json:
        """What the server keeps of a request. A message's cache marker is for one turn only."""
        head = {key: body[key] for key in _GIVEN_ONCE if key in body and body.get("thread")}
        return {**head, self._wire.field: _without_marks(history)}


def previous_reply(body: Json) -> str:
    """The id of the reply that the request follows. Empty if it names none, or resumes it."""
    thread = {} if _resumes(body) else _thread_of(body)
    return str(thread.get("previous_message_id") or body.get("previous_response_id") or "")


def continues(body: Json) -> bool:
    return _thread_of(body).get("type") == "continue" or any(map(body.get, _LINKS))


def may_be_continued(wire: Wire, body: Json) -> bool:
    """Whether the server keeps this request with its reply, and the reply is a whole turn."""
    if wire.name == "responses":
        return body.get("store") is not False
    return bool(body.get("thread")) and not _resumes(body)


def on_its_own(wire: Wire, body: Json) -> Json:
    """The request as if no history came before it. A bare prompt becomes a message."""
    if isinstance(prompt := body.get("input"), str):
        body = {**body, "input": [wire.message(prompt, False, [])]}
    if not continues(body):
        return body
    alone = {key: value for key, value in body.items() if key not in _LINKS}
    return alone | {"thread": {"type": "create"}} if body.get("thread") else alone


def _thread_of(body: Json) -> Json:
    thread = body.get("thread")
    return thread if isinstance(thread, dict) else {}


def _resumes(body: Json) -> bool:
    return bool((body.get("resumption") or {}).get("token"))


def _without_marks(part: Any) -> Any:
    if isinstance(part, list):
        return [_without_marks(one) for one in part]
    if not isinstance(part, dict):
        return part
    inner = {key: _without_marks(part[key]) for key in ("content", "output") if key in part}
    return unmarked(part) | inner
