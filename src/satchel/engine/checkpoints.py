"""What was decided for each request, found again by the hash of the log up to it.

Every request leaves a checkpoint, which names the layers of edits that it was sent with. A log
follows the deepest checkpoint on its own chain, so a later decision on another branch never
changes it.
"""

from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce
from operator import or_
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from satchel.base.lru_cache import LruCache
from satchel.context.budget import Budget
from satchel.context.edits import Edits
from satchel.context.timing import CostAccount, Outlook
from satchel.engine.reading.log import Log
from satchel.store import (
    Changes,
    Erased,
    Loaded,
    Store,
    StoredCheckpoint,
    StoreError,
    Wanted,
    digest,
)
from satchel.text.secrets import KeyPrint

_NEAREST = 24  # of a log's marks are looked up first, and the rest only if none of them is found


@dataclass(frozen=True)
class NoteState:
    """Where a chain stands with the model's notes. The fields are part of the store's format."""

    asked: str = ""  # the key of the note that was planned last, and is not yet taken in
    asked_in: str = ""  # the conversation that planned it, of which this may be a fork
    settled_at: int = 0  # the step of the last note that came or failed since a cut, or else 0
    cut_waits: str = ""  # the reason of a cut that waits for a note
    await_a_result: bool = False  # the notes have outlasted a compaction, and are not in view
    reads_cache: bool = False  # the last reply reported that


@dataclass(frozen=True)
class Lifetimes:
    """What is to be cached for an hour. The fields are part of the store's format."""

    long_head: bool = False  # the system prompt and tools
    long_history: bool = False  # the messages too
    paused_at: int = 0  # the size of the log at the last pause that outlasted a short cache


@dataclass(frozen=True)
class Checkpoint:
    """One request's decision. The fields, by their aliases, are part of the store's format."""

    conversation: str = ""
    unnamed: bool = False  # its client gave the conversation no id
    layers: tuple[str, ...] = ()  # their ids
    time: float = 0
    model: str = ""
    head: str = ""  # the hash of the system prompt and tools
    # What thinking was bound to before the last step, and after it. Empty if that is not known.
    thinking_bindings: Annotated[tuple[str, ...], Field(alias="frames")] = ()
    summary: str = ""  # the key of the client's last summary, for which words have been restored
    ratio: float | None = None  # the provider's tokens for each of ours; None until it reports
    refusals: tuple[tuple[float, int], ...] = ()  # time and size of the last two that a cut cured
    prompt_counts: tuple[int, ...] = ()  # see `truncation.py`
    extra_tokens: dict[str, int] = field(default_factory=dict)  # item: what its media added
    account: Annotated[CostAccount, Field(alias="meter")] = field(default_factory=CostAccount)
    cut: str = ""  # why the request was a cut; empty if it was not
    uncut: tuple[int, int] = (0, 0)  # the view before its cut, and the part of it in the cache
    cold: bool = False  # nothing of the history was in the cache
    lifetimes: Lifetimes = field(default_factory=Lifetimes)
    page: str = ""  # the id of the page that describes its view
    categories: dict[str, int] = field(default_factory=dict)  # that view's size, in our tokens
    saving: float = 0  # by this request, in fresh input tokens
    notes: NoteState = field(default_factory=NoteState)
    key_prints: tuple[KeyPrint, ...] = ()  # of every key that its chain has carried
    results_kept: int = 0  # the store has the results of so many steps


@dataclass(frozen=True)
class Layer:
    """Edits as they are stored: as JSON, under its hash."""

    id: str
    edits: Edits = field(compare=False)
    stored: str = field(compare=False)


@dataclass(frozen=True)
class Held:
    """A checkpoint in memory, with the layers that it names."""

    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    layers: tuple[Layer, ...] = ()
    is_stored: bool = field(default=False, kw_only=True)  # the store has just given or taken it

    @property
    def edits(self) -> Edits:
        """They are shared between requests, and are not to be changed."""
        return _laid_over_each_other(self.layers)


@lru_cache(maxsize=16)
def _laid_over_each_other(layers: tuple[Layer, ...]) -> Edits:
    return reduce(or_, (layer.edits for layer in layers), Edits())


@dataclass(frozen=True)
class Match(Held):
    """The deepest checkpoint on a log's chain."""

    step: int | None = None  # where in the log it was made; None if the log matches nothing
    exact: bool = False  # this very log has been sent before
    is_held: bool = False  # this process has it in memory


@dataclass(frozen=True)
class Decision(Held):
    """The checkpoint of the request at hand."""

    files: dict[str, bytes] = field(default_factory=dict)  # to archive first, by name
    budget: Budget | None = None  # None where nothing new was decided
    outlook: Outlook = field(default_factory=Outlook)

    def amended(self, **fields: Any) -> "Decision":
        """The same, with these fields of its checkpoint changed."""
        return replace(self, checkpoint=replace(self.checkpoint, **fields))


class _Place(NamedTuple):
    """A key that a checkpoint may be under."""

    key: str
    step: int
    exact: bool  # it stands for the whole log


_CHECKPOINT = TypeAdapter(Checkpoint)
_EDITS = TypeAdapter(Edits)


def layers_of(*all_edits: Edits) -> tuple[Layer, ...]:
    """One for each that is not empty."""
    layers = []
    for edits in filter(None, all_edits):
        stored = _EDITS.dump_json(edits, exclude_defaults=True, by_alias=True).decode()
        layers.append(Layer(digest(stored), edits, stored))
    return tuple(layers)


