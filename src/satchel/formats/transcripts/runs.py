"""What every reader returns: a run, and the requests in it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from satchel.base.errors import SatchelError
from satchel.base.models import Usage
from satchel.formats.wire import UNKNOWN_SHAPE, WIRES
from satchel.text.jsonio import Json


class TranscriptError(SatchelError):
    """A file cannot be read as a transcript. The message is the cause, in one line."""


@contextmanager
def reading_requests() -> Iterator[None]:
    """A reader checks the fields that it uses. The rest are checked when a wire reads them."""
    try:
        yield
    except UNKNOWN_SHAPE as error:
        raise TranscriptError(f"a message has a shape that its API refuses ({error})") from None


class History:
    """An immutable list of messages that shares its storage with the histories that extend it."""

    def __init__(self, messages: Iterable[Json] = ()) -> None:
        self._messages = list(messages)
        self._length = len(self._messages)

    def __len__(self) -> int:
        return self._length

    def __eq__(self, other: object) -> bool:
        return isinstance(other, History) and self.messages() == other.messages()

    def messages(self) -> list[Json]:
        return self._messages[: self._length]

    def plus(self, messages: Iterable[Json]) -> "History":
        """A longer history. Only a fork, the second extension of one history, copies."""
        longer = History()
        forks = self._length < len(self._messages)
        longer._messages = self.messages() if forks else self._messages
        longer._messages.extend(messages)
        longer._length = len(longer._messages)
        return longer


@dataclass
class Turn:
    """One request that the client made, with the usage that the provider reported for it."""

    time: float
    """When the request was sent, in epoch seconds."""
    model: str
    sent: History
    system: str = ""
    usage: Usage = field(default_factory=lambda: Usage(0))
    """Its `prompt` is 0 if the transcript records none."""
    reply_id: str = ""
    """What names the reply in every copy and fork of the transcript. Empty if nothing does."""
    compaction: bool = False
    """This request is the client's own summary call."""
    after_compaction: bool = False
    """This is the first request after the client compacted."""

    @property
    def history(self) -> list[Json]:
        """The request's `messages` or `input`. Turns share these objects: do not change them."""
        return self.sent.messages()


@dataclass
class Run:
    """One session of one client, with its requests in the order in which they were recorded."""

    path: str
    client: str
    wire: str
    session: str = ""
    turns: list[Turn] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """One line for each part of the file that was skipped."""
    scripted: bool = False
    parent: str = ""
    """The session that started this one as a subagent. Empty if none did."""
    branch: str = ""
    stretches: list[list[Json]] = field(default_factory=list)
    """The whole history before each compaction, and then at the end, with its last reply."""
    times: dict[int, float] = field(default_factory=dict)
    """When each block of those histories was written, or each item of Codex's, by its `id`."""
    origin: str = ""
    """The client's own name for how it was started, which tells print mode. Empty if unknown."""

    def first_call(self, at: int) -> str:
        """The id of the first call in the reply to this request. Empty if it made none."""
        turn, *later = self.turns[at : at + 2]
        after = later[0].history if later else next(reversed(self.stretches), [])
        wire = WIRES[self.wire]
        parsed = wire.read(wire.recorded_request(after[len(turn.sent) :]))
        return next((item.call_id for item in parsed.items if item.call_id), "") if parsed else ""


class SeenRequests:
    """A fork or a resumed session copies its origin's requests, which were billed only once."""

    def __init__(self) -> None:
        self._keys: set[tuple[str, int, int]] = set()

    def add(self, run: Run) -> set[int]:
        """Returns the places of the run's turns that an earlier run had too."""
        keys = {
            at: (turn.reply_id, turn.usage.prompt, turn.usage.read)
            for at, turn in enumerate(run.turns)
            if turn.reply_id
        }
        copies = {at for at, key in keys.items() if key in self._keys}
        self._keys.update(keys.values())
        return copies
