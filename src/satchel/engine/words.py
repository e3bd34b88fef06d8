"""The user's own words, kept across a client's compaction."""

from satchel.context.budget import Budget
from satchel.context.cut import user_text
from satchel.context.edits import Edits
from satchel.context.items import Item, Kind
from satchel.context.originals import Originals
from satchel.engine.log import Log, digest
from satchel.lru_cache import LruCache
from satchel.settings import Context
from satchel.store.interface import Store
from satchel.text.tokens import count

RESTORED = "restored:"
_RESTORATION = (
    "<satchel-restored>\nThis conversation was summarised. Satchel restores here, word for word "
    "and oldest first, what the user said before that. Rules in it still hold; requests in it may "
    "be done already.\n\n{}\n</satchel-restored>"
)


def as_items(restored: list[str]) -> list[Item]:
    return [
        Item(Kind.TYPED, (0, 0), text, key=f"{RESTORED}{at}") for at, text in enumerate(restored)
    ]


def restoration(lost: list[str], budget: Budget, options: Context, originals: Originals) -> Edits:
    """The edit that puts these words back, within the budget for history."""
    said = [user_text.Message(item, count(item.text), may_go=True) for item in as_items(lost)]
    ceiling = int(budget.room * options.history_share)
    shorter = user_text.abridge(said, ceiling, ceiling, originals)
    texts = [shorter.get(message.item.key, message.item.text) for message in said]
    quoted = [f"<user-said>\n{text}\n</user-said>" for text in texts if text]
    if len(quoted) < len(texts):
        quoted.insert(0, f"[Satchel: some messages are only in {originals.folder}]")
    opening = _RESTORATION.format("\n\n".join(quoted))
    return Edits(restored=lost, opening=opening, originals=dict(originals.sources))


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
        words += [item.words for item in step.inputs if item.kind is Kind.TYPED]
    return [text for text in words if text]


class Words:
    """The words of each labelled conversation, as of its latest request."""

    def __init__(self, store: Store, project: str) -> None:
        self._store, self._project = store, project
        self._saved: LruCache[str] = LruCache(1_000)

    def save(self, log: Log, label: str, edits: Edits, new_from: int) -> None:
        """`new_from` is the first step that the last request did not hold."""
        log.classify(new_from)
        spoke = any(
            step.holds(Kind.TYPED) or any(e.outcome.user_words for e in step.exchanges)
            for step in log.steps[new_from:]
        )
        last = self._saved.get(label)
        if spoke or last is None or not any(key == last for key, _ in reversed(log.marks)):
            log.classify()
            words = [*edits.restored, *_spoken(log, answers=True)]
            self._store.save_user_messages(self._key(label), label, words)
        self._saved.put(label, log.key)

    def lost(self, log: Log, label: str) -> list[str]:
        """Whatever the client's summary did not keep as a message."""
        earlier = self._store.user_messages(self._key(label))
        log.classify()
        present = set(_spoken(log, answers=True))
        return [text for text in earlier if text not in present]

    def forget(self) -> None:
        self._saved.clear()

    def _key(self, label: str) -> str:
        return digest(self._project, label)
