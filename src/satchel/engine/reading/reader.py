"""Reads a request as a log. The hashes made here are part of the store's format."""

import json
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from satchel.base.lru_cache import LruCache
from satchel.context.items import ITEM_OVERHEAD, Action, Item, Kind, Outcome, Step
from satchel.engine.reading import cleared_results
from satchel.engine.reading.log import Log, Start
from satchel.engine.reading.parser import Settled
from satchel.engine.request import Request
from satchel.formats.clients import Meanings, is_transient, speech_of, split_reminders, text_of
from satchel.formats.wire import ParsedRequest
from satchel.store import Erased, digest
from satchel.text.jsonio import Json
from satchel.text.secrets import KeyPrint, Secrets
from satchel.text.tokens import count

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{200,}|(?:[A-Za-z0-9+/]{60,}(?:\\r)?\\n){3,}")  # or in lines
_HELD_TOKENS = 2_500_000  # of recent logs, in all
_LEAST_HELD = 25_000  # what the smallest log counts as


class _Latest(NamedTuple):
    """A conversation's last request."""

    label: str = ""
    history: Sequence[Json] = ()
    log: Log | None = None


class ReaderCaches:
    """Readers that share these stay under one bound together. None sees another's entries."""

    def __init__(self) -> None:
        self.tokens: LruCache[int] = LruCache(25_000)
        self.calls: LruCache[tuple[Action, Outcome]] = LruCache(4_000_000)  # characters
        self.own_sizes: LruCache[int] = LruCache(2_000_000)  # characters
        self.settled: LruCache[Settled] = LruCache(16_000_000)  # bytes
        self.latest: LruCache[_Latest] = LruCache(_HELD_TOKENS)
        self.threads: LruCache[Any] = LruCache(32_000_000)  # characters; see `engine/threads.py`


class Reader:
    """Remembers what it has counted and read, so that old steps cost one comparison each."""

    def __init__(
        self, project: str, caches: ReaderCaches | None = None, *, undoes_clearing: bool = True
    ) -> None:
        self._root = digest("satchel/1", project)
        self.undoes_clearing = undoes_clearing
        caches = caches or ReaderCaches()
        self._tokens = caches.tokens.part()
        self._calls = caches.calls.part()
        self._own_sizes = caches.own_sizes.part()
        self._latest = caches.latest.part()

    def read(self, request: Request, earlier_keys: tuple[KeyPrint, ...] = ()) -> Log | None:
        """The log, with the request's keys and `earlier_keys` masked. None if there is no history.

        Earlier keys that were masked in the conversation's last log may be masked in this one too.
        """
        secrets: Secrets = (*request.secrets, *earlier_keys)
        wire = request.wire
        body = request.body
        client = request.client
        listed = body.get(wire.field)
        source = listed if isinstance(listed, list) else []
        if not (request.frozen and source):
            parsed = wire.read(body)
            if not (parsed and parsed.items):
                return None
            return self._extend(None, 0, body, parsed, request, secrets)
        opening = source[:1] if source[0].get("role") == "user" else source[:2]
        name = digest(wire.name, client.name, request.label or repr(opening), *request.secrets)
        _, history, earlier = self._latest.get(name) or _Latest()
        held = list(history)
        if earlier and not set(secrets) <= set(earlier.meanings.secrets):
            earlier = None
        same = _common_length(held, source)
        if self.undoes_clearing:
            body = cleared_results.restored(wire, body, held, same, client)
        if body is not request.body:
            source = body[wire.field]
            same = _common_length(held, source)
        kept = (
            bisect_left(earlier.starts, same, key=lambda start: start.message) - 1 if earlier else 0
        )
        parsed = wire.read(body, earlier.starts[kept].message) if earlier and kept > 0 else None
        has_the_same_head = earlier and parsed and parsed.head == earlier.parsed.head
        if not has_the_same_head:
            earlier = None
            kept = 0
            parsed = wire.read(body)
        if not (parsed and parsed.items):
            return None
        log = self._extend(earlier, kept, body, parsed, request, secrets)
        # The log's body would be a second copy of the history.
        latest = _Latest(request.label, list(source), replace(log, body={}))
        self._latest.put(name, latest, max(_LEAST_HELD, log.tokens))
        return log

    def forget(self, erased: Erased) -> None:
        """Drops all text that may be an erased conversation's. For others that costs only time."""
        self._latest.drop(lambda name, latest: not latest.label or latest.label in erased)
        self._calls.clear()
        self._own_sizes.clear()

    def _extend(
        self,
        earlier: Log | None,
        kept: int,
        body: Json,
        parsed: ParsedRequest,
        request: Request,
        secrets: Secrets,
    ) -> Log:
        """The first `kept` steps of an earlier log, then the items that were parsed."""
        new = parsed.items
        client = request.client
        if earlier:
            start = earlier.starts[kept]
            log = replace(
                earlier,
                body=body,
                parsed=replace(parsed, items=earlier.parsed.items[: start.items] + new),
                steps=earlier.steps[:kept],
                starts=earlier.starts[:kept],
                marks=earlier.marks[: start.marks],
                stubs=[(number, item) for number, item in earlier.stubs if number < kept],
                thinking_bindings=earlier.thinking_bindings[: kept - 1],
            )
        else:
            log = self._empty(body, parsed, request, secrets)
            start = log.starts[0]
        chain = start.chain
        binding = start.binding
        log.tokens = start.tokens
        log.summary = start.summary
        siblings = Counter(item.place[0] for item in new)
        for at, item in enumerate(new, start.items):
            step = log.steps[-1]
            awaits_a_reply = bool(step.inputs) or not step.number
            if item.kind.from_model and awaits_a_reply:
                so_far = (len(log.marks), chain, binding, log.tokens, log.summary)
                log.starts.append(Start(item.place[0], at, *so_far))
                log.thinking_bindings.append(binding)
                chain = digest(chain, "reply")
                step = Step(len(log.steps), chain, log.meanings.of)
                log.steps.append(step)
            hashed, unhashed = _identity(item)
            is_late_system_text = item.kind is Kind.SYSTEM and step.number > 0
            if item.kind is Kind.TYPED:
                after_calls = bool(step.number) and log.steps[-2].holds(Kind.CALL)
                item.kind, words = speech_of(item.text, step, client, after_calls=after_calls)
                item.words = log.meanings.safe(words)
            elif is_late_system_text and not item.configures:
                item.transient = item.expired or is_transient(item.text, client)
            if hashed is None:
                item.key = digest(chain, "unhashed", unhashed)
            else:
                item.key = chain = digest(chain, *hashed)
                log.marks.append((chain, step.number))
            binding = digest(binding, chain, unhashed) if unhashed else binding
            log.summary = item.key if item.kind is Kind.SUMMARY else log.summary
            item.tokens = self._size(item)
            item.siblings = siblings[item.place[0]]
            item.text = log.meanings.safe_text(item)
            log.tokens += item.tokens
            step.add(item)
            if cleared_results.is_stub(item, client):
                log.stubs.append((step.number, item))
        _fix_late_results(log.steps, kept)
        log.thinking_bindings.append(binding)
        if not earlier:
            log.head_key = digest(log.head_key, *(item.text for item in log.system_items))
        log.marks = log.marks or [(chain, 0)]
        return log

    def _empty(self, body: Json, parsed: ParsedRequest, request: Request, secrets: Secrets) -> Log:
        binding = digest(*parsed.head)
        tokens = self._tokens.get(binding)
        if tokens is None:
            tokens = sum(count(part) + ITEM_OVERHEAD for part in parsed.head if part)
            self._tokens.put(binding, tokens)
        meanings = Meanings(request.client, secrets, self._calls)
        return Log(
            label=request.label,
            body=body,
            parsed=parsed,
            meanings=meanings,
            steps=[Step(0, self._root, meanings.of)],
            starts=[Start(-1, 0, 0, self._root, binding, tokens, "")],
            head_key=binding,
            head_tokens=tokens,
            own_sizes=self._own_sizes,
        )

    def _size(self, item: Item) -> int:
        if item.expired:
            return 0
        tokens = self._tokens.get(item.key)
        if tokens is None:
            text = _BASE64.sub("", item.text) if item.attachments else text_of(item)
            tokens = self._tokens.put(item.key, count(text))
        return tokens + item.unseen_tokens + ITEM_OVERHEAD


