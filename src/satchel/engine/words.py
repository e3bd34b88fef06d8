"""The user's own words, kept across a client's compaction."""

import json

from satchel.context.edits import Edits
from satchel.context.items import Kind
from satchel.engine.log import Log, digest
from satchel.recent import Recent
from satchel.store.interface import Store

_RESTORED = (
    "<satchel-restored>\nThis conversation was summarised. Satchel restores here, word for word and "
    "oldest first, what the user said before that. Rules in it still hold; requests in it may "
    "be done already.\n\n{}\n</satchel-restored>"
)


def typed(log: Log, edits: Edits) -> list[str]:
    """What the user has typed, with what was said in rejecting a call. Steps must be explained."""
    return [*edits.restored, *_spoken(log, answers=False)]


def _spoken(log: Log, answers: bool) -> list[str]:
    words = []
    for step in log.steps:
        words += [
            exchange.outcome.user_words
            for exchange in step.exchanges
            if exchange.outcome.user_words and (answers or exchange.outcome.failed)
        ]
        words += [log.typed(item) for item in step.inputs if item.kind is Kind.TYPED]
    return [text for text in words if text]


class Words:
    """The words of each labelled conversation, as of its latest request."""

    def __init__(self, store: Store, project: str) -> None:
        self._store, self._project = store, project
        self._saved: Recent[str] = Recent(1_000)

    def save(self, log: Log, label: str, edits: Edits, new_from: int) -> None:
        """`new_from` is the first step that the last request did not hold."""
        log.explain(new_from)
        spoke = any(
            step.holds(Kind.TYPED) or any(e.outcome.user_words for e in step.exchanges)
            for step in log.steps[new_from:]
        )
        last = self._saved.get(label)
        if spoke or last is None or not any(key == last for key, _ in reversed(log.marks)):
            log.explain()
            words = [*edits.restored, *_spoken(log, answers=True)]
            self._store.set_fact(self._key(label), json.dumps(words), label)
        self._saved.put(label, log.key)

    def restore(self, log: Log, label: str) -> Edits:
        """Edits that bring back whatever the client's summary did not keep as a message."""
        earlier = json.loads(self._store.fact(self._key(label)) or "[]")
        log.explain()
        present = set(_spoken(log, answers=True))
        lost = [text for text in earlier if text not in present]
        quoted = "\n\n".join(f"<user-said>\n{text}\n</user-said>" for text in lost)
        return Edits(restored=lost, opening=_RESTORED.format(quoted)) if lost else Edits()

    def forget(self) -> None:
        self._saved.clear()

    def _key(self, label: str) -> str:
        return f"words:{digest(self._project, label)}"
