"""The log as the core sees it. An item describes a piece of the request; it never replaces it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from functools import cached_property
from typing import Any, NamedTuple

ITEM_OVERHEAD = 8  # tokens that a provider adds around each block


class Kind(IntEnum):
    # From the model.
    THINKING = auto()
    SAID = auto()
    CALL = auto()
    OTHER_REPLY = auto()
    # From the client.
    RESULT = auto()
    SYSTEM = auto()
    OTHER_INPUT = auto()
    # Text in the user's role. A wire calls all of it TYPED, and `clients` tells it apart.
    TYPED = auto()
    INSTRUCTION = auto()  # injected, and meant to last: project rules, a skill
    USER_ACTION = auto()  # what the user did other than speak: ran a `!command`, pressed Stop
    NOTICE = auto()  # injected, and of the moment: a task has ended, a file has changed
    OUTPUT = auto()  # a command's output, for an agent that calls no tools
    SUMMARY = auto()  # the client's own compaction
    ASIDE = auto()  # the client asking for something of its own, such as that summary

    @property
    def from_model(self) -> bool:
        return self <= Kind.OTHER_REPLY


# The texts that a cut leaves in view.
LASTING = (Kind.SAID, Kind.TYPED, Kind.INSTRUCTION, Kind.USER_ACTION, Kind.SUMMARY, Kind.ASIDE)


class Media(NamedTuple):
    mime: str
    base64: str


@dataclass(slots=True, eq=False)
class Item:
    kind: Kind
    place: tuple[int, int]  # message and block in the request; only its wire reads this
    text: str = ""
    call_id: str = ""
    name: str = ""
    args: Any = None
    failed: bool = False
    flags_failure: bool = False  # its wire has a field for that, which output cannot forge
    fixed: bool = False  # the API's rules forbid changing it or hiding its step
    is_finished_work: bool = False  # of a server's tool: its step may go if nothing else fits
    attachments: int = 0  # how many images, documents or recordings it holds or refers to
    media: tuple[Media, ...] = ()  # those of them that are inline, where its text leaves them out
    unseen_tokens: int = 0  # what it is taken to cost beyond its text
    extra_tokens: int = 0  # the part of `tokens` that only the provider's usage has shown
    configures: bool = False  # a system entry that holds more than text, such as a new tool
    expired: bool = False  # a system entry that the API no longer shows to the model
    transient: bool = False  # a system entry that mattered only when it was sent
    words: str = ""  # of a typed message, what the user typed
    key: str = ""  # the hash of the log up to and including it
    tokens: int = 0
    siblings: int = 1  # how many items its message has


class Act(Enum):
    READ = auto()
    DIFF = auto()
    EDIT = auto()
    WRITE = auto()
    SEARCH = auto()
    RUN = auto()
    POLL = auto()  # asks how a job in the background is getting on
    STOP = auto()  # ends such a job
    TODO = auto()  # replaces the whole to-do list
    TASK = auto()  # adds or updates one entry of it
    ASK = auto()
    SKILL = auto()
    DELEGATE = auto()  # starts a subagent
    REPORT = auto()  # fetches prose, such as a web page
    OTHER = auto()


class Change(NamedTuple):
    """Text that an edit tool or one hunk of a patch puts in a file. No shell command makes one."""

    path: str
    old: str = ""  # the text that it replaces; of a hunk, with the lines around it
    new: str = ""  # empty also where the call does not spell it out
    whole: bool = False  # `new` is all that the file then holds, as after a write or a deletion
    everywhere: bool = False  # each `old` is replaced, and not the only one


class Range(NamedTuple):
    """Lines of a file that a call asks for."""

    path: str
    first: int | None = 1  # None where the call does not tell
    last: int | None = None  # None is the end of the file
    numbered: bool | None = None  # whether they come with their numbers; None if it may be either


class FilePart(NamedTuple):
    """Consecutive lines of a file, as a result shows them."""

    path: str
    first: int | None  # None where their place in the file is not certain
    lines: tuple[str, ...]


class ToDo(NamedTuple):
    text: str
    status: str


@dataclass(frozen=True)
class Action:
    """What a call asks for, whichever client's tool it is.

    A path is absolute where the call says enough for that, and otherwise stays as it was written.
    """

    act: Act
    label: str  # the call in one line
    paths: tuple[str, ...] = ()  # the files that it reads, or that its `changes` are to
    span: str = ""  # the lines that a read names, if it names any
    ranges: tuple[Range, ...] = ()  # in order; empty unless the result holds nothing else
    changes: tuple[Change, ...] = ()
    searched: tuple[str, ...] = ()  # other words of it that may be paths. They are never shown
    commands: tuple[str, ...] = ()
    """Each program that a shell command starts, with its arguments, in order.

    Redirections, filters after a pipe, and commands such as `cd` and `echo` are left out.
    """
    purpose: str = ""  # of a shell command, in the model's words, where the tool asks for that
    checks: tuple[str, ...] = ()  # those of `commands` that test, lint or build
    folder: str = ""  # where its commands run, if it says and they all run in one
    job: str = ""  # the job that it polls or stops, or the task that it updates
    to_do: tuple[ToDo, ...] = ()

    @property
    def touched(self) -> tuple[str, ...]:
        return self.paths + self.searched


@dataclass(frozen=True)
class Outcome:
    """What the client says of a call. Nothing here is inferred from what a program printed."""

    failed: bool = False  # by the client's flag, its own refusal, or an exit status
    ran: bool = True  # false if the call was rejected or malformed, or waited in vain
    cleared: bool = False  # by the client, so how the call went is not known
    running: str = ""  # the id of the job that goes on in the background
    ended: bool = False  # the job that was polled or stopped is over
    parts: tuple[FilePart, ...] = ()
    user_words: str = ""  # an answer, a rejection or an approval
    trailer: str = ""  # words or instructions that the client appended, which must outlast it
    user_spoke: bool = False  # the trailer holds the user's words
    unchanged: bool = False  # a stub in place of a file that was read before
    task: str = ""  # the entry of the to-do list that the call made or changed
    preamble: int = 0  # how many lines of the client's own stand before the content


class JobReport(NamedTuple):
    """The client's news of a job in the background."""

    job: str
    status: str  # how it ended; empty if it goes on
    exit_code: int | None
    item: Item


