"""How long the provider is asked to cache a conversation: five minutes, or an hour.

An hour costs more to write, and pays only after pauses that keep-alives cannot bridge. So a
conversation starts with five minutes, and changes once its own pauses show that an hour is cheaper.
Sizes are in our tokens, and costs in fresh input tokens.
"""

from dataclasses import dataclass

from satchel.base.models import HOUR, Model

_MEMORY = 0.8  # what is left of the past at each pause
_WRITES_PER_TOKEN = 1.5  # a new token is written once, and some again at cuts


@dataclass(frozen=True)
class Lifetimes:
    long_head: bool = False  # the system prompt and tools are cached for an hour
    long_history: bool = False  # so are the messages
    # What an hour would lately have saved, net of its dearer writes.
    head_gain: float = 0
    history_gain: float = 0

    def after(
        self, pause: float, model: Model, *, bridged: float, head: int, history: int, new: int
    ) -> "Lifetimes":
        """The choice for a request that comes `pause` seconds after the last one.

        Keep-alives would carry the short cache through `bridged` seconds. After a longer pause
        `head` and `history` must be written again, and `new` must be in any case.
        """
        premium = model.long_write - model.short_write
        miss = model.short_write - model.read
        fading = _MEMORY if pause > model.cache_lifetime else 1
        head_gain = fading * self.head_gain
        history_gain = fading * self.history_gain - premium * _WRITES_PER_TOKEN * max(0, new)
        if pause >= HOUR:
            head_gain -= premium * head
        elif pause >= bridged:
            head_gain += miss * head
            history_gain += miss * history
        # What is cached already gains no longer life, so an hour is chosen only when that is lost.
        head_is_lost = pause >= (HOUR if self.long_head else bridged)
        long_head = head_gain > 0 if head_is_lost else self.long_head
        if self.long_history:
            long_history = history_gain > 0
        else:
            long_history = pause >= bridged and history_gain > premium * history
        return Lifetimes(long_head, long_head and long_history, head_gain, history_gain)
