"""Guesses where a model would have had to fetch something that was hidden."""

from satchel.clients.tools import arguments
from satchel.context.edits import view
from satchel.context.items import Item, Kind
from satchel.engine import Prepared
from satchel.engine.checkpoints import merged
from satchel.engine.log import call_text
from satchel.text.terms import names_in

_TELLING_LINE = 20


class LookUps:
    """A reply needs a look-up if its calls reuse a name or a line that was no longer in view."""

    def __init__(self) -> None:
        self._calls: dict[str, str] = {}

    def needed(self, prepared: Prepared) -> bool:
        """Judges the newest reply in this request by the view that it answered."""
        situation = prepared.situation
        if not situation or situation.past.step != len(situation.log.steps) - 2:
            return False
        *earlier, last = situation.log.steps
        edits = merged(situation.past.layers)
        calls = "\n".join(self._text(item) for item in last.reply if item.kind is Kind.CALL)
        if not (calls and (edits.texts or edits.folded)):
            return False
        lines = {line.strip().lstrip("+-").strip() for line in calls.split("\n")}
        facts = names_in(calls) | {line for line in lines if len(line) >= _TELLING_LINE}
        shown = view(earlier, edits)
        seen = "\n".join(
            self._text(item) if item and text is None else text or "" for item, text, _ in shown
        )
        # Only free text counts: a call's own field names and options repeat without being needed.
        missing = [
            fact for fact in facts if fact not in seen and not self._is_field(fact, last.reply)
        ]
        whole = "\n".join(self._text(item) for step in earlier for item in step) if missing else ""
        return any(fact in whole for fact in missing)

    def _is_field(self, fact: str, reply: list[Item]) -> bool:
        calls = [item for item in reply if item.kind is Kind.CALL]
        fields = {name for call in calls for name in (call.name, *arguments(call.args))}
        return fact.partition(":")[0] in fields

    def _text(self, item: Item) -> str:
        if item.kind is not Kind.CALL:
            return item.text
        return self._calls.get(item.key) or self._calls.setdefault(item.key, call_text(item))
