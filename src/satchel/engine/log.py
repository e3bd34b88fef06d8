"""Reads a request as a log: steps, with each item's identity and size."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from satchel.clients import messages, results, tools
from satchel.context.edits import Edits, view
from satchel.context.items import Action, Exchange, Item, Kind, Outcome, Step
from satchel.context.selection import ITEM_OVERHEAD
from satchel.recent import Recent
from satchel.text.excerpts import encodable
from satchel.text.tokens import count
from satchel.wire.base import Reading

MASK = "[key masked by Satchel]"
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode
# Claude Code's first system block names its version. The provider does not cache on it.
_UNCACHED_HEAD = "x-anthropic-billing-header"


def digest(*parts: str) -> str:
    data = "\0".join(parts).encode(errors="surrogatepass")
    return hashlib.sha256(data).hexdigest()[:24]


def mask(text: str, secrets: tuple[str, ...]) -> str:
    for secret in secrets:
        # A placeholder such as "dummy" or "ollama" is no secret, and may be an ordinary word.
        if len(secret) >= 16 or (len(secret) >= 8 and re.search(r"[\d-]", secret)):
            text = text.replace(secret, MASK)
    return text


def reply_mark(first_call: str, text: str) -> str:
    """Tells one reply from another, alike when it arrives and when a client sends it back."""
    return first_call or digest("".join(text.split()))


@dataclass
class Log:
    reading: Reading
    secrets: tuple[str, ...]
    steps: list[Step]
    marks: list[tuple[str, int]]  # the hash after each hashed item, with its step
    frames: list[str]  # per step, a hash of all that the marks leave out but thinking is bound to
    head_key: str
    head_tokens: int
    reader: "Reader"
    explained: set[int] = field(default_factory=set)

    @property
    def key(self) -> str:
        return self.marks[-1][0]

    @cached_property
    def first_reply(self) -> str:
        if len(self.steps) == 1:
            return ""
        calls = [item.call_id for item in self.steps[1].reply if item.kind is Kind.CALL]
        return reply_mark(calls[0] if calls else "", self.steps[1].said)

    def name(self, first_reply: str) -> str:
        """For a conversation that its client does not name."""
        return digest(*(key for key, step in self.marks if not step), first_reply)[:12]

    @property
    def instructions(self) -> str:
        """All that the client itself has put before the model as standing text."""
        kinds = (Kind.SYSTEM, Kind.INSTRUCTION)
        given = [item.text for item in self.reading.items if item.kind in kinds]
        return "\n".join([*self.reading.head, *given])

    def size(self, edits: Edits) -> int:
        shown = view(self.steps, edits)
        own = sum(self.reader.count(text) for _, text, _ in shown if text is not None)
        kept = sum(item.tokens for item, text, _ in shown if item and text is None)
        return self.head_tokens + self.reader.count(edits.guide) + own + kept

    @property
    def fixed_tokens(self) -> int:
        """The head, with the system messages that open the list on some wires."""
        opening = self.steps[0].inputs
        first = next((at for at, i in enumerate(opening) if i.kind is not Kind.SYSTEM), 0)
        return self.head_tokens + sum(item.tokens for item in opening[:first])

    def typed(self, item: Item) -> str:
        return encodable(mask(messages.typed_text(item.text), self.secrets))

    def explain(self, start: int = 0) -> None:
        """Readies steps for planning: safe text, and what each call did. Most requests skip it."""
        for step in self.steps[start:]:
            if step.number not in self.explained:
                self.explained.add(step.number)
                self._explain(step)

    def _explain(self, step: Step) -> None:
        calls = {item.call_id: item for item in step.reply if item.kind is Kind.CALL}
        for item in step:
            text = call_text(item) if item.kind is Kind.CALL else item.text
            text = results.plain_text(text) if item.kind is Kind.RESULT else text
            item.text = encodable(mask(text, self.secrets))
            if item.kind is Kind.RESULT and (call := calls.get(item.call_id)):
                known = self.reader.meanings.get(item.key)
                known = known or self.reader.meanings.put(item.key, self._meaning(call, item))
                step.exchanges.append(Exchange(step.number, call, item, *known))

    def _meaning(self, call: Item, result: Item) -> tuple[Action, Outcome]:
        action = tools.action_of(call.name, self._safe(tools.arguments(call.args)))
        return action, results.outcome_of(call, action, result)

    def _safe(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._safe(part) for key, part in value.items()}
        if isinstance(value, list):
            return [self._safe(part) for part in value]
        return encodable(mask(value, self.secrets)) if isinstance(value, str) else value


class Reader:
    """Remembers what it has counted and understood, so that old items cost one hash each."""

    def __init__(self, project: str) -> None:
        self._root = digest("satchel/1", project)
        self._tokens: Recent[int] = Recent(100_000)
        self._own_tokens: Recent[int] = Recent(2_000)
        self.meanings: Recent[tuple[Action, Outcome]] = Recent(20_000)

    def count(self, text: str) -> int:
        """The size of one of Satchel's own texts."""
        if not text:
            return 0
        return self._own_tokens.get(text) or self._own_tokens.put(text, count(text) + ITEM_OVERHEAD)

    def read(self, reading: Reading, secrets: tuple[str, ...]) -> Log:
        """The hashes made here are part of the store's format."""
        chain, frame = self._root, digest(*reading.head)
        head_tokens = self._tokens.get(frame)
        if head_tokens is None:
            head_tokens = self._tokens.put(
                frame, sum(count(p) + ITEM_OVERHEAD for p in reading.head if p)
            )
        steps, marks, frames = [Step(0, chain)], [], []
        for item in reading.items:
            step = steps[-1]
            if item.kind.from_model and (step.inputs or not step.number):
                frames.append(frame)
                chain = digest(chain, "reply")
                steps.append(step := Step(len(steps), chain))
            hashed, unhashed = _identity(item)
            if hashed is None:
                item.key = digest(chain, "unhashed", unhashed)
            else:
                item.key = chain = digest(chain, *hashed)
                marks.append((chain, step.number))
            if unhashed:
                frame = digest(frame, chain, unhashed)
            (step.reply if item.kind.from_model else step.inputs).append(item)
            item.tokens = self._size(item)
        _fix_late_results(steps)
        head = [part for part in reading.head if not part.startswith(_UNCACHED_HEAD)]
        marks = marks or [(chain, 0)]
        return Log(
            reading, secrets, steps, marks, [*frames, frame], digest(*head), head_tokens, self
        )

    def _size(self, item: Item) -> int:
        tokens = self._tokens.get(item.key)
        if tokens is None:
            text = call_text(item) if item.kind is Kind.CALL else item.text
            tokens = self._tokens.put(item.key, count(text))
        return tokens + item.unseen_tokens + ITEM_OVERHEAD


