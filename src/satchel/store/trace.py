"""What is kept about each request: its receipt, the trace in that, and the pages of its view."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from satchel.base.conversation import ConversationId
from satchel.base.models import PlanLimit

CATEGORIES = ("head", "history", "files", "results")
# What a request's cost is split into. The last three are writes of what had been cached before.
CAUSES = ("output", "head", "history", "new", "pauses", "changes", "cuts")
TITLE_PAGE = "title"  # a page, since a title is text of a message and must expire like one
REPLY_PAGE = "reply"  # the latest reply, which no view holds yet
STANDING_PAGE = "standing"  # open failures and the plan, as the last turn left them
_T = TypeVar("_T")


@dataclass(frozen=True)
class Arrival:
    """A result that came with a request."""

    tool: str
    tokens: int
    shown_tokens: int  # after any shortening on entry
    fetched: tuple[str, ...] = ()  # the archive files that its call read
    skill: str = ""  # the skill that its call loaded
    files: tuple[str, ...] = ()  # a hash of the path of each file that it shows


@dataclass(frozen=True)
class CutFigures:
    """The figures behind a cut. Prices and costs are in fresh input tokens."""

    tokens_before: int  # what the request would have held without it
    read_price: float  # of a token that is read from the cache
    call_cost: float  # of a short call by the model
    # Beyond the cost of the same request uncut, and below 0 if it was cheaper. None if not known.
    extra_cost: float | None = None
    steps_since_last: int | None = None  # since the cut before; None if there was none


@dataclass(frozen=True)
class Trace:
    """Sizes are in the provider's tokens."""

    step: int = 0
    categories: dict[str, int] = field(default_factory=dict)
    arrivals: tuple[Arrival, ...] = ()
    user_spoke: bool = False
    look_up: bool = False  # the request only fetched what was hidden
    side: bool = False  # the client's own compaction, or its like
    summary: bool = False  # Satchel's own request for the model's note
    keep_alive: bool = False  # Satchel's own request, which kept the cache warm
    other_input: int = 0  # tokens of the provider's further rounds, such as an advisor's
    history: int = 0  # all that the client sent; 0 for a chore, or where it gives no id
    # The whole history, if the client alone would have compacted it; else 0. None for a chore.
    outgrown: int | None = None
    # "real" if the client has just compacted; "assumed" if the estimate has it do so here.
    compaction: str = ""
    first_token_seconds: float | None = None
    head: str = ""  # the page with the system prompt and tools
    page: str = ""  # the page with the end of the view
    client: str = ""  # the name of its profile; empty if it is not known
    ratio: float = 1  # the provider's tokens for each of those in which pages give sizes
    added: int = 0  # the newest step, before any shortening
    after_a_pause: bool = False  # one in which the client's own cache expires
    # Each side's cost, in the order of CAUSES. Empty where Satchel made the request itself.
    split: tuple[float, ...] = ()
    unmanaged_split: tuple[float, ...] = ()
    cut_figures: CutFigures | None = None  # None if the request was not a cut
    files_read_again: int = 0  # reads of files whose last read a cut had hidden
    on_plan: bool = False  # the login was a subscription's
    plan_limits: tuple[PlanLimit, ...] = ()
    in_trial: bool = False  # a draw decided whether its conversation is managed
    branch: str = ""
    repository: str = ""  # the main checkout's project, if this one is a linked worktree


class Side(NamedTuple):
    """A request's input tokens, and its whole cost in fresh input tokens."""

    tokens: int
    cost: float


def with_and_without(billed: _T, estimated: _T, *, observed: bool) -> tuple[_T, _T]:
    """The two sides in the order of the reports: with Satchel, then for the client alone."""
    return (estimated, billed) if observed else (billed, estimated)


@dataclass(slots=True)  # not frozen, which is slow to make: `stats` reads a million of them
class Receipt:
    """One answered request: what the provider billed, and an estimate of what did not happen."""

    time: float
    project: str
    conversation: ConversationId
    model: str
    observed: bool  # nothing was edited, so the estimate is of Satchel and not of the client alone
    cut: str  # why this request was a cut, or if observed would have been one
    billed: Side
    estimated: Side
    cache_read: int
    cache_written: int
    output: int
    dollars_per_million: float | None  # of input tokens; None if the model has no known price
    trace: Trace = field(default_factory=Trace)

    @property
    def managed(self) -> Side:
        return self.estimated if self.observed else self.billed

    @property
    def unmanaged(self) -> Side:
        return self.billed if self.observed else self.estimated

    @property
    def was_cut(self) -> bool:
        return bool(self.cut) and not self.observed

    @property
    def is_users_step(self) -> bool:
        """Whether it carries the user's own conversation, and not a chore or a subagent's."""
        return bool(self.trace.history) and not self.conversation.agent

    def dollars(self, cost: float) -> float:
        """A cost at this request's price. 0 if the model has none."""
        return cost * (self.dollars_per_million or 0) / 1e6


@dataclass(frozen=True)
class Entry:
    """One piece of a view."""

    # "tool" for a definition, "satchel" for our own text, "folded" for a list of what a cut left
    # out, which the model does not see; "note" for a copy of the model's note, which a result of
    # the view holds; else the kind of item.
    role: str
    name: str  # of the tool, where there is one
    text: str
    tokens: int
    why: str = ""  # why it was edited; empty if it was not
    original: str = ""  # the archive file that holds it whole, or that lists the folded steps
    whole_tokens: int = 0  # before it was edited; 0 if it was not
    attachments: int = 0  # images, documents or recordings
    call: str = ""  # for a result, the file or command that it is of


@dataclass(frozen=True)
class Page:
    """Between cuts a view only grows, so a page holds what was added to its parent."""

    parent: str
    entries: tuple[Entry, ...]