def _common_length(one: list[Any], other: list[Any]) -> int:
    """Lists are compared far faster than their items one by one, and a log changes at its end."""
    sure = max(0, min(len(one), len(other)) - 8)
    start = sure if one[:sure] == other[:sure] else 0
    end = min(len(one), len(other))
    return next((at for at in range(start, end) if one[at] != other[at]), end)


def _identity(item: Item) -> tuple[tuple[str, ...] | None, str]:
    """What of an item is hashed, and what a client may change freely."""
    kind = item.kind
    media = [] if kind is Kind.SAID else [media.base64 for media in item.media]
    if kind is Kind.THINKING:
        return None, ""
    if kind is Kind.SYSTEM:
        return None, item.text
    if kind is Kind.CALL:
        args = item.args if isinstance(item.args, str) else _canonical(item.args)
        return ("call", item.call_id, item.name, args), ""
    if kind not in (Kind.TYPED, Kind.RESULT):
        return ("reply" if kind.from_model else "input", item.text.strip(), *media), ""
    own, reminders = split_reminders(item.text)
    if kind is Kind.RESULT:
        return ("result", item.call_id, own, *media), "".join(reminders)
    return ("text", own) if own else None, "".join(reminders)


def _fix_late_results(steps: list[Step], first_new: int) -> None:
    """A call that is answered in a later step stays with all its results, as does an open one."""
    for step in steps[first_new:]:
        calls = {item.call_id: item for item in step.reply if item.kind is Kind.CALL}
        results = [item for item in step.inputs if item.kind is Kind.RESULT]
        for call_id in calls.keys() - {result.call_id for result in results}:
            calls[call_id].fixed = True
        for late in (result for result in results if result.call_id not in calls):
            earlier = (item for before in reversed(steps[: step.number]) for item in before.reply)
            call = next((item for item in earlier if item.call_id == late.call_id), late)
            call.fixed = late.fixed = True
