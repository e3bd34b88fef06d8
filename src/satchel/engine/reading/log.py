"""A request's history as steps, with each item's identity and size."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from satchel.base.lru_cache import LruCache
from satchel.context.edits import Edits, Shown, view
from satchel.context.items import ITEM_OVERHEAD, Item, Kind, Step
from satchel.formats.clients import Meanings
from satchel.formats.wire import ParsedRequest
from satchel.store import digest
from satchel.text.jsonio import Json
from satchel.text.tokens import count


def reply_mark(first_call: str, text: str) -> str:
    """Tells one reply from another, alike when it arrives and when a client sends it back."""
    return first_call or digest("".join(text.split()))


class Start(NamedTuple):
    """Where a step begins, and the state of the reading there."""

    message: int
    items: int
    marks: int
    chain: str  # the hash of the log so far
    binding: str
    tokens: int
    summary: str


@dataclass
class Log:
    """Logs of one conversation share their older steps. Sizes are in our tokens."""

    label: str  # the id that its client gives the conversation, if any
    body: Json  # the request, with any results that the client has cleared put back
    parsed: ParsedRequest
    meanings: Meanings
    steps: list[Step]
    starts: list[Start]
    head_key: str  # the hash of the system prompt and tools
    head_tokens: int
    own_sizes: LruCache[int]  # of Satchel's own texts and the head's parts, by the text
    marks: list[tuple[str, int]] = field(default_factory=list)  # each hashed item's hash and step
    # For each step, the hash of what thinking is bound to and the items' keys leave out.
    thinking_bindings: list[str] = field(default_factory=list)
    stubs: list[tuple[int, Item]] = field(default_factory=list)  # cleared results, with their steps
    tokens: int = 0  # with the head
    summary: str = ""  # the key of the client's last summary; empty if it has made none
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
        given = [item.text for item in self.parsed.items if item.kind in kinds]
        return "\n".join([*self.parsed.head, *given])

    def spoken(self, start: int = 0, end: int | None = None) -> list[str]:
        """The user's words in these steps, with any that a tool's result brought."""
        words = []
        for step in self.steps[start:end]:
            words += [exchange.outcome.user_words for exchange in step.exchanges]
            words += [item.words for item in step.inputs if item.kind is Kind.TYPED]
        return [text for text in words if text]

    def add_extra_tokens(self, by_item: dict[str, int]) -> None:
        """Takes in what reported usage has shown media to cost, beyond our guess."""
        for item in self.parsed.items if by_item else ():
            if extra := by_item.get(item.key):
                item.tokens += extra - item.extra_tokens  # an earlier log may have added it
                item.extra_tokens = extra
                self.tokens += extra

    def view(self, edits: Edits) -> list[Shown]:
        return self._viewed(edits)[1]

    def size(self, edits: Edits) -> int:
        return self._viewed(edits)[2]

    def size_of(self, piece: Shown) -> int:
        item, text, _ = piece
        if item and text is None:
            return item.tokens
        return self.count(text) + ITEM_OVERHEAD if text else 0

    def count(self, text: str) -> int:
        """The tokens of a text that is likely to be counted again."""
        return self.own_sizes.get(text) or self.own_sizes.put(text, count(text), len(text) + 200)

    def _viewed(self, edits: Edits) -> tuple[Edits, list[Shown], int]:
        if not self._last_view or self._last_view[0] != edits:
            shown = view(self.steps, edits)
            size = self.head_tokens + sum(map(self.size_of, [Shown(None, edits.guide), *shown]))
            self._last_view = edits, shown, size
        return self._last_view

    @property
    def system_items(self) -> list[Item]:
        """The system messages that open the list on some wires. They belong to the head."""
        return list(takewhile(lambda item: item.kind is Kind.SYSTEM, self.steps[0].inputs))

    @property
    def fixed_tokens(self) -> int:
        return self.head_tokens + sum(item.tokens for item in self.system_items)