@dataclass(slots=True, eq=False)
class Exchange:
    """A call with its result."""

    step: int
    call: Item
    result: Item
    action: Action
    outcome: Outcome

    @property
    def changes_files(self) -> bool:
        """Whether it is an edit that the client has carried out."""
        return bool(self.action.changes) and not self.outcome.failed

    @property
    def shows_file(self) -> bool:
        stub = self.outcome.unchanged or self.outcome.failed
        return self.action.act is Act.READ and bool(self.action.paths) and not stub


class Meaning(NamedTuple):
    """What the calls and notices of one step say."""

    exchanges: list[Exchange]
    reports: list[JobReport]


@dataclass(eq=False)
class Step:
    """One reply and what the client sent after it. Step 0 is the opening and has no reply."""

    number: int
    key: str = ""
    work_out: Callable[["Step"], Meaning] = lambda step: Meaning([], [])
    reply: list[Item] = field(default_factory=list)
    inputs: list[Item] = field(default_factory=list)
    lasting_tokens: int = 0  # of the texts that a cut leaves in view
    said_tokens: int = 0  # the part of those that is the agent's prose
    words: str = ""  # what the user typed after the reply
    only_results: bool = True
    has_calls: bool = False  # a command written in the reply counts, if its output follows

    def add(self, item: Item) -> None:
        (self.reply if item.kind.from_model else self.inputs).append(item)
        if item.kind in LASTING:
            self.lasting_tokens += item.tokens
        if item.kind is Kind.SAID:
            self.said_tokens += item.tokens
        if item.kind is Kind.TYPED:
            self.words = "\n".join(one.words for one in self.inputs if one.kind is Kind.TYPED)
        if item.kind > Kind.RESULT:
            self.only_results = False
        if item.kind in (Kind.CALL, Kind.OUTPUT):
            self.has_calls = True

    def __iter__(self) -> Iterator[Item]:
        yield from self.reply
        yield from self.inputs

    @cached_property
    def meaning(self) -> Meaning:
        """Worked out on first use, since most requests need only that of their newest step."""
        known: dict[str, Meaning] = vars(self)  # threads that race here must agree on one
        return known.setdefault("meaning", self.work_out(self))

    @cached_property
    def exchanges(self) -> list[Exchange]:
        return self.meaning.exchanges

    @property
    def said(self) -> str:
        return "\n".join(item.text for item in self.reply if item.kind is Kind.SAID).strip()

    def holds(self, *kinds: Kind) -> bool:
        return any(item.kind in kinds for item in self)


def exchanges(steps: list[Step]) -> list[Exchange]:
    return [exchange for step in steps for exchange in step.exchanges]
