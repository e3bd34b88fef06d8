"""What the engine asks of a store (`Store`, `Archive`), and what readers ask (`Reports`)."""

import hashlib
import math
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.store.trace import Page, Receipt
from satchel.text.secrets import KeyPrint, Secrets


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
class NoteProgress:
    """A request for the model's note, from the moment that it goes."""

    step: int  # the last that the note is to cover
    began: float
    fee: float  # about what it costs, in fresh input tokens of ours
    renews_cache: bool
    is_over: bool = False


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
        return hashlib.sha256(conversation.encode(errors="surrogatepass")).hexdigest()[:16]

    def __contains__(self, conversation: str) -> bool:
        return self.EVERYTHING in self.hashes or self.hash_of(conversation) in self.hashes


class StoredFile(NamedTuple):
    """An original."""

    project: str
    name: str
    last_used: float
    size: int  # in bytes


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

    def key_prints(self, conversation: str) -> tuple[KeyPrint, ...]:
        """The prints of the keys that a conversation has carried."""

    def save_key_prints(self, conversation: str, prints: Sequence[KeyPrint]) -> None: ...

    def results(self, conversation: str, keys: Sequence[str]) -> dict[str, str]:
        """Tool results as opaque text, by key: the conversation's own, or else its origin's."""

    def save_results(self, conversation: str, results: Mapping[str, str]) -> None: ...

    def notes(self, key: str) -> str | None:
        """The model's notes under this key, as opaque text."""

    def save_notes(self, key: str, conversation: str, notes: str) -> None: ...

    def note_progress(self, conversation: str, key: str) -> NoteProgress | None:
        """None if no request for a note has gone under this key."""

    def begin_note(self, conversation: str, key: str, progress: NoteProgress) -> None: ...

    def end_note(self, key: str, progress: NoteProgress, notes: str) -> bool:
        """Keeps the answer for `notes`. False, and nothing kept, if what was begun is erased."""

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

    def erased_since(self, mark: str) -> Erased:
        """What has gone since `deletions` gave this mark. Everything, if that is not known."""

    def own(self, conversation: str, project: str, names: Iterable[str]) -> None:
        """Notes which archive files a conversation wrote, so that it can be erased."""

    def owned_by(self, conversation: str) -> set[str]:
        """The names of the archive files that a conversation wrote."""

    def add_receipt(self, receipt: Receipt, pages: Mapping[str, Page]) -> None: ...

    def tidy(self, now: float) -> None:
        """Applies the store's retention policy. A fault is left for a request to report."""

    def close(self) -> None: ...


class Claim(NamedTuple):
    """A replica's word that it has begun on a request."""

    key: str  # the hash of the log
    time: float  # of the request's arrival, which tells it from another with the same log


class SharedStore(Store, Protocol):
    """A store across a network, which several replicas use at once."""

    def batch(self) -> AbstractContextManager[None]:
        """Bounds this thread's waiting, and holds its writes back for its next round trip."""

    def flush(self) -> None:
        """Sends the writes that are held back. The end of a batch does too."""

    def look_ahead(
        self, conversation: str, keys: Sequence[str], held: Collection[str], claim: Claim | None
    ) -> None:
        """Makes the claim, if any, and reads in one round trip what the batch is likely to ask.

        That is the conversation's small values, and the first checkpoint among `keys` with its
        layers. `held` names the layers that the engine has already.
        """

    def has_won(self, conversation: str, claim: Claim) -> bool:
        """Whether it was the first claim on its log. Saving a checkpoint ends a claim."""

    def last_request(self, conversation: str) -> float:
        """When its latest request came to any replica; 0 if none has."""

    def kept_warm(self, conversation: str) -> tuple[float, float]:
        """When a keep-alive last renewed its cache, and what that pause's cost; else zeros."""

    def save_kept_warm(self, conversation: str, at: float, cost: float) -> None: ...

    def renewal(self, conversation: str) -> str:
        """The stamp under which its originals were last marked as used; empty if never."""

    def save_renewal(self, conversation: str, stamp: str) -> None: ...

    def forget(self) -> None:
        """Drops what this process takes the database to hold, as after an erasure."""


class Reports(Protocol):
    """Receipts come oldest first. A store that does not exist reads as empty."""

    def conversations(self) -> list[Conversation]:
        """The most recently used first."""

    def failures(self) -> int:
        """The number of requests on which the engine has failed."""

    def receipts(self, conversation: str) -> list[Receipt]:
        """The receipts of one conversation, without those of its subagents."""

    def select(self, selection: Selection) -> list[Receipt]: ...

    def select_by_conversation(self, selection: Selection) -> Iterator[list[Receipt]]:
        """The same receipts, a conversation at a time."""

    def page(self, conversation: str, id_: str) -> Page | None:
        """None if the page is no longer kept."""

    def pages(self, conversation: str) -> dict[str, Page]: ...


@runtime_checkable
class HoldsOriginals(Protocol):
    """A store that keeps the originals itself, and not as files beside it."""

    def read_files(self, project: str, names: Collection[str]) -> dict[str, bytes]:
        """Those that are stored, the most recently used first."""


class ReadableArchive(Protocol):
    @property
    def folder(self) -> str: ...

    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""

    def newest_first(self, names: Collection[str]) -> list[str]:
        """A reader asks this before it reads many files, so that they can be fetched at once."""


class Archive(Protocol):
    @property
    def folder(self) -> str: ...

    def keep(self, files: Mapping[str, bytes]) -> None:
        """On return each file is there, whole, and counts as just used."""

    def mask(self, file: str, secrets: Secrets) -> None:
        """Overwrites secrets in PROJECT/NAME, which the gateway or `distill` has archived."""
