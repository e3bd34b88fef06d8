"""Ends a conversation's keep-alives once the process that sent its last request has exited."""

import asyncio
from contextlib import suppress

import psutil

from satchel.base.conversation import ConversationId
from satchel.doors.relay import Pauses

_TICK_SECONDS = 1


class Exits:
    """For use on the event loop."""

    def __init__(self, pauses: Pauses) -> None:
        self._pauses = pauses
        self._watched: dict[ConversationId, int] = {}
        self._timer: asyncio.TimerHandle | None = None

    def watch(self, conversation: ConversationId, pid: int) -> None:
        self._watched[conversation.root] = pid
        self._timer = self._timer or self._look_later()

    def _look_later(self) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(_TICK_SECONDS, self._look)

    def _look(self) -> None:
        gone = {pid for pid in set(self._watched.values()) if not is_alive(pid)}
        for conversation in [id_ for id_, pid in self._watched.items() if pid in gone]:
            del self._watched[conversation]
            self._pauses.end_all(conversation.includes)
        self._timer = self._look_later() if self._watched else None


def is_alive(pid: int) -> bool:
    with suppress(psutil.Error):
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    return False
