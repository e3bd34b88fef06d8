"""Guesses where a model would have had to fetch something that was hidden."""

from satchel.context.edits import Edits, view
from satchel.context.items import Item, Kind, Step
from satchel.engine import Prepared
from satchel.formats.clients import arguments
from satchel.text.terms import names_in

_TELLING_LINE = 20


class LookUps:
    """A reply needs a look-up if its calls reuse a name or a line that was no longer in view.

    The look-up fetches the latest pieces that hold them, and those stay until the next cut
    or compaction.
    """

    def __init__(self) -> None:
        self._fetched: list[Item] = []
        self._layers: tuple[str, ...] = ()  # under which the rest was worked out
        self._hidden: list[Item] = []  # the latest first
        self._hidden_text = ""

    @property
    def carried(self) -> int:
        return sum(item.tokens for item in self._fetched)

    def forget(self) -> None:
        self._fetched = []

    def fetch(self, prepared: Prepared) -> int:
        """The tokens that the newest reply in this request would have had to fetch first."""
        state = prepared.state
        if not state or state.match.step != len(state.log.steps) - 2:
            return 0
        *earlier, last = state.log.steps
        edits = state.match.edits
        calls = [item for item in last.reply if item.kind is Kind.CALL]
        if not (calls and (edits.texts or edits.left_out)):
            return 0
        if self._layers != state.match.checkpoint.layers:
            self._layers = state.match.checkpoint.layers
            self._find_hidden(earlier, edits)
        missing = {fact for fact in self._facts(calls) if fact in self._hidden_text}
        if not missing:
            return 0
        pieces = state.log.view(edits)[: -len([*last])][::-1]  # most facts stand near the end
        shown = [i.text if i and text is None else text or "" for i, text, _ in pieces]
        seen = "\n".join([*shown, *(item.text for item in self._fetched)])
        missing = {fact for fact in missing if fact not in seen}
        before = self.carried
        for item in self._hidden if missing else ():
            if found := {fact for fact in missing if fact in item.text}:
                self._fetched.append(item)
                missing -= found
        return self.carried - before

    def _find_hidden(self, steps: list[Step], edits: Edits) -> None:
        whole = {item for item, text, _ in view(steps, edits) if text is None}
        self._hidden = [item for step in reversed(steps) for item in step if item not in whole]
        self._hidden_text = "\n".join(item.text for item in self._hidden)

    def _facts(self, calls: list[Item]) -> set[str]:
        """Only free text counts: a call's own field names repeat without being needed."""
        text = "\n".join(call.text for call in calls)
        lines = {line.strip().lstrip("+-").strip() for line in text.split("\n")}
        facts = names_in(text) | {line for line in lines if len(line) >= _TELLING_LINE}
        fields = {name for call in calls for name in (call.name, *arguments(call.args))}
        return {fact for fact in facts if fact.partition(":")[0] not in fields}
