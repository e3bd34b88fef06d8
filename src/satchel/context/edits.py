"""Edits, and the view that they make of a log.

Edits are stored as rendered text and `view` alone applies them, so a later release with another
policy still sends the same bytes. A change to `view` is a change to the store's format.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from satchel.context.items import Item, Kind, Step

STAND_IN_REPLY = "(Earlier work; see the state pack.)"
STAND_IN_THOUGHT = "(Thinking left out.)"
STAND_IN_RESULTS = "(Results left out.)"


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
    folded: dict[str, str] = field(default_factory=dict)  # step: the reply that may stand in
    notes: dict[str, str] = field(default_factory=dict)  # step: text put after its results
    bare_through: str = ""  # the last step whose thinking is left out
    originals: dict[str, str] = field(default_factory=dict)  # archive file: its item or step

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __or__(self, later: "Edits") -> "Edits":
        return Edits(
            guide=later.guide or self.guide,
            restored=later.restored or self.restored,
            opening=later.opening or self.opening,
            known=self.known | later.known,
            preface=later.preface or self.preface,
            texts=self.texts | later.texts,
            on_entry=self.on_entry | later.on_entry,
            dropped=self.dropped | later.dropped,
            folded=self.folded | later.folded,
            notes=self.notes | later.notes,
            bare_through=later.bare_through or self.bare_through,
            originals=self.originals | later.originals,
        )


class Shown(NamedTuple):
    """An item as it came, an item with another text, or, with no item, a message of Satchel's."""

    item: Item | None
    text: str | None = None
    from_model: bool = False


def view(steps: list[Step], edits: Edits) -> list[Shown]:
    shown: list[Shown] = []
    bare = bool(edits.bare_through)
    for step in steps:
        folded = step.key in edits.folded
        if folded and step.only_results and step.key not in edits.notes:
            bare = bare and step.key != edits.bare_through
            continue
        notes = [edits.preface, edits.opening] * (step.number == 0) + [
            edits.notes.get(step.key, "")
        ]
        added = [Shown(None, note) for note in notes if note]
        inputs = [
            Shown(item, edits.texts.get(item.key))
            for item in step.inputs
            if item.key not in edits.dropped and not (folded and item.kind is Kind.RESULT)
        ]
        if added:
            at = _place_for_note(inputs, opening=step.number == 0)
            inputs[at:at] = added
        if not folded:
            reply = [Shown(i) for i in step.reply if not (bare and i.kind is Kind.THINKING)]
            shown += reply if reply or not step.reply else [Shown(None, STAND_IN_THOUGHT, True)]
        elif inputs:
            # Roles keep alternating, and a system entry still follows a user message.
            shown.append(Shown(None, edits.folded[step.key] or STAND_IN_REPLY, from_model=True))
            if inputs[0].item and inputs[0].item.kind is Kind.SYSTEM:
                shown.append(Shown(None, STAND_IN_RESULTS))
        shown += inputs
        bare = bare and step.key != edits.bare_through
    return shown


def _place_for_note(inputs: list[Shown], opening: bool) -> int:
    """After the step's results, or after the system prompt where that opens the list."""
    kinds = [entry.item.kind if entry.item else None for entry in inputs]
    if opening:
        return next((at for at, kind in enumerate(kinds) if kind is not Kind.SYSTEM), len(kinds))
    return max((at + 1 for at, kind in enumerate(kinds) if kind is Kind.RESULT), default=0)
