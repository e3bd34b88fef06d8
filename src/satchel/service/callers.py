"""The folder of the program behind a request.

It comes from the system, from headers, and from a message that the client writes in the user's
role. None of it comes from a tool's output.
"""

from collections.abc import Mapping
from contextlib import suppress
from html import unescape
from pathlib import Path
from urllib.parse import unquote

import psutil

from satchel.context.items import Kind
from satchel.doors.relay import parse_body
from satchel.formats import wire as wires
from satchel.formats.clients import ClientProfile
from satchel.service.instance import FOLDER_HEADER


def folder_in_header(headers: Mapping[str, str]) -> Path | None:
    return _folder(unquote(headers.get(FOLDER_HEADER, "")))


def folder_in_body(client: ClientProfile, path: str, encoding: str, raw: bytes) -> Path | None:
    """For a client that serves several folders from one process, and says which in a message."""
    endpoint, body = wires.endpoint_at(path), parse_body(raw, encoding)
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
