"""The program behind a request: its process, its folder, and its exit.

The folder comes from the system, from headers, or from a message that the client writes in the
user's role. It never comes from a tool's output.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from html import unescape
from pathlib import Path
from urllib.parse import unquote

import psutil
from starlette.types import Scope

from satchel.base.conversation import ConversationId
from satchel.context.items import Kind
from satchel.doors.relay import Pauses, parse_body
from satchel.formats import wire as wires
from satchel.formats.clients import ClientProfile
from satchel.service.instance import FOLDER_HEADER

CALLER = "satchel.caller"  # in a connection's state, the function that finds its process
_TICK_SECONDS = 1


def process_of(scope: Scope) -> int | None:
    """The id of the process that sent a request; None if it is not found. It may take a while."""
    pid: int | None = scope["state"][CALLER]()
    return pid


def folder_in_header(headers: Mapping[str, str]) -> Path | None:
    return _folder(unquote(headers.get(FOLDER_HEADER, "")))


def folder_in_body(client: ClientProfile, path: str, encoding: str, raw: bytes) -> Path | None:
    """For a client that serves several folders from one process, and says which in a message."""
    endpoint = wires.endpoint_at(path)
    body = parse_body(raw, encoding)
    parsed = endpoint.wire.read(body) if endpoint and isinstance(body, dict) else None
    typed = (
        item.text for item in reversed(parsed.items if parsed else []) if item.kind is Kind.TYPED
    )
    match = next(filter(None, (client.messages.match("folder", text) for text in typed)), None)
    return _folder(unescape(match[1])) if match else None


def folder_of_process(pid: int | None) -> Path | None:
    with suppress(psutil.Error, OSError):
        return _folder(psutil.Process(pid).cwd()) if pid else None
    return None


def arguments_of_process(pid: int | None) -> list[str]:
    with suppress(psutil.Error, OSError):
        return list(psutil.Process(pid).cmdline()) if pid else []
    return []


def _folder(name: str) -> Path | None:
    with suppress(OSError, ValueError):
        return Path(name) if Path(name).is_absolute() and Path(name).is_dir() else None
    return None


class Exits:
    """Ends a conversation's keep-alives once its caller has exited. For the event loop."""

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
        gone = {pid for pid in set(self._watched.values()) if not _is_alive(pid)}
        for conversation in [id_ for id_, pid in self._watched.items() if pid in gone]:
            del self._watched[conversation]
            self._pauses.end_all(conversation.includes)
        self._timer = self._look_later() if self._watched else None


def _is_alive(pid: int) -> bool:
    with suppress(psutil.Error):
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    return False