def _identity(item: Item) -> tuple[tuple[str, ...] | None, str]:
    """What of an item is hashed, and what a client may change freely. Also sets a text's kind."""
    kind, media = item.kind, [media.base64 for media in item.media]
    if kind is Kind.THINKING:
        return None, ""
    if kind is Kind.SYSTEM:
        return None, item.text
    if kind is Kind.CALL:
        args = item.args if isinstance(item.args, str) else _canonical(item.args)
        return ("call", item.call_id, item.name, args), ""
    if kind not in (Kind.TYPED, Kind.RESULT):
        return ("reply" if kind.from_model else "input", item.text.strip(), *media), ""
    own, reminders = messages.split_reminders(item.text)
    if kind is Kind.RESULT:
        return ("result", item.call_id, own, *media), "".join(reminders)
    item.kind = messages.kind_of(own, reminders)
    return ("text", own) if own else None, "".join(reminders)


def _fix_late_results(steps: list[Step]) -> None:
    """A call that is answered in a later step, or more than once, stays with all its results."""
    calls: dict[str, tuple[Item, int]] = {}
    for step in steps:
        calls.update((i.call_id, (i, step.number)) for i in step.reply if i.kind is Kind.CALL)
        answered = set()
        for item in step.inputs:
            if item.kind is Kind.RESULT:
                call, number = calls.get(item.call_id, (item, -1))
                if number != step.number:
                    call.fixed = item.fixed = True
                answered.add(item.call_id)
        for item in step.reply:
            item.fixed = item.fixed or (item.kind is Kind.CALL and item.call_id not in answered)


def call_text(call: Item) -> str:
    """A call with its strings spelt out, as the archive holds it and `grep` can search it."""
    return "\n".join([call.name, *_fields("", tools.arguments(call.args))])


def _fields(name: str, value: Any) -> list[str]:
    if isinstance(value, dict) and value:
        return [line for key, part in value.items() for line in _fields(key, part)]
    if isinstance(value, list) and value:
        return [line for part in value for line in _fields(name, part)]
    text = value if isinstance(value, str) else json.dumps(value)
    return [f"{name}:\n{text}" if "\n" in text else f"{name}: {text}"]
