"""What goes into a store and comes out of it, and what is asked of an archive."""

import math
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.store.state import ConversationState, digest
from satchel.store.trace import Page, Receipt
from satchel.text.secrets import Secrets


class StoreError(SatchelError):
    """The database or the archive cannot be used."""


class DiskFullError(StoreError):
    """The disk takes no more of the database: it is full, or a quota has been reached."""


@dataclass(frozen=True)
class Conversation:
    """A conversation in a list."""

    id: ConversationId
    project: str  # empty if it is not known
    requests: int  # those that have a receipt
    last_used: float  # in seconds since the epoch; 0 if it is not known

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


@dataclass(frozen=True)
class Erased:
    """The conversations that erasures have taken, by the hashes of their ids. Ask it with `in`."""

    EVERYTHING = "*"

    hashes: frozenset[str]

    @staticmethod
    def hash_of(conversation: str) -> str:
        return digest(conversation)[:16]

    def __contains__(self, conversation: str) -> bool:
        return self.EVERYTHING in self.hashes or self.hash_of(conversation) in self.hashes


class StoredFile(NamedTuple):
    """An original."""

    project: str
    name: str
    last_used: float
    size: int  # in bytes


class Claim(NamedTuple):
    """A replica's word that it has begun on a request. Storing its checkpoint ends the claim."""

    key: str  # the hash of the log
    time: float  # of the request's arrival, which tells it from another with the same log


@dataclass(frozen=True)
class Wanted:
    """What to load."""

    conversation: str = ""
    project: str = ""
    checkpoints: Sequence[str] = ()  # their keys; the first that is stored whole is loaded
    held_layers: Collection[str] = ()  # the ids of those whose text is not needed
    claim: Claim | None = None  # it is made before anything is read


@dataclass(frozen=True)
class StoredCheckpoint:
    """A checkpoint and its layers are opaque text here."""

    keys: Sequence[str]  # the narrowest first; on loading, the one that it was found under
    text: str
    layers: Mapping[str, str]  # by id, less those that the other side has already


@dataclass(frozen=True)
class Loaded:
    state: ConversationState = field(default_factory=ConversationState)
    checkpoint: StoredCheckpoint | None = None
    limits: Mapping[str, LearnedLimits] = field(default_factory=dict)  # of all models
    deletions: Deletions = field(default_factory=Deletions)
    has_won: bool | None = None  # whether the claim was the first on its log; None with no claim


@dataclass(frozen=True)
class Changes:
    """What to commit."""

    conversation: str = ""
    project: str = ""
    was: ConversationState = field(default_factory=ConversationState)  # as it was loaded
    state: ConversationState = field(default_factory=ConversationState)
    checkpoint: StoredCheckpoint | None = None
    overwrites: bool = True  # if not, a checkpoint that is there already stands
    files: Mapping[str, bytes] = field(default_factory=dict)  # new originals, which it owns
    pointed_to: Collection[tuple[str, str]] = ()  # the project and name of others that it owns
    copied_to: str = ""  # the name of a machine that has copies of its originals
    results: Mapping[str, str] = field(default_factory=dict)  # of tools, as opaque text
    limits: Mapping[str, LearnedLimits] = field(default_factory=dict)
    receipt: Receipt | None = None
    pages: Mapping[str, Page] = field(default_factory=dict)  # of that receipt's view


class Archive:
    """A project's originals, where the model reads them. What is not overridden does nothing."""

    folder: str  # as the view names it
    host: str = ""  # this machine's name, if its files are only copies of a shared store's

    def keep(self, files: Mapping[str, bytes]) -> None:
        """On return each file is there, whole, and counts as just used."""

    def lacking(self, names: Iterable[str]) -> list[str]:
        """Those of these files that belong on this machine's disk, and are not there."""
        return []

    def mask(self, file: str, secrets: Secrets) -> None:
        """Overwrites secrets in PROJECT/NAME, which the gateway or `distill` has archived."""

    def prune(self) -> None:
        """Deletes the copies whose original has been erased, or has expired."""

    def reading(self) -> "Archive":
        """The archive for one search."""
        return self

    def read(self, name: str) -> bytes | None:
        """A file's content. None if there is no such file."""
        return None

    def newest_first(self, names: Collection[str]) -> list[str]:
        """These files in that order. A reader asks first, so that they can be fetched at once."""
        return []
