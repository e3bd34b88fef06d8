"""The timers of Satchel's own calls. Each holds a request, with its headers."""

import threading
from collections.abc import Callable
from typing import Protocol


class Timer(Protocol):
    def cancel(self) -> object: ...


class Pauses:
    """At most one pause for each conversation. Threads can share it."""

    def __init__(self) -> None:
        self._timers: dict[str, tuple[object, Timer]] = {}
        self._lock = threading.Lock()

    def begin(self, conversation: str, owner: object, start: Callable[[], Timer]) -> None:
        """Starts a timer in place of the conversation's last one."""
        with self._lock:
            earlier = self._timers.get(conversation)
            self._timers[conversation] = owner, start()
        if earlier:
            earlier[1].cancel()

    def renew(self, conversation: str, owner: object, start: Callable[[], Timer] | None) -> None:
        """After its timer has run: starts the next, if any, unless the pause is over."""
        with self._lock:
            if self._timers.get(conversation, [None])[0] is owner:
                del self._timers[conversation]
                if start:
                    self._timers[conversation] = owner, start()

    def end(self, conversation: str) -> None:
        self.end_all(lambda name: name == conversation)

    def end_all(self, chosen: Callable[[str], bool] = lambda conversation: True) -> None:
        """Cancels the timers of the chosen conversations, as when their client has exited."""
        with self._lock:
            ended = [self._timers.pop(name) for name in list(self._timers) if chosen(name)]
        for _, timer in ended:
            timer.cancel()
