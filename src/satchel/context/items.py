"""The log as the core sees it. An item describes a piece of the request; it never replaces it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import Any, NamedTuple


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
    NOTICE = auto()  # injected, and of the moment: a task has ended, a file has changed
    SUMMARY = auto()  # the client's own compaction
    ASIDE = auto()  # the client asking for something of its own, such as that summary

    @property
    def from_model(self) -> bool:
        return self <= Kind.OTHER_REPLY


SPOKEN = (Kind.TYPED, Kind.INSTRUCTION, Kind.SUMMARY, Kind.ASIDE)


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
    media: tuple[Media, ...] = ()
    unseen_tokens: int = 0  # what it costs beyond its text
    key: str = ""  # the hash of the log up to and including it
    tokens: int = 0
    siblings: int = 1  # how many items its message has

    @property
    def text_key(self) -> str:
        """For caches of what is in the text. `key` ignores reminders, which come and go."""
        return f"{self.key}:{hash(self.text)}"


class Act(Enum):
    READ = auto()
    DIFF = auto()
    EDIT = auto()
    WRITE = auto()
    SEARCH = auto()
    RUN = auto()
    TODO = auto()  # replaces the whole to-do list
    TASK = auto()  # adds or updates one entry of it
    ASK = auto()
    SKILL = auto()
    REPORT = auto()  # prose that the agent asked for: a subagent's answer, a web page
    OTHER = auto()


@dataclass(frozen=True)
class Action:
    """What a call does, whichever client's tool it is."""

    act: Act
    label: str  # the call in one line
    paths: tuple[str, ...] = ()
    span: str = ""  # the lines that a read names, if it names any
    changes: tuple[tuple[str, str], ...] = ()  # path, and a line that says what changed where
    written: str = ""  # the lines that an edit leaves, with "…" between its hunks
    searched: tuple[str, ...] = ()  # other paths that it names
    fields: tuple[str, ...] = ()  # the names of its arguments
    to_do: tuple[str, ...] = ()  # the open entries of a to-do list

    @property
    def touched(self) -> tuple[str, ...]:
        return self.paths + self.searched


@dataclass(frozen=True)
class Outcome:
    """What a result says."""

    failed: bool = False
    line: str = ""  # the error, or a test run's verdict
    user_words: str = ""  # an answer, a rejection or an approval
    trailer: str = ""  # words or instructions that the client appended, which must outlast it
    unchanged: bool = False  # a stub in place of a file that was read before
    task: str = ""  # the entry of the to-do list that the call made or changed
    task_done: bool = False
    preamble: int = 0  # how many lines of the client's own stand before the content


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
        failed_edit = self.outcome.failed and self.action.act is not Act.RUN
        return bool(self.action.changes) and not failed_edit

    @property
    def plans(self) -> bool:
        return self.action.act in (Act.TODO, Act.TASK)

    @property
    def shows_file(self) -> bool:
        stub = self.outcome.unchanged or self.outcome.failed
        return self.action.act is Act.READ and bool(self.action.paths) and not stub


@dataclass(slots=True, eq=False)
class Step:
    """One reply and what the client sent after it. Step 0 is the opening and has no reply."""

    number: int
    key: str = ""
    reply: list[Item] = field(default_factory=list)
    inputs: list[Item] = field(default_factory=list)
    exchanges: list[Exchange] = field(default_factory=list)
    explained: bool = False  # `exchanges` is filled in
    spoken: int = 0  # tokens of what a cut leaves alone: messages and instructions
    only_results: bool = True

    def add(self, item: Item) -> None:
        (self.reply if item.kind.from_model else self.inputs).append(item)
        self.spoken += item.tokens * (item.kind in SPOKEN)
        self.only_results &= item.kind <= Kind.RESULT

    def __iter__(self) -> Iterator[Item]:
        yield from self.reply
        yield from self.inputs

    @property
    def said(self) -> str:
        return "\n".join(item.text for item in self.reply if item.kind is Kind.SAID).strip()

    @property
    def has_calls(self) -> bool:
        return any(item.kind is Kind.CALL for item in self.reply)

    def holds(self, *kinds: Kind) -> bool:
        return any(item.kind in kinds for item in self)


def exchanges(steps: list[Step]) -> list[Exchange]:
    return [exchange for step in steps for exchange in step.exchanges]
