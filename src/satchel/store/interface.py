"""What the engine asks of a store. Values are opaque text here, so any database will do."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from satchel.errors import SatchelError
from satchel.store.trace import Page, Trace


class StoreError(SatchelError):
    pass


@dataclass(frozen=True)
class Receipt:
    """One answered request. Costs are in input tokens; the unmanaged side is an estimate."""

    time: float
    project: str
    conversation: str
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
    dollars_per_million: float | None
    trace: Trace = field(default_factory=Trace)


@dataclass(frozen=True)
class LearnedLimits:
    """What a provider's refusals have shown about a model."""

    time: float = 0
    window: int | None = None  # in tokens; None if no refusal has named one
    binds_thinking: bool = False


@dataclass(frozen=True)
class Deletions:
    """Marks that change whenever any process deletes something. Empty if none ever has."""

    erased: str = ""  # a conversation
    freed: str = ""  # originals


class Store(Protocol):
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

    def request_cut(self, conversation: str, focus: str) -> None: ...

    def requested_cut(self, conversation: str) -> str | None:
        """The focus, which may be empty, of the cut that the user has asked for; else None."""

    def clear_cut_request(self, conversation: str) -> None: ...

    def count_failure(self) -> None:
        """Notes that the engine failed on a request."""

    def deletions(self) -> Deletions: ...

    def own(self, conversation: str, project: str, names: Iterable[str]) -> None:
        """Notes which archive files a conversation wrote, so that it can be erased."""

    def add_receipt(self, receipt: Receipt, pages: Mapping[str, Page]) -> None: ...


class Archive(Protocol):
    @property
    def folder(self) -> str: ...

    def keep(self, files: Mapping[str, bytes]) -> None:
        """On return each file is there, whole, and counts as just used."""
