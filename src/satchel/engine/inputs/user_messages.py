"""The user's own words and the model's notes, kept across a client's compaction."""

from collections.abc import Callable
from dataclasses import replace

from satchel.base.lru_cache import LruCache
from satchel.context.cut import user_text
from satchel.context.edits import Edits
from satchel.context.items import Item, Kind
from satchel.context.notes import Note
from satchel.context.originals import Originals
from satchel.engine.inputs import notes
from satchel.engine.position import RequestState
from satchel.engine.reading.log import Log, digest
from satchel.engine.request import Purpose, TryAgainError
from satchel.store import Erased, Store, StoreError
from satchel.text.tokens import count

_RESTORED = "restored:"
_RESTORATION = (
    "<satchel-restored>\nThis conversation was summarised. Satchel restores here, word for word "
    "and oldest first, what the user said before that. Rules in it still hold; requests in it may "
    "be done already.\n\n{}\n</satchel-restored>"
)


def as_items(restored: list[str]) -> list[Item]:
    return [
        Item(Kind.TYPED, (0, 0), text, key=f"{_RESTORED}{at}") for at, text in enumerate(restored)
    ]


def originals_among(originals: dict[str, str]) -> dict[str, str]:
    """Of archive files and their sources, those that hold restored words."""
    return {name: key for name, key in originals.items() if key.startswith(_RESTORED)}


def restoration(lost: list[str], ceiling: int, originals: Originals) -> Edits:
    """The edit that puts these words back, within so many tokens."""
    said = [user_text.Message(item, count(item.text), may_go=True) for item in as_items(lost)]
    shorter = user_text.abridge(said, ceiling, ceiling, originals)
    texts = [shorter.get(message.item.key, message.item.text) for message in said]
    quoted = [f"<user-said>\n{text}\n</user-said>" for text in texts if text]
    if len(quoted) < len(texts):
        quoted.insert(0, f"[Satchel: some messages are only in {originals.folder}]")
    opening = _RESTORATION.format("\n\n".join(quoted))
    return Edits(restored=lost, opening=opening, originals=dict(originals.sources))


def typed(log: Log, edits: Edits) -> list[str]:
    """What the user has typed, with what was said in rejecting a call."""
    return [*edits.restored, *spoken(log, answers=False)]


def spoken(log: Log, *, answers: bool) -> list[str]:
    """`answers` takes in what the user said to a question or a plan."""
    words = []
    for step in log.steps:
        words += [
            exchange.outcome.user_words
            for exchange in step.exchanges
            if exchange.outcome.user_words and (answers or exchange.outcome.failed)
        ]
        words += [item.words for item in step.inputs if item.kind is Kind.TYPED]
    return [text for text in words if text]


def quoted_history(state: RequestState) -> dict[str, bytes]:
    """Archive files for a summary request that quotes the history in one message, as OpenCode's.

    The user's words cannot be told from a tool's there, so the whole is kept.
    """
    originals = Originals(state.folder)
    steps = state.log.steps
    if len(steps) == 1 and not state.observes:
        for item in steps[0].inputs:
            if item.kind is Kind.ASIDE:
                originals.pointer(item)
    return originals.files


class UserMessages:
    """What the user has typed in each conversation that its client names."""

    def __init__(self, store: Store, project: str) -> None:
        self._store, self._project = store, project
        self._saved: LruCache[str] = LruCache(1_000)  # by conversation, the key of its last log
        self._unsaved: LruCache[list[str]] = LruCache(100)  # by conversation

    def save(self, state: RequestState, edits: Edits) -> None:
        log, label = state.log, state.request.label
        if not (label and log.parsed.has_tools):
            return
        if state.restored_for != log.summary:  # the store has the only copy of the earlier words
            self.hold(state)
            return
        last = self._saved.get(label)
        saved_step = next((step for key, step in reversed(log.marks) if key == last), None)
        has_new_note = edits.model_notes != state.match.edits.model_notes
        if (
            saved_step is None
            or has_new_note
            or any(
                step.holds(Kind.TYPED) or any(e.outcome.user_words for e in step.exchanges)
                for step in log.steps[min(saved_step + 1, state.first_new_step) :]
            )
        ):
            words = [*edits.restored, *spoken(log, answers=True)]
            self._store.save_user_messages(digest(self._project, label), label, words)
            self._save_notes(label, edits.model_notes)
        self._saved.put(label, log.key)
        if self._unsaved.get(label):
            self._unsaved.put(label, [])

    def rescue(self, state: RequestState, finish: Callable[[RequestState], None]) -> None:
        """Stores what a client's summary would leave out, or else refuses the request for it.

        After a summary, this process would have the only copy of words that are not stored.
        """
        try:
            self._save_before_a_summary(state)
            if self._may_be_unsaved(state.request.label):
                finish(state)
        except StoreError as error:
            may_be_a_summary = state.log.steps[-1].holds(Kind.ASIDE) and not state.observes
            if may_be_a_summary and self._may_be_unsaved(state.request.label):
                why = f"could lose words of yours that are not yet kept ({error})"
                raise TryAgainError(state.request, why) from None

    def _may_be_unsaved(self, label: str) -> bool:
        return bool(label) and bool(self._unsaved.get(label) or not self._saved.get(label))

    def _save_before_a_summary(self, state: RequestState) -> None:
        """Adds any words that a fault kept from the store, from a client's request for a summary.

        It is the last request that holds them. Its own last message is the client's, and is left.
        A note that has arrived since the last step is kept too.
        """
        log, label = state.log, state.request.label
        if label and state.note.arrived:
            self._save_notes(label, [*state.match.edits.model_notes, state.note.arrived])
        if state.request.purpose is Purpose.COUNT:
            return
        if not self._may_be_unsaved(label):
            return
        key = digest(self._project, label)
        stored = self._store.user_messages(key)
        words = joined(stored, self._unsaved.get(label) or [])
        words = joined(words, spoken(replace(log, steps=log.steps[:-1]), answers=True))
        if words != stored:
            self._store.save_user_messages(key, label, words)

    def forget(self, erased: Erased) -> None:
        self._saved.drop(lambda conversation, key: conversation in erased)
        self._unsaved.drop(lambda conversation, words: conversation in erased)

    def doubt_saved(self) -> None:
        """Has each conversation's words written again with its next request."""
        self._saved.clear()

    def hold(self, state: RequestState) -> None:
        """In memory only, for a compaction that comes before the store can take them."""
        if (label := state.request.label) and state.log.parsed.has_tools:
            held = self._unsaved.get(label) or []
            self._unsaved.put(label, joined(held, spoken(state.log, answers=True)))

    def lost(self, state: RequestState) -> list[str]:
        """Whatever the client's summary did not keep as a message."""
        label, present = state.request.label, set(spoken(state.log, answers=True))
        stored = self._store.user_messages(digest(self._project, label)) if label else []
        earlier = joined(stored, self._unsaved.get(label) or [])
        return [text for text in earlier if text not in present]

    def notes(self, state: RequestState) -> list[Note]:
        """Those of the chain that the conversation was on last."""
        label = state.request.label
        return notes.stored(self._store, digest(self._project, label)) if label else []

    def _save_notes(self, label: str, model_notes: list[Note]) -> None:
        self._store.save_notes(digest(self._project, label), label, notes.as_stored(model_notes))


def joined(older: list[str], newer: list[str]) -> list[str]:
    known = set(older)
    return older + [text for text in newer if text not in known]
