"""What the store could not take. It is the only thing that an engine alone knows.

It carries a conversation through a fault, and goes to the store with a later request. All else that
an engine holds is a copy, whose loss costs only time.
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
        self._has_no_words: LruCache[bool] = LruCache(1_000)  # the store was seen to take them all

    def over(self, conversation: str, stored: ConversationState) -> ConversationState:
        """The stored state, with what the store lacks of it."""
        words = joined(stored.words, self._words.get(conversation) or [])
        kept_warm = max(stored.kept_warm, self._kept_warm.get(conversation) or KeptWarm())
        return replace(stored, words=words, kept_warm=kept_warm)

    def hold_kept_warm(self, conversation: str, kept_warm: KeptWarm) -> None:
        self._kept_warm.put(conversation, kept_warm)

    def hold_words(self, conversation: str, words: list[str]) -> None:
        self._words.put(conversation, joined(self._words.get(conversation) or [], words))
        self.doubt_words(conversation)

    def doubt_words(self, conversation: str) -> None:
        self._has_no_words.pop(conversation)

    def settle_words(self, conversation: str) -> None:
        """Notes that the store has all of the conversation's words."""
        self._words.pop(conversation)
        self._has_no_words.put(conversation, True)

    def may_have_words(self, conversation: str) -> bool:
        """Whether the store may lack some, which this or an earlier process failed to save."""
        return not self._has_no_words.get(conversation)

    def forget(self, erased: Erased) -> None:
        self.checkpoints.drop(lambda key, held: held.checkpoint.conversation in erased)
        for part in (self._words, self._kept_warm, self._has_no_words):
            part.drop(lambda conversation, value: conversation in erased)
