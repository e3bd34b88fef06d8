"""Manages a history that the server holds, of which a request brings only the new messages.

The process remembers what went through it, so the engine gets the whole log as ever. A view that
only adds to the server's history continues that. Any other, such as a cut, starts a new one, and
the client goes on from its reply as from any. Of a history that the process has not seen, it can
only shorten the new results.
"""

from dataclasses import replace
from typing import NamedTuple

from satchel.base.lru_cache import LruCache
from satchel.base.settings import Context
from satchel.context import entry
from satchel.context.edits import Shown
from satchel.context.items import Item, Kind
from satchel.context.originals import Originals
from satchel.engine.prepared import Prepared
from satchel.engine.reading.reader import ReaderCaches
from satchel.engine.request import Request
from satchel.formats.clients import exchange_of
from satchel.formats.wire import (
    ReplyState,
    Thread,
    continues,
    json_text,
    may_be_continued,
    on_its_own,
    previous_reply,
)
from satchel.store import Erased, digest
from satchel.text.jsonio import Json
from satchel.text.secrets import Secrets

UNSEEN = "server-held"  # owns the originals of such histories, where the client names none


class _Seen(NamedTuple):
    thread: Thread
    conversation: str
    parent: str  # the key of the reply before it


class Threads:
    """The last two replies of each thread, so that a client can ask for the last one again."""

    def __init__(self, caches: ReaderCaches | None) -> None:
        self._latest: LruCache[_Seen] = (caches or ReaderCaches()).threads.part()
        self._last_keys: LruCache[str] = LruCache(1_000)  # by conversation

    def before(self, request: Request) -> Thread | None:
        """The thread that the request continues. None if there is none, or it was not seen."""
        found = self._latest.get(_key(request, previous_reply(request.body)))
        return found.thread if found else None

    def keep(self, prepared: Prepared, log: Json, conversation: str, reply: ReplyState) -> None:
        request = prepared.request
        wire = request.wire
        is_whole = reply.id and reply.usage  # one that is made in the background has none yet
        if is_whole and may_be_continued(wire, request.body):
            thread = Thread(wire, log, prepared.view, reply)
            size = len(json_text(thread.log[wire.field]))
            parent = _key(request, previous_reply(request.body))
            if not continues(request.body):
                parent = self._sent_again(conversation, thread.log, wire.field)
            if earlier := self._latest.get(parent):
                self._latest.pop(earlier.parent)
            key = self._last_keys.put(conversation, _key(request, reply.id))
            self._latest.put(key, _Seen(thread, conversation, parent), size)

    def _sent_again(self, conversation: str, log: Json, field: str) -> str:
        """The key of the conversation's last reply, if this log goes on from it; else empty."""
        key = self._last_keys.get(conversation) or ""
        last = self._latest.get(key)
        before = last.thread.log.get(field, []) if last else []
        goes_on = before[:1] == log[field][:1] and len(before) < len(log[field])
        return key if goes_on else ""

    def forget(self, erased: Erased) -> None:
        self._latest.drop(lambda key, found: found.conversation in erased)


def _key(request: Request, reply_id: str) -> str:
    """Only a caller with the same keys gets a history back, as at the server."""
    return digest(reply_id, request.provider, *request.secrets)


def as_whole(request: Request, thread: Thread | None) -> Request:
    """The request with its whole history, as far as that is known."""
    if thread:
        return replace(request, body=thread.whole(request.body))
    if continues(request.body):
        return request
    return replace(request, body=on_its_own(request.wire, request.body))


def as_asked(request: Request, thread: Thread | None, whole: Prepared) -> Prepared:
    """What was prepared for the whole history, in the form of the client's request."""
    body = whole.body if whole.changed else request.body
    if thread:
        body = thread.continued(request.body, whole.body)
    return replace(whole, request=request, body=body)


def with_shorter_results(
    request: Request, options: Context, secrets: Secrets, originals: Originals
) -> Json:
    """The body of a request whose history is unknown, and with it the calls that it answers."""
    wire = request.wire
    alone = on_its_own(wire, request.body)
    may_shorten = entry.shrinks(options) and not options.never_clear
    parsed = wire.read(alone) if may_shorten else None

    def shorter(item: Item) -> str | None:
        if item.kind is not Kind.RESULT or item.fixed or item.attachments:
            return None
        exchange = exchange_of(request.client, "", {}, item.text, secrets)
        return entry.shrink(exchange, options, originals)

    shown = [Shown(item, shorter(item)) for item in parsed.items] if parsed else []
    if not originals.files:
        return request.body
    return {**request.body, wire.field: wire.write(alone, shown, "")[wire.field]}
