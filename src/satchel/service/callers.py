"""The program behind a request: its process, its folder, and its exit.

The folder comes from the system, from headers, or from a message that the client writes in the
user's role. It never comes from a tool's output.
"""

from collections.abc import Mapping
from contextlib import suppress
from html import unescape
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import psutil
from starlette.types import Scope

from satchel.context.items import Kind
from satchel.doors.relay import parse_body
from satchel.formats import wire as wires
from satchel.formats.clients import ClientProfile
from satchel.service.instance import FOLDER_HEADER

CALLER = "satchel.caller"  # in a connection's state, the function that finds its process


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
    return _folder(fact_of_process(pid, "cwd") or "")


def fact_of_process(pid: int | None, name: str) -> Any:
    """What psutil gives under that name. None if the process has gone, or hides it."""
    with suppress(psutil.Error, OSError):
        return getattr(psutil.Process(pid), name)() if pid else None
    return None


def _folder(name: str) -> Path | None:
    with suppress(OSError, ValueError):
        return Path(name) if Path(name).is_absolute() and Path(name).is_dir() else None
    return None


def is_alive(pid: int) -> bool:
    return fact_of_process(pid, "status") not in (None, psutil.STATUS_ZOMBIE)
