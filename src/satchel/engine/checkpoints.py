"""What was decided for each request, found again by the hash of the log up to it.

Every request leaves a checkpoint, which names the layers of edits that it was sent with. A log
follows the deepest checkpoint on its own chain, so a later decision on another branch never
changes it.
"""

from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import or_
from typing import Annotated, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from satchel.base.lru_cache import LruCache
from satchel.context.edits import Edits
from satchel.context.lifetimes import Lifetimes
from satchel.context.timing import CostAccount
from satchel.engine.reading.log import Log, digest
from satchel.store import Erased, Store, StoreError
from satchel.text.secrets import KeyPrint

_NEAREST = 24
_BATCHES = (slice(None, -_NEAREST - 1, -1), slice(-_NEAREST - 1, None, -1))  # of a log's marks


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
class Checkpoint:
    """One request's decision. The fields, by their aliases, are part of the store's format."""

    conversation: str = ""
    unnamed: bool = False  # its client gave the conversation no id
    layers: tuple[str, ...] = ()  # their ids
    time: float = 0
    model: str = ""
    head: str = ""  # the hash of the system prompt and tools
    # What thinking was bound to before the last step, and after it.
    thinking_bindings: Annotated[tuple[str, ...], Field(alias="frames")] = ()
    summary: str = ""  # the key of the client's last summary, for which words have been restored
    ratio: float | None = None  # the provider's tokens for each of ours; None until it reports
    bindings_comparable: bool = False  # Satchel 0.1 hashed more into them
    refusals: tuple[tuple[float, int], ...] = ()  # time and size of the last two that a cut cured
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
    edits: Edits
    stored: str


@dataclass(frozen=True)
class Match:
    """The deepest checkpoint on a log's chain."""

    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    layers: tuple[Layer, ...] = ()
    step: int | None = None  # where in the log it was made; None if the log matches nothing
    exact: bool = False  # this very log has been sent before
    is_held: bool = False  # this process has it in memory

    @cached_property
    def edits(self) -> Edits:
        return merged(self.layers)


class _Held(NamedTuple):
    checkpoint: Checkpoint
    layers: tuple[Layer, ...]
    saved: bool  # if not, it is newer than whatever the store has


_CHECKPOINT, _EDITS = TypeAdapter(Checkpoint), TypeAdapter(Edits)


def layers_of(*all_edits: Edits) -> tuple[Layer, ...]:
    """One for each that is not empty."""
    layers = []
    for edits in filter(None, all_edits):
        stored = _EDITS.dump_json(edits, exclude_defaults=True, by_alias=True).decode()
        layers.append(Layer(digest(stored), edits, stored))
    return tuple(layers)


def merged(layers: tuple[Layer, ...]) -> Edits:
    return reduce(or_, (layer.edits for layer in layers), Edits())


class Checkpoints:
    """Recent ones are also held in memory, which carries a conversation through a store's fault."""

    def __init__(self, store: Store, namespace: str = "", *, is_alone: bool = True) -> None:
        """Unless it `is_alone`, what the store has may be newer than what it failed to save."""
        self._store, self._namespace, self._is_alone = store, namespace, is_alone
        self._recent: LruCache[_Held] = LruCache(400)
        self._layers: LruCache[Layer] = LruCache(2_000_000)  # characters

    def nearest(self, log: Log, label: str) -> tuple[list[str], set[str]]:
        """The keys that `find` asks for first, and the layers that it has in memory for them."""
        keys = [own for own, _, _ in self._places(log, label, _BATCHES[0])]
        held = next(filter(None, map(self._recent.get, keys)), None)
        return keys, {self._hold(layer).id for layer in held.layers} if held else set()

    def find(self, log: Log, label: str, *, use_store: bool = True) -> Match:
        for batch in _BATCHES:
            places = self._places(log, label, batch)
            stored = self._store.checkpoints([own for own, _, _ in places]) if use_store else {}
            for own, key, step in places:
                held = self._recent.get(own)
                found = held[:2] if held else None
                if own in stored and (held is None or held.saved or not self._is_alone):
                    found = self._load(stored[own])
                if found:
                    exact = key == log.key and step == len(log.steps) - 1
                    return Match(*found, step, exact, is_held=held is not None)
        return Match()

    def save(
        self,
        log: Log,
        label: str,
        checkpoint: Checkpoint,
        layers: tuple[Layer, ...],
        first_reply: str = "",
        *,
        overwrite: bool,
    ) -> bool:
        """False if one is stored for this log already, and may not be overwritten."""
        keys = self._keys(log, label, log.key, len(log.steps) - 1, first_reply)
        state = _CHECKPOINT.dump_json(checkpoint, by_alias=True).decode()
        stored = {layer.id: layer.stored for layer in layers}
        if not self._store.save(keys, checkpoint.conversation, state, stored, overwrite):
            return False
        self.hold(log, label, checkpoint, layers, first_reply, saved=True)
        return True

    def hold(
        self,
        log: Log,
        label: str,
        checkpoint: Checkpoint,
        layers: tuple[Layer, ...],
        first_reply: str = "",
        *,
        saved: bool = False,
    ) -> None:
        """In memory only."""
        for key in self._keys(log, label, log.key, len(log.steps) - 1, first_reply):
            self._recent.put(key, _Held(checkpoint, layers, saved))
        for layer in layers:
            self._hold(layer)

    def forget(self, erased: Erased) -> None:
        self._recent.drop(lambda key, held: held.checkpoint.conversation in erased)
        self._layers.clear()  # those of a held checkpoint stay with it

    def _hold(self, layer: Layer) -> Layer:
        return self._layers.put(layer.id, layer, len(layer.stored) + 500)

    def _places(self, log: Log, label: str, marks: slice) -> list[tuple[str, str, int]]:
        """Each key that a checkpoint may be under, with the hash and the step that it is for."""
        return [
            (own, key, step)
            for key, step in log.marks[marks]
            for own in self._keys(log, label, key, step, log.first_reply)
        ]

    def _keys(self, log: Log, label: str, key: str, step: int, first_reply: str) -> list[str]:
        """Two conversations can open with the same words, so an opening has narrower keys too."""
        narrow = [digest(key, label, first_reply)] if step == 0 and first_reply else []
        if step == 0:
            narrow.append(digest(key, label, log.thinking_bindings[0]))
        return [self._namespace + key for key in (*narrow, key)]

    def _load(self, state: str) -> tuple[Checkpoint, tuple[Layer, ...]]:
        try:
            checkpoint = _CHECKPOINT.validate_json(state)
            layers = {id_: self._layers.get(id_) for id_ in checkpoint.layers}
            missing = [id_ for id_, layer in layers.items() if layer is None]
            for id_, stored in (self._store.layers(missing) if missing else {}).items():
                layers[id_] = self._hold(Layer(id_, _EDITS.validate_json(stored), stored))
        except ValidationError as error:
            raise StoreError("the store holds a record that cannot be read") from error
        found = tuple(layer for id_ in checkpoint.layers if (layer := layers[id_]))
        if len(found) < len(checkpoint.layers):
            raise StoreError("the store has lost some edits")
        return checkpoint, found
