"""Serves the dashboard on loopback, to its owner. Every address starts with a random token."""

import math
import os
import secrets
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from satchel import history
from satchel.account import NOTE, receipts_of
from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.base.periods import moment
from satchel.context.originals import ARCHIVE_FILE
from satchel.report import page
from satchel.report.overview import Overview
from satchel.report.records import chain, title_of
from satchel.report.timeline import timeline
from satchel.service import listen_on_chosen_port
from satchel.service.server import owner_only_server
from satchel.store import FOLDER_NAME, Reports
from satchel.text.jsonio import Json

_MOST_HITS = 20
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
        self._reports = reports
        self._archive = home / FOLDER_NAME
        self._token = secrets.token_urlsafe(24)
        self._overview = Overview(reports)
        self._socket = listen_on_chosen_port(port)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/{self._token}/"
        hosts = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
        app = Starlette(routes=[Route("/{token}/{what:path}", self._answer)], middleware=[hosts])
        self._server = owner_only_server(app)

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
        reports = self._reports
        id_ = ConversationId(query.get("id", ""))
        if what == "conversations":
            # To the minute, so that the last answer still serves while nothing has changed.
            now = time.time() // 60 * 60
            period = query.get("period")
            since = moment(period, now) if period else -math.inf
            return self._overview.read(since, query.get("filter", ""), query.get("order", ""))
        receipts = receipts_of(reports, id_) if what == "conversation" else []
        if receipts:
            return timeline(id_, receipts, partial(title_of, reports))
        if what == "size":
            return sum(
                found.requests for found in reports.conversations() if id_.includes(found.id)
            )
        if what == "pages":
            head, end = (chain(reports, id_, query.get(name, "")) for name in ("head", "page"))
            return head | end
        if what == "original":
            return self._original(id_, query.get("name", ""))
        if what == "recall":
            return self._recall(query.get("words", "").strip())
        if what == "around":
            return history.read(None, query.get("place", ""))
        raise HTTPException(404, "there is nothing of that name", _HEADERS)

    def _recall(self, words: str) -> Json:
        """The hits, why history is off if it is, and which of their conversations have receipts."""
        hits = history.recall(None, words, _MOST_HITS) if words else []
        known = {id_ for found in self._reports.conversations() for id_ in found.id.lineage}
        return {
            "hits": [hit._asdict() | {"has_receipts": hit.conversation in known} for hit in hits],
            "why_off": history.why_off(None),
        }

    def _original(self, conversation: str, name: str) -> str | None:
        if not ARCHIVE_FILE.fullmatch(name):
            return None
        for found in (each for each in self._reports.conversations() if each.id == conversation):
            if self._reports.is_shared:
                content = self._reports.read_files(found.project, [name]).get(name)
                if content:
                    return content.decode(errors="replace")
                continue
            path = Path(os.path.realpath(self._archive / found.project / name))
            if path.is_relative_to(self._archive.resolve()) and path.is_file():
                with suppress(OSError):
                    return path.read_bytes().decode(errors="replace")
        return None
