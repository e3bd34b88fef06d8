"""What the store could not take. It is the only thing that an engine alone knows.

It carries a conversation through a fault, until a later request's commit replaces it. All else that
an engine holds of a conversation is a copy, whose loss costs only time.
"""

from dataclasses import replace

from satchel.base.lru_cache import LruCache
from satchel.engine.checkpoints import Held
from satchel.engine.inputs.user_messages import joined
from satchel.store import ConversationState, Erased, KeptWarm


class Unsaved:
    def __init__(self) -> None:
        self.checkpoints: LruCache[Held] = LruCache(400)  # by key
        self._words: LruCache[list[str]] = LruCache(100)  # these three by conversation
        self._kept_warm: LruCache[KeptWarm] = LruCache(1_000)
        self._saved_through: LruCache[str] = LruCache(1_000)

    def over(self, conversation: str, stored: ConversationState) -> ConversationState:
        """The stored state, with what the store lacks of it."""
        if words := self._words.get(conversation):
            stored = replace(stored, words=joined(stored.words, words))
        if kept_warm := self._kept_warm.get(conversation):
            stored = replace(stored, kept_warm=max(stored.kept_warm, kept_warm))
        return stored

    def hold_kept_warm(self, conversation: str, kept_warm: KeptWarm) -> None:
        self._kept_warm.put(conversation, kept_warm)

    def hold_words(self, conversation: str, words: list[str]) -> None:
        self._words.put(conversation, joined(self._words.get(conversation) or [], words))
        self.doubt_words(conversation)

    def doubt_words(self, conversation: str) -> None:
        self._saved_through.pop(conversation)

    def settle_words(self, conversation: str, log_key: str) -> None:
        """Notes that the store has all of the conversation's words, up to the end of this log."""
        self._words.pop(conversation)
        self._saved_through.put(conversation, log_key)

    def saved_through(self, conversation: str) -> str | None:
        """The key of that log. None if this or an earlier process may have failed to save some."""
        return self._saved_through.get(conversation)

    def forget(self, erased: Erased) -> None:
        self.checkpoints.drop(lambda key, held: held.checkpoint.conversation in erased)
        for part in (self._words, self._kept_warm, self._saved_through):
            part.drop(lambda conversation, value: conversation in erased)
