"""What is kept about each request so that people can see what happened. Nothing depends on it."""

from dataclasses import dataclass, field

from satchel.base.models import PlanLimit

CATEGORIES = ("head", "history", "files", "results")
# What a request's cost is split into. The last three are writes of what had been cached before.
CAUSES = ("output", "head", "history", "new", "pauses", "changes", "cuts")
TITLE_PAGE = "title"  # a page, since a title is text of a message and must expire like one


@dataclass(frozen=True)
class Arrival:
    """A result that came with a request."""

    tool: str
    tokens: int
    shown_tokens: int  # after any shortening on entry
    fetched: tuple[str, ...] = ()  # the archive files that its call read
    skill: str = ""  # the skill that its call loaded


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


@dataclass(frozen=True)
class Entry:
    """One piece of a view."""

    # "tool" for a definition, "satchel" for our own text, "folded" for a list of what a cut left
    # out, which the model does not see; else the kind of item.
    role: str
    name: str  # of the tool, where there is one
    text: str
    tokens: int
    why: str = ""  # why it was edited; empty if it was not
    original: str = ""  # the archive file that holds it whole, or that lists the folded steps
    whole_tokens: int = 0  # before it was edited; 0 if it was not
    attachments: int = 0  # images, documents or recordings


@dataclass(frozen=True)
class Page:
    """Between cuts a view only grows, so a page holds what was added to its parent."""

    parent: str
    entries: tuple[Entry, ...]
