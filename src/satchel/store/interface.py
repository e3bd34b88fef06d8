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

    def fact(self, key: str) -> str | None: ...

    def set_fact(self, key: str, value: str, conversation: str = "") -> None: ...

    def increment(self, key: str) -> None: ...

    def own(self, conversation: str, project: str, names: Iterable[str]) -> None:
        """Notes which archive files a conversation wrote, so that it can be erased."""

    def add_receipt(self, receipt: Receipt, pages: Mapping[str, Page]) -> None: ...


class Archive(Protocol):
    @property
    def folder(self) -> str: ...

    def keep(self, files: Mapping[str, bytes]) -> None:
        """On return each file is there, whole, and counts as just used."""