class Checkpoints:
    """Finds and stores the checkpoints of one kind of chain: the managed, or the observed.

    Copies of recent ones spare reading their layers again, and serve while the store is away.
    """

    def __init__(self, namespace: str = "") -> None:
        self._namespace = namespace
        self._unsaved: LruCache[Held] = LruCache(400)  # those that the store has not taken
        self._recent: LruCache[Held] = LruCache(400)
        # Only the last of each conversation, so that busy ones do not crowd out an idle one.
        self._last: LruCache[Held] = LruCache(400)

    def find(self, store: Store, wanted: Wanted, log: Log) -> tuple[Match, Loaded]:
        """The deepest checkpoint on the log's chain, and all that was loaded along with it."""
        match, loaded = self._among(store, wanted, self._places(log, log.marks[-_NEAREST:]))
        older = log.marks[:-_NEAREST] if match.step is None else []
        if older:
            match, _ = self._among(store, Wanted(), self._places(log, older))
        return match, loaded

    def in_memory(self, log: Log) -> Match:
        """The deepest one that this process holds."""
        return self._first_held(self._places(log, log.marks))

    def commit(
        self, store: Store, changes: Changes, log: Log, held: Held, had: Held, first_reply: str = ""
    ) -> bool:
        """Whether the log's checkpoint was stored with the changes. If not, another's stands.

        The layers of `had` are not sent again, if the store is known to have them.
        """
        keys = self._keys(log, log.key, len(log.steps) - 1, first_reply)
        text = _CHECKPOINT.dump_json(held.checkpoint, by_alias=True).decode()
        known = had.checkpoint.layers if had.is_stored else ()
        layers = {layer.id: layer.stored for layer in held.layers if layer.id not in known}
        if not store.commit(replace(changes, checkpoint=StoredCheckpoint(keys, text, layers))):
            return False
        conversation = held.checkpoint.conversation
        self._last.drop(lambda key, older: older.checkpoint.conversation == conversation)
        copy = Held(held.checkpoint, held.layers)
        for key in keys:
            self._recent.put(key, copy)
            self._last.put(key, copy)
            self._unsaved.pop(key)
        return True

    def hold(self, log: Log, held: Held, first_reply: str = "") -> None:
        """Keeps the log's checkpoint in memory alone, for the next request to go on from."""
        for key in self._keys(log, log.key, len(log.steps) - 1, first_reply):
            self._unsaved.put(key, Held(held.checkpoint, held.layers))

    def forget(self, erased: Erased) -> None:
        _laid_over_each_other.cache_clear()
        for copies in (self._unsaved, self._recent, self._last):
            copies.drop(lambda key, held: held.checkpoint.conversation in erased)

    def _among(self, store: Store, wanted: Wanted, places: list[_Place]) -> tuple[Match, Loaded]:
        keys = [place.key for place in places]
        layers = {layer.id: layer for layer in self._first_held(places).layers}
        loaded = store.load(replace(wanted, checkpoints=keys, held_layers=layers))
        if loaded.checkpoint is None:
            return self._first_held(places), loaded
        at = keys.index(loaded.checkpoint.keys[0])
        key, step, exact = places[at]
        # What we failed to save is newer than the store's, unless another replica has been at work.
        ours_is_newer = self._unsaved.get(key) is not None and not store.is_shared
        deeper = self._first_held(places[: at + 1] if ours_is_newer else places[:at])
        if deeper.step is not None:
            return deeper, loaded
        found = _read(loaded.checkpoint, layers)
        is_held = self._held(key) is not None
        return Match(*found, step, exact, is_held=is_held, is_stored=True), loaded

    def _first_held(self, places: list[_Place]) -> Match:
        for key, step, exact in places:
            if held := self._held(key):
                return Match(held.checkpoint, held.layers, step, exact, is_held=True)
        return Match()

    def _held(self, key: str) -> Held | None:
        return self._unsaved.get(key) or self._recent.get(key) or self._last.get(key)

    def _places(self, log: Log, marks: list[tuple[str, int]]) -> list[_Place]:
        """The places of these marks, the deepest first."""
        end = (log.key, len(log.steps) - 1)
        return [
            _Place(key, step, (mark, step) == end)
            for mark, step in reversed(marks)
            for key in self._keys(log, mark, step, log.first_reply)
        ]

    def _keys(self, log: Log, mark: str, step: int, first_reply: str) -> list[str]:
        """A mark's keys. Conversations can open with the same words, so an opening has several."""
        if step > 0:
            return [self._namespace + mark]
        keys = [digest(mark, log.label, first_reply)] if first_reply else []
        keys += [digest(mark, log.label, log.thinking_bindings[0]), mark]
        return [self._namespace + key for key in keys]


def _read(stored: StoredCheckpoint, held: dict[str, Layer]) -> tuple[Checkpoint, tuple[Layer, ...]]:
    layers = dict(held)
    try:
        checkpoint = _CHECKPOINT.validate_json(stored.text)
        for id_, text in stored.layers.items():
            layers[id_] = Layer(id_, _EDITS.validate_json(text), text)
        return checkpoint, tuple(layers[id_] for id_ in checkpoint.layers)
    except (ValidationError, KeyError) as error:
        raise StoreError("the store holds a record that cannot be read") from error
