"""Serves the dashboard on loopback. Every address starts with a random token."""

import io
import os
import secrets
import socket
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import uvicorn
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from satchel.context.originals import ARCHIVE_FILE
from satchel.errors import SatchelError
from satchel.report import page
from satchel.report.figures import NOTE
from satchel.report.records import chain
from satchel.report.timeline import listing, timeline
from satchel.store import FOLDER_NAME, HoldsOriginals, Reports
from satchel.text.jsonio import Json

_MOST_LISTED = 201  # one more than the page shows, so that it can tell that there are more
_MOST_BYTES = 2_000_000
_HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": "frame-ancestors 'none'",  # the page carries the rest of the policy
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}


class Dashboard:
    """Listens from the moment that it is made. Port 0 takes a free one."""

    def __init__(self, reports: Reports, home: Path, port: int) -> None:
        self._reports, self._archive = reports, home / FOLDER_NAME
        self._token = secrets.token_urlsafe(24)
        self._listed: dict[str, Json] = {}
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise SatchelError(
                f"cannot listen on port {port}: {reason}; try another --port"
            ) from None
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/{self._token}/"
        hosts = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
        app = Starlette(routes=[Route("/{token}/{what:path}", self._answer)], middleware=[hosts])
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)

    def serve(self) -> None:
        """Until a signal comes, or `stop`."""
        self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True

    def _answer(self, request: Request) -> Response:
        given = request.path_params["token"].encode(errors="replace")
        if not secrets.compare_digest(given, self._token.encode()):
            raise HTTPException(403, "open the address that `satchel dashboard` printed")
        if not request.path_params["what"]:
            return Response(page.render({"note": NOTE}), headers=_HEADERS, media_type="text/html")
        try:
            found = self._data(request.path_params["what"], dict(request.query_params))
        except SatchelError as error:
            raise HTTPException(503, str(error), _HEADERS) from None
        return Response(to_json(found), headers=_HEADERS, media_type="application/json")

    def _data(self, what: str, query: dict[str, str]) -> object:
        reports, id_ = self._reports, query.get("id", "")
        if what == "conversations":
            return self._conversations(query.get("filter", "").lower(), id_)
        if what == "conversation" and (receipts := reports.receipts(id_)):
            return timeline(receipts)
        if what == "pages":
            head, end = (chain(reports, id_, query.get(name, "")) for name in ("head", "page"))
            return head | end
        if what == "original":
            return self._original(id_, query.get("name", ""))
        raise HTTPException(404, "there is nothing of that name", _HEADERS)

    def _conversations(self, words: str, opened: str) -> list[Json]:
        """The newest that match, and the open one. Only one that has grown is summed again."""
        known_ones = self._reports.conversations()
        matches = [c.id for c in known_ones if words in f"{c.id} {c.project} {c.model}".lower()]
        chosen = {opened, *list(dict.fromkeys(matches))[:_MOST_LISTED]}
        counts: Counter[str] = Counter()
        for found in (found for found in known_ones if found.id in chosen):
            counts[found.id] += found.requests
        listed = {}
        for id_, count in counts.items():
            if (known := self._listed.get(id_)) and known["receipts"] == count:
                listed[id_] = known
            elif receipts := self._reports.receipts(id_):
                listed[id_] = listing(receipts)
        self._listed = listed
        return list(listed.values())

    def _original(self, conversation: str, name: str) -> str | None:
        if not ARCHIVE_FILE.fullmatch(name):
            return None
        for found in (each for each in self._reports.conversations() if each.id == conversation):
            if isinstance(self._reports, HoldsOriginals):
                if content := self._reports.read_files(found.project, [name]).get(name):
                    return _start_of(io.BytesIO(content), "the database")
                continue
            path = Path(os.path.realpath(self._archive / found.project / name))
            if path.is_relative_to(self._archive.resolve()) and path.is_file():
                with suppress(OSError), path.open("rb") as file:
                    return _start_of(file, str(path))
        return None


def _start_of(file: BinaryIO, place: str) -> str:
    text = file.read(_MOST_BYTES).decode(errors="replace")
    return f"{text}\n[Satchel: the rest is in {place}]" if file.read(1) else text
