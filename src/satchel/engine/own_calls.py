"""The requests of Satchel's own that follow a reply: keep-alives, and one for the model's note."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from satchel.base.conversation import ConversationId
from satchel.base.models import Model, Usage
from satchel.engine.position import RequestState
from satchel.formats.wire import ReplyState
from satchel.store import Store, Wanted
from satchel.text.jsonio import Json


@dataclass(frozen=True, kw_only=True)
class OwnCall(ABC):
    """One request for a door to send when it is due, unless the pause has ended by then.

    Times are in seconds since 1970.
    """

    state: RequestState  # of the request that it follows
    conversation: ConversationId
    model: Model  # the one that is asked
    last_use: float  # of the cache
    lifetime: float  # of the cache
    delay: float = 0  # after `last_use`
    least_wait: float = 0  # after the reply's end, however long the reply took
    is_urgent: bool = False  # it goes at once, even beside the conversation's next request
    following: "OwnCall | None" = None
    is_note = False

    @property
    def due(self) -> float:
        return self.last_use + self.delay

    @property
    @abstractmethod
    def body(self) -> Json: ...

    @abstractmethod
    def likely_usage(self, cached: int) -> Usage:
        """What it would take after a request of so many tokens, for a replay to price."""

    @abstractmethod
    def begin(self, store: Store, now: float) -> bool:
        """Whether it may go. If so, it is taken to go now."""

    @abstractmethod
    def end(self, store: Store, reply: ReplyState, status: int, now: float) -> "OwnCall | None":
        """The next call of the pause, if any, given the reply to this one, which went at `now`."""

    def is_overtaken(self, store: Store, now: float) -> bool:
        """By another request, or by the cache's expiry, as after a laptop's sleep."""
        has_expired = 0 < self.lifetime <= now - self.last_use
        return has_expired or store.last_request(self.conversation) > self.last_use

    def is_erased(self, store: Store) -> bool:
        """Whether its conversation has been erased since the request that it follows."""
        known = self.state.loaded.deletions.erased
        latest = store.load(Wanted()).deletions.erased
        return latest != known and self.conversation in store.erased_since(known)
