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
        self._lock = threading.RLock()

    def begin(self, conversation: str, owner: object, start: Callable[[], Timer]) -> None:
        """Starts a timer in place of the conversation's last one."""
        with self._lock:
            self.end(conversation)
            self._timers[conversation] = owner, start()

    def renew(self, conversation: str, owner: object, start: Callable[[], Timer] | None) -> None:
        """After its timer has run: starts the next, if any, unless the pause is over."""
        with self._lock:
            if self._timers.get(conversation, [None])[0] is owner:
                del self._timers[conversation]
                if start:
                    self._timers[conversation] = owner, start()

    def end(self, conversation: str) -> None:
        with self._lock:
            if conversation in self._timers:
                self._timers.pop(conversation)[1].cancel()

    def end_all(self) -> None:
        for conversation in list(self._timers):
            self.end(conversation)
