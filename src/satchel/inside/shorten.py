"""Shortens a new result with no proxy. The client waits for this, so it loads no engine."""

import json
import time
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from satchel.base import board, paths, settings
from satchel.base.board import Board, Shortened
from satchel.base.conversation import ConversationId
from satchel.base.repository import shared_root
from satchel.context import entry
from satchel.context.originals import Originals
from satchel.formats.clients import client_named, exchange_of
from satchel.store import Database, FileArchive, keep_originals
from satchel.text.clip import one_line
from satchel.text.secrets import KeyPrint, Secrets, environment_keys
from satchel.text.tokens import count


class Hook:
    """What every hook needs to answer one event with no proxy."""

    def __init__(self, own: Board, event: dict[str, Any]) -> None:
        self._board = own
        self._event = event
        self._db = Database(own.home)
        self._id = ConversationId.named(own.conversation, event.get("agent_id", ""))
        self._root = board.project_of(Path(event["cwd"]))
        self._archive = FileArchive(own.home, paths.project_id(self._root))
        mode = own.read(board.MODE)
        self._settings = settings.load(self._root, [f"mode={mode}"] if mode else []).settings
        self._client = client_named("claude-code")

    def answer(self) -> dict[str, Any]:
        """The fields of the hook's answer."""
        with closing(self._db):
            is_idle = self._settings.context.mode == "observe" or self._has_own_proxy()
            return {} if is_idle else self._fields()

    def _fields(self) -> dict[str, Any]:
        raise NotImplementedError

    def _has_own_proxy(self) -> bool:
        """Whether the user has pointed the client at `satchel proxy` by hand."""
        hosts = {urlsplit(url).hostname for url in board.base_urls()}
        return bool(hosts & {"127.0.0.1", "localhost"}) and bool(self._db.receipts(self._id.root))

    def _keep(self, files: dict[str, bytes]) -> None:
        if files:
            project = self._archive.path.name
            keep_originals(self._db, self._archive, files, conversation=self._id, project=project)


class ShorteningHook(Hook):
    def _fields(self) -> dict[str, Any]:
        response = self._event["tool_response"]
        output = _output_of(response)
        shorter = output and entry.shrinks(self._settings.context) and self._shortened(output)
        return {"updatedToolOutput": _with_output(response, shorter)} if shorter else {}

    def _shortened(self, output: str) -> str | None:
        """The result as the proxy would give it, once the original is in the archive.

        None if it stays whole. A hook sees no edits between two calls, so it takes the agent to be
        asking again only if the output is the same too.
        """
        prints = [KeyPrint(*each) for each in json.loads(self._board.read(board.KEYS) or "[]")]
        secrets: Secrets = (*environment_keys(), *prints)
        call = self._event["tool_name"], self._event["tool_input"]
        exchange = exchange_of(self._client, *call, output, secrets)
        originals = Originals(self._archive.folder)
        shorter = entry.shrink(exchange, self._settings.context, originals)
        if not shorter:
            return None
        row = f"{next(iter(originals.files))} {one_line(exchange.action.label, 100)}"
        if any(each.row == row for each in self._board.shortened()[-entry.ASKED_AGAIN_WITHIN :]):
            return None
        self._keep(originals.files)
        projects = self._archive.path.name, paths.project_id(shared_root(self._root))
        sizes = exchange.result.tokens, count(shorter)
        self._board.note_shortened(Shortened(*sizes, row, time.time(), *projects))
        return shorter


def _output_of(response: object) -> str | None:
    """The text of a command's or an MCP tool's result. None if it is anything more than text."""
    match response:
        case {"stdout": str(output), **rest}:
            # Of a very long output the client has made a preview and a file already.
            others = ("isImage", "interrupted", "persistedOutputPath", "backgroundTaskId")
            return None if any(map(rest.get, others)) else output
        case [{"type": "text", "text": str(output)}] | str(output):
            return output
    return None


def _with_output(response: Any, output: str) -> object:
    if isinstance(response, dict):
        return response | {"stdout": output}
    return [response[0] | {"text": output}] if isinstance(response, list) else output
