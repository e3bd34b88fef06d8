"""A request's history as steps, with each item's identity and size."""

import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

from satchel.clients import calls, messages, results
from satchel.clients.profile import ClientProfile
from satchel.context.edits import Edits, Shown, view
from satchel.context.items import ITEM_OVERHEAD, Action, Exchange, Item, Kind, Outcome, Step
from satchel.lru_cache import LruCache
from satchel.text.clip import encodable
from satchel.text.tokens import count
from satchel.wire.base import ParsedRequest

MASK = "[key masked by Satchel]"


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


class Meanings:
    """What has been worked out before, for any log."""

    def __init__(self) -> None:
        self.exchanges: LruCache[tuple[Action, Outcome]] = LruCache(10_000_000)  # characters
        self._sizes: LruCache[int] = LruCache(4_000_000)

    def size(self, text: str) -> int:
        """Of one of Satchel's own texts."""
        if not text:
            return 0
        return self._sizes.get(text) or self._sizes.put(
            text, count(text) + ITEM_OVERHEAD, len(text) + 200
        )


class Start(NamedTuple):
    """Where a step begins, and the state of the reading there."""

    message: int
    items: int
    marks: int
    chain: str
    frame: str
    tokens: int
    summary: str


@dataclass
class Log:
    """Logs of one conversation share their older steps."""

    reading: ParsedRequest
    client: ClientProfile
    secrets: tuple[str, ...]
    steps: list[Step]
    starts: list[Start]
    head_key: str
    head_tokens: int
    meanings: Meanings
    marks: list[tuple[str, int]] = field(default_factory=list)  # each hashed item's hash and step
    frames: list[str] = field(default_factory=list)  # per step: all else that thinking is bound to
    tokens: int = 0  # with the head
    summary: str = ""  # the key of the client's last summary
    _explaining: threading.Lock = field(default_factory=threading.Lock)
    _last_view: tuple[Edits, list[Shown], int] | None = field(default=None, init=False)

    @property
    def key(self) -> str:
        return self.marks[-1][0]

    @cached_property
    def first_reply(self) -> str:
        if len(self.steps) == 1:
            return ""
        ids = [item.call_id for item in self.steps[1].reply if item.kind is Kind.CALL]
        return reply_mark(ids[0] if ids else "", self.steps[1].said)

    def name(self, first_reply: str) -> str:
        """For a conversation that its client does not name."""
        opening = takewhile(lambda mark: not mark[1], self.marks)
        return digest(*(key for key, _ in opening), first_reply)[:12]

    @property
    def instructions(self) -> str:
        """All that the client itself has put before the model as standing text."""
        kinds = (Kind.SYSTEM, Kind.INSTRUCTION)
        given = [item.text for item in self.reading.items if item.kind in kinds]
        return "\n".join([*self.reading.head, *given])

    def view(self, edits: Edits) -> list[Shown]:
        return self._viewed(edits)[1]

    def size(self, edits: Edits) -> int:
        return self._viewed(edits)[2]

    def size_of(self, piece: Shown) -> int:
        item, text, _ = piece
        return item.tokens if item and text is None else self.meanings.size(text or "")

    def _viewed(self, edits: Edits) -> tuple[Edits, list[Shown], int]:
        if not self._last_view or self._last_view[0] != edits:
            shown = view(self.steps, edits)
            size = (
                self.head_tokens + self.meanings.size(edits.guide) + sum(map(self.size_of, shown))
            )
            self._last_view = edits, shown, size
        return self._last_view

    @property
    def system_items(self) -> list[Item]:
        """The system messages that open the list on some wires. They belong to the head."""
        return list(takewhile(lambda item: item.kind is Kind.SYSTEM, self.steps[0].inputs))

    @property
    def fixed_tokens(self) -> int:
        return self.head_tokens + sum(item.tokens for item in self.system_items)

    def classify(self, start: int = 0) -> None:
        """Masks secrets in these steps and works out their calls. Most requests skip it."""
        with self._explaining:
            for step in self.steps[start:]:
                if not step.explained:
                    self._explain(step)

    def _explain(self, step: Step) -> None:
        made = {item.call_id: item for item in step.reply if item.kind is Kind.CALL}
        for item in step:
            text = call_text(item) if item.kind is Kind.CALL else item.text
            text = results.plain_text(text, self.client) if item.kind is Kind.RESULT else text
            item.text, item.words = self._safe(text), self._safe(item.words)
            if item.kind is Kind.RESULT and (call := made.get(item.call_id)):
                step.exchanges.append(self._exchange(step, call, item))
            elif item.kind is Kind.OUTPUT:
                step.exchanges.append(self._exchange(step, step.reply[-1], item))
            if not item.kind.from_model:
                step.reports += messages.job_reports(item, self.client)
                step.changed_files += messages.changed_files(item, self.client)
        step.explained = True

    def _exchange(self, step: Step, call: Item, result: Item) -> Exchange:
        known, key = self.meanings.exchanges, f"{self.client.name}:{result.key}"
        if not (meaning := known.get(key)):
            if result.kind is Kind.OUTPUT:
                name, args = "shell", {"command": messages.fenced_command(step.said)}
            else:
                name, args = call.name, self._safe(calls.arguments(call.args))
            action = calls.action_of(name, args, self.client)
            meaning = action, results.outcome_of(call, action, result, self.client)
            known.put(key, meaning, len(call.text) + len(result.text) + 500)
        return Exchange(step.number, call, result, *meaning)

    def _safe(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._safe(part) for key, part in value.items()}
        if isinstance(value, list):
            return [self._safe(part) for part in value]
        return encodable(mask(value, self.secrets)) if isinstance(value, str) else value


def call_text(call: Item) -> str:
    """A call with its strings spelt out, as the archive holds it and `grep` can search it."""
    return "\n".join([call.name, *_fields("", calls.arguments(call.args))])


def _fields(name: str, value: Any) -> list[str]:
    if isinstance(value, dict) and value:
        return [line for key, part in value.items() for line in _fields(key, part)]
    if isinstance(value, list) and value:
        return [line for part in value for line in _fields(name, part)]
    text = value if isinstance(value, str) else json.dumps(value)
    return [f"{name}:\n{text}" if "\n" in text else f"{name}: {text}"]
