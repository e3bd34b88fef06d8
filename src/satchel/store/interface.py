"""What the engine asks of a store (`Store`, `Archive`), and what readers ask (`Reports`)."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from satchel.conversation import ConversationId
from satchel.errors import SatchelError
from satchel.store.trace import Page, Trace


class StoreError(SatchelError):
    """The database or the archive cannot be used."""


class DiskFullError(StoreError):
    """The disk takes no more of the database: it is full, or a quota has been reached."""


@dataclass(frozen=True)
class Receipt:
    """One answered request, with and without Satchel. Costs are in input tokens.

    One side is the provider's own figure and the other an estimate. `sent_tokens`, `billed_cost`
    and `was_cut` say what really happened.
    """

    time: float
    project: str
    conversation: ConversationId
    model: str
    observed: bool  # nothing was edited, so the managed side is the estimate
    cut: str  # why this request was a cut, if it was
    tokens: int
    unmanaged_tokens: int
    cache_read: int
    cache_written: int
    output: int
    cost: float
    unmanaged_cost: float
    dollars_per_million: float | None  # of input tokens; None if the model has no known price
    trace: Trace = field(default_factory=Trace)

    @property
    def sent_tokens(self) -> int:
        """The input tokens that went to the provider."""
        return self.unmanaged_tokens if self.observed else self.tokens

    @property
    def billed_cost(self) -> float:
        return self.unmanaged_cost if self.observed else self.cost

    @property
    def was_cut(self) -> bool:
        return bool(self.cut) and not self.observed

    def dollars(self, cost: float) -> float:
        """A cost at this request's price. 0 if the model has none."""
        return cost * (self.dollars_per_million or 0) / 1e6


@dataclass(frozen=True)
class Conversation:
    """A conversation in a list."""

    id: ConversationId
    project: str  # empty if it is not known
    requests: int  # those that have a receipt
    last_used: float  # in seconds since the epoch; 0 if it is not known
    model: str = ""  # of its last request; empty if it is not known

    def __str__(self) -> str:
        used = time.strftime("%Y-%m-%d %H:%M", time.localtime(self.last_used))
        used = used if self.last_used else "-"
        return f"{self.id}  {used}  {self.requests:>5} requests  {self.project}".rstrip()


@dataclass(frozen=True)
class Selection:
    """Which receipts to read. An empty name selects all."""

    project: str = ""
    conversation: str = ""  # the start of its id; its subagents come with it
    since: float = -math.inf
    until: float = math.inf


@dataclass(frozen=True)
class LearnedLimits:
    """What a provider's refusals and replies have shown about a model."""

    time: float = 0
    window: int | None = None  # in tokens; None if no refusal has named one
    binds_thinking: bool = False
    served_by: str = ""  # the model behind a deployment's name; empty if no reply has named one


@dataclass(frozen=True)
class Deletions:
    """Marks that change whenever any process deletes something. Empty if none ever has."""

    erased: str = ""  # a conversation
    freed: str = ""  # originals


class Store(Protocol):
    """Checkpoints and layers are opaque text here, so any database will do."""

    @property
    def is_open(self) -> bool:
        """Whether this process has used the store, and has not lost it since."""

    def checkpoints(self, keys: Sequence[str]) -> dict[str, str]: ...

    def layers(self, ids: Sequence[str]) -> dict[str, str]: ...

    def save(
        self,
        keys: Sequence[str],
        conversation: str,
        checkpoint: str,
        layers: Mapping[str, str],
        overwrite: bool,
    ) -> bool:
        """All or nothing. False if a checkpoint is there already and may not be overwritten."""

    def user_messages(self, key: str) -> list[str]:
        """What the user has typed in a conversation, oldest first."""

    def save_user_messages(self, key: str, conversation: str, messages: list[str]) -> None: ...

    def model_limits(self, key: str) -> LearnedLimits | None:
        """None if no refusal has taught anything about that provider's model."""

    def save_model_limits(self, key: str, limits: LearnedLimits) -> None: ...

    def tool_order(self, conversation: str, tools: str) -> list[int] | None:
        """The order in which the tools with this fingerprint were last sent; None if never."""

    def save_tool_order(self, conversation: str, tools: str, order: list[int]) -> None: ...

    def tool_calls(self, project: str) -> dict[str, Counter[str]]:
        """How often each tool was called, by conversation, in the project's recent receipts."""

    def request_cut(self, conversation: str, focus: str) -> None: ...

    def requested_cut(self, conversation: str) -> str | None:
        """The focus, which may be empty, of the cut that the user has asked for; else None."""

    def clear_cut_request(self, conversation: str) -> None: ...

    def count_failure(self) -> None:
        """Notes that the engine failed on a request."""

    def deletions(self) -> Deletions: ...

    def own(self, conversation: str, project: str, names: Iterable[str]) -> None:
        """Notes which archive files a conversation wrote, so that it can be erased."""

    def owned_by(self, conversation: str) -> set[str]:
        """The names of the archive files that a conversation wrote."""

    def add_receipt(self, receipt: Receipt, pages: Mapping[str, Page]) -> None: ...

    def tidy(self, now: float) -> None:
        """Applies the store's retention policy. A fault is left for a request to report."""

    def close(self) -> None: ...


class Reports(Protocol):
    """Receipts come oldest first. A store that does not exist reads as empty."""

    def conversations(self) -> list[Conversation]:
        """The most recently used first."""

    def failures(self) -> int:
        """The number of requests on which the engine has failed."""

    def receipts(self, conversation: str) -> list[Receipt]:
        """The receipts of one conversation, without those of its subagents."""

    def select(self, selection: Selection) -> list[Receipt]: ...

    def page(self, conversation: str, id_: str) -> Page | None:
        """None if the page is no longer kept."""

    def pages(self, conversation: str) -> dict[str, Page]: ...


class Archive(Protocol):
    @property
    def folder(self) -> str: ...

    def keep(self, files: Mapping[str, bytes]) -> None:
        """On return each file is there, whole, and counts as just used."""
