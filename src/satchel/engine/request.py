"""What a door gives the engine."""

from dataclasses import dataclass, field
from enum import Enum, Flag, auto

from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.formats.clients import GENERIC, ClientProfile, UserChoices, client_named
from satchel.formats.wire import Wire
from satchel.text.jsonio import Json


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
    secrets: tuple[str, ...] = ()  # masked in all that is stored, from now on
    purpose: Purpose = Purpose.REPLY
    provider: str = ""  # what is learned about a model holds for one provider
    client: ClientProfile = field(default_factory=lambda: client_named(GENERIC))
    unseen_head: int = 0  # tokens of system prompt and tools that a transcript does not record
    frozen: bool = False  # nobody will change `body`, so the engine may hold on to it
    is_sent: bool = True  # if not, as in a replay, the view is decided and never written
    on_plan: bool | None = None  # the login is a subscription's; None if the door sees no login
    allows_notes: bool = False  # the door sends requests for the model's notes
    allows_keep_alives: bool = True
    runs_once: bool = False  # the client is in print mode, and exits with its answer
    client_window: int | None = None  # in the provider's tokens; None if it is the model's
    user_choices: UserChoices = field(default_factory=UserChoices)

    @property
    def allows_own_calls(self) -> bool:
        """Whether Satchel may send requests of its own: only on a login billed by the token."""
        return self.on_plan is False

    @property
    def goes_to_the_maker(self) -> bool:
        """Whether its provider is the API's own, whose behaviour is documented, and no gateway."""
        origin = self.wire.own_origin
        return bool(origin) and f"{self.provider}/".startswith(f"{origin}/")


class TryAgainError(SatchelError):
    """The store is away or full, and this request cannot go without it. Nothing was sent."""

    status = 503  # which the SDKs retry

    def __init__(self, request: Request, why: str) -> None:
        super().__init__(f"Satchel's store is not answering, and this request {why}; try again")
        self.body = request.wire.error_body(str(self), self.status)


class Remedy(Flag):
    """What is changed in a request after a refusal."""

    NONE = 0
    THINKING = auto()  # all earlier thinking is left out
    HEAVY_MEDIA = auto()  # the heavier half of the attachments goes to the archive
    ALL_MEDIA = auto()
    CUT = auto()  # an ordinary cut, which leaves the newest step and the user's words alone
    DEEP_CUT = auto()  # these two spare nothing
    DEEPEST_CUT = auto()
    ROLES = auto()  # they are put in the order of a strict chat template
    ANY_CUT = CUT | DEEP_CUT | DEEPEST_CUT


@dataclass(frozen=True)
class Attempt:
    """What has happened to a request so far, when the engine comes back to it.

    Sizes are in our tokens, and 0 until they apply.
    """

    remedies: Remedy = Remedy.NONE
    first_refused_size: int = 0
    size_to_undercut: int = 0  # of the view whose refusal led to the latest cut
    stated_window: int | None = None  # in the provider's tokens; None if no refusal named one
    tentative: bool = False  # its edits are stored only if the provider accepts the request
