"""What is kept about each request so that people can see what happened. Nothing depends on it."""

from dataclasses import dataclass, field

CATEGORIES = ("head", "history", "files", "results")


@dataclass(frozen=True)
class Arrival:
    """A result that came with a request."""

    tool: str
    tokens: int
    shown_tokens: int  # after any shortening on entry
    fetched: tuple[str, ...] = ()  # the archive files that its call read
    skill: str = ""  # the skill that its call loaded


@dataclass(frozen=True)
class Trace:
    """Sizes are in the provider's tokens."""

    step: int = 0
    categories: dict[str, int] = field(default_factory=dict)
    arrivals: tuple[Arrival, ...] = ()
    user_spoke: bool = False
    look_up: bool = False  # the request only fetched what was hidden
    side: bool = False  # the client's own compaction, or its like
    summary: bool = False  # Satchel's own summary call
    keep_alive: bool = False  # Satchel's own request, which kept the cache warm
    other_input: int = 0  # tokens of the provider's further rounds, such as an advisor's
    history: int = 0  # all that the client sent; 0 for a chore, or where it gives no id
    # The whole history, if the client alone would have compacted it; else 0. None for a chore.
    outgrown: int | None = None
    first_token_seconds: float | None = None
    head: str = ""  # the page with the system prompt and tools
    page: str = ""  # the page with the end of the view
    client: str = ""  # the name of its profile; empty if it is not known


@dataclass(frozen=True)
class Entry:
    """One piece of a view."""

    role: str  # "tool" for a definition, "satchel" for our own text, else the kind of item
    name: str  # of the tool, where there is one
    text: str
    tokens: int
    why: str = ""  # why it was edited; empty if it was not
    original: str = ""  # the archive file that holds it whole, or that lists the folded steps


@dataclass(frozen=True)
class Page:
    """Between cuts a view only grows, so a page holds what was added to its parent."""

    parent: str
    entries: tuple[Entry, ...]
