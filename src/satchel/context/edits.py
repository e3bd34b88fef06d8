"""Edits, and the view that they make of a log.

Edits are stored as rendered text and `view` alone applies them, so a later release with another
policy still sends the same bytes. A change to `view` is a change to the store's format.
"""

from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from pydantic import Field

from satchel.context.items import Item, Kind, Step
from satchel.context.notes import Note

PACK_TAG = "<satchel-state>"  # opens the note that ends a cut
STAND_IN_REPLY = "(Earlier work; see the state pack.)"
STAND_IN_THOUGHT = "(Thinking left out.)"


@dataclass
class Edits:
    """One decision, or several laid over each other. Keys are those of items and steps."""

    guide: str = ""  # appended to the system prompt
    restored: list[str] = field(default_factory=list)  # the user's words from before a compaction
    opening: str = ""  # those words, put before the first message
    known: dict[str, str] = field(default_factory=dict)  # memory and pins as last given, by source
    preface: str = ""  # those, put before the opening
    texts: dict[str, str] = field(default_factory=dict)  # item: the text in its place
    on_entry: dict[str, str] = field(default_factory=dict)  # result: the form first shown
    dropped: set[str] = field(default_factory=set)  # items that are left out
    left_out: set[str] = field(default_factory=set)  # steps whose reply and results are left out
    notes: dict[str, str] = field(default_factory=dict)  # step: text put after its results
    # The last step whose thinking is left out.
    drop_thinking_through: Annotated[str, Field(alias="bare_through")] = ""
    originals: dict[str, str] = field(default_factory=dict)  # archive file: its item or step
    # Places where the next cut is likely to find the view unchanged, each as the number of
    # replies before it. The best comes first.
    cache_points: list[int] = field(default_factory=list)
    deferred: dict[str, int] = field(default_factory=dict)  # tool: its definition's tokens
    deferred_note: str = ""  # names those tools, after the system prompt
    # All of this chain, oldest first. They show only where a text above holds them.
    model_notes: list[Note] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def hides(self, step: Step) -> bool:
        return step.key in self.left_out

    def __or__(self, later: "Edits") -> "Edits":
        """Sets and dicts add up, or are shared. A later text or list replaces the earlier one."""
        both = dict(vars(self))
        for name, new in vars(later).items():
            if new:
                both[name] = both[name] | new if isinstance(new, set | dict) else new
        return Edits(**both)


class Shown(NamedTuple):
    """An item as it came, an item with another text, or, with no item, a message of Satchel's."""

    item: Item | None
    text: str | None = None
    from_model: bool = False


# Stands before what is left of a step, so that its user messages join those before them.
SEAM = Shown(None, "")


def view(steps: list[Step], edits: Edits) -> list[Shown]:
    """What the model gets of these steps, under these edits."""
    shown: list[Shown] = []
    drops_thinking = bool(edits.drop_thinking_through)
    for step in steps:
        if step.key not in edits.left_out:
            shown += _reply(step, drops_thinking) + _inputs(step, edits, hidden=False)
        elif step.key in edits.notes or not step.only_results:
            _join(shown, _inputs(step, edits, hidden=True))
        drops_thinking = drops_thinking and step.key != edits.drop_thinking_through
    return shown


def _reply(step: Step, drops_thinking: bool) -> list[Shown]:
    reply = [
        Shown(item) for item in step.reply if not (drops_thinking and item.kind is Kind.THINKING)
    ]
    return reply if reply or not step.reply else [Shown(None, STAND_IN_THOUGHT, from_model=True)]


def _inputs(step: Step, edits: Edits, *, hidden: bool) -> list[Shown]:
    inputs = [
        Shown(item, edits.texts.get(item.key))
        for item in step.inputs
        if item.key not in edits.dropped and not (hidden and item.kind is Kind.RESULT)
    ]
    notes = [edits.preface, edits.opening] if step.number == 0 else []
    added = [Shown(None, note) for note in (*notes, edits.notes.get(step.key)) if note]
    if added:
        at = _place_for_note(inputs, opening=step.number == 0)
        inputs[at:at] = added
    return inputs


def _join(shown: list[Shown], inputs: list[Shown]) -> None:
    """Adds inputs with no reply before them. A system entry may not precede a user message."""
    if not inputs:
        return
    start = len(shown)
    while start and _is_system(shown[start - 1]):
        start -= 1
    start = start or len(shown)  # those that open the list are the system prompt
    pieces = [*shown[start:], *inputs]
    shown[start:] = [SEAM, *sorted(pieces, key=_is_system)]


def _is_system(piece: Shown) -> bool:
    return piece.item is not None and piece.item.kind is Kind.SYSTEM


def _place_for_note(inputs: list[Shown], opening: bool) -> int:
    """After the step's results, or after the system prompt where that opens the list."""
    kinds = [entry.item.kind if entry.item else None for entry in inputs]
    if opening:
        return next((at for at, kind in enumerate(kinds) if kind is not Kind.SYSTEM), len(kinds))
    return max((at + 1 for at, kind in enumerate(kinds) if kind is Kind.RESULT), default=0)
