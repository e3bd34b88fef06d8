"""What a door gives the engine."""

from dataclasses import dataclass, field
from enum import Enum, auto

from satchel.clients import GENERIC, ClientProfile, client_named
from satchel.conversation import ConversationId
from satchel.text.jsonio import Json
from satchel.wire import Wire


class Purpose(Enum):
    REPLY = auto()  # the next step of the conversation
    CHORE = auto()  # the client's own, such as a recap: no new edits, unless it is refused
    COUNT = auto()  # counting tokens, or compaction by the server: never any new edits


@dataclass(frozen=True)
class Request:
    wire: Wire
    body: Json
    now: float  # seconds since 1970
    label: ConversationId = field(default_factory=ConversationId)  # empty if the client gives none
    secrets: tuple[str, ...] = ()  # masked in all that is stored
    purpose: Purpose = Purpose.REPLY
    provider: str = ""  # what is learned about a model holds for one provider
    client: ClientProfile = field(default_factory=lambda: client_named(GENERIC))
    unseen_head: int = 0  # tokens of system prompt and tools that a transcript does not record
    frozen: bool = False  # nobody will change `body`, so the engine may hold on to it
    allows_summary_call: bool = False


@dataclass(frozen=True)
class Attempt:
    """What has happened to a request so far, when the engine comes back to it."""

    summaries: tuple[str | None, ...] = ()  # the answers to summary calls; None where one failed
    thinking_refused: bool = False
    refused_size: int | None = None  # in our tokens; None if it has not been refused as too long
    stated_window: int | None = None  # in the provider's tokens; None if no refusal named one

    @property
    def was_refused(self) -> bool:
        return self.thinking_refused or self.refused_size is not None
