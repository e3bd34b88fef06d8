"""What Claude Code's hooks do in place of the proxy: shorten, carry memory, restore words."""

import json
import time
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

from satchel.base import board, paths, settings
from satchel.base.board import Board
from satchel.base.conversation import ConversationId
from satchel.context.originals import Originals, file_name
from satchel.engine import (
    ProjectMemory,
    Request,
    carried_keys,
    exchange_of,
    guide_text,
    restored_words,
    shrunk_result,
    standing_text,
)
from satchel.formats import transcripts
from satchel.formats.clients import client_named
from satchel.formats.wire import WIRES
from satchel.memory import FILE_NAME
from satchel.store import Database, FileArchive, daily, keep_originals
from satchel.text.jsonio import Json
from satchel.text.secrets import environment_keys, keys_for, mask
from satchel.text.tokens import count

# Claude Code shows only the start of a hook's text if it is over 10,000 characters, of UTF-16.
_PART_UNITS = 9_500
_RESTORED_TOKENS = 8_000


class Hooks:
    """For one event. Text for the main conversation is left on the board, in parts."""

    def __init__(self, own: Board, event: Json) -> None:
        self._board = own
        self._event = event
        self._db = Database(own.home)
        self._id = ConversationId.named(own.conversation, event.get("agent_id", ""))
        self._root = board.project_of(Path(event["cwd"]))
        self._archive = FileArchive(own.home, paths.project_id(self._root))
        self._memory = ProjectMemory(self._root, own.home)
        self._settings = settings.load(self._root).settings
        self._client = client_named("claude-code")
        self._secrets = carried_keys(self._db, self._id.root, environment_keys())

    def answer(self) -> Json:
        """The fields of the hook's answer."""
        handlers = {
            "SessionStart": self._start,
            "SubagentStart": self._start_subagent,
            "UserPromptSubmit": self._take_prompt,
            "PostToolUse": self._take_result,
        }
        with closing(self._db):
            if self._settings.context.mode == "observe" or self._has_own_proxy():
                return {}
            return handlers[self._event["hook_event_name"]]()

    def _has_own_proxy(self) -> bool:
        """Whether the user has pointed the client at `satchel proxy` by hand."""
        hosts = {urlsplit(url).hostname for url in board.base_urls()}
        return bool(hosts & {"127.0.0.1", "localhost"}) and bool(self._db.receipts(self._id.root))

    def _start(self) -> Json:
        if self._event["source"] in ("resume", "fork"):  # the history has what was given before
            self._give(self._memory_changes())
            return {}
        while self._board.take_part():
            pass
        self._board.write(board.GIVEN, "{}")
        guide = guide_text(self._settings, self._memory, self._id)
        standing = self._memory_changes(loaded=self._loaded_by_client())
        restored = self._restored_words() if self._event["source"] == "compact" else ""
        self._give("\n\n".join(filter(None, [standing, restored, guide])))
        if self._db.exists:
            daily(self._board.home, self._settings.store)(self._db, time.time())
        return {}

    def _start_subagent(self) -> Json:
        standing, _ = standing_text(self._memory, self._id, {}, [], self._secrets)
        guide = guide_text(self._settings, self._memory, self._id)
        return {"additionalContext": "\n\n".join(filter(None, [standing, guide]))}

    def _take_prompt(self) -> Json:
        self._board.write(board.PROMPT, mask(self._event["prompt"], self._secrets))
        self._give(self._memory_changes())
        return {}

    def _take_result(self) -> Json:
        touched = self._event["tool_input"].get("file_path")
        if isinstance(touched, str) and not self._id.agent:
            self._give(self._memory_changes(touched))
        response = self._event["tool_response"]
        output = _output_of(response)
        shorter = output and self._shortened(output)
        return {"updatedToolOutput": _with_output(response, shorter)} if shorter else {}

    def _shortened(self, output: str) -> str | None:
        """None to leave it as it is. The original is in the archive before this returns."""
        tool = self._event["tool_name"]
        args = self._event["tool_input"]
        exchange = exchange_of(self._client, tool, args, output, self._secrets)
        originals = Originals(self._archive.folder)
        earlier = [row for _, _, row in self._board.shortened()]
        found = shrunk_result(exchange, earlier, self._settings.context, originals)
        if not found:
            return None
        shorter, row = found
        self._keep(originals.files)
        self._board.append(board.SHORTENED, f"{exchange.result.tokens} {count(shorter)} {row}\n")
        return shorter

    def _memory_changes(self, *touched: str, loaded: str = "") -> str:
        known = json.loads(self._board.read(board.GIVEN) or "{}")
        text, now = standing_text(self._memory, self._id, known, touched, self._secrets, loaded)
        if now != known:
            self._board.write(board.GIVEN, json.dumps(now))
        return text

    def _loaded_by_client(self) -> str:
        """The project's memory, if the line that `memory init` offers has Claude Code load it."""
        with suppress(OSError):
            if f"@{FILE_NAME}".encode() in (self._root / "CLAUDE.md").read_bytes():
                return self._memory.memory.load().files.get(FILE_NAME, "")
        return ""

    def _restored_words(self) -> str:
        """From the transcript's last request before each compaction, and the latest prompt."""
        histories = []
        with suppress(transcripts.TranscriptError):
            for run in transcripts.read(Path(self._event["transcript_path"])):
                ends = [at - 1 for at, turn in enumerate(run.turns) if at and turn.after_compaction]
                histories += [run.turns[at].history for at in [*ends, -1] if run.turns]
        if prompt := self._board.read(board.PROMPT):
            histories.append([{"role": "user", "content": prompt}])
        keys = keys_for(repr(histories), self._secrets)
        bodies = ({"model": "", "messages": history} for history in histories)
        requests = (
            Request(WIRES["messages"], body, 0, secrets=keys, client=self._client)
            for body in bodies
        )
        originals = Originals(self._archive.folder)
        text = restored_words(requests, _RESTORED_TOKENS, originals)
        self._keep(originals.files)
        return text

    def _give(self, text: str) -> None:
        parts = _split(text)
        if len(parts) > 1:
            name = file_name(content := text.encode())
            self._keep({name: content})
            where = (
                f"The others come now or in the next steps. Whole in {self._archive.path / name}"
            )
            parts = [
                f"[Satchel: part {number} of {len(parts)}. {where}]\n{part}"
                for number, part in enumerate(parts, 1)
            ]
        self._board.leave_parts(parts)

    def _keep(self, files: dict[str, bytes]) -> None:
        if files:
            project = self._archive.path.name
            keep_originals(self._db, self._archive, files, conversation=self._id, project=project)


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


def _with_output(response: Json | list[Json] | str, output: str) -> object:
    if isinstance(response, dict):
        return response | {"stdout": output}
    return [response[0] | {"text": output}] if isinstance(response, list) else output


def _split(text: str) -> list[str]:
    """In parts that a hook may give. A part ends with a line, unless that line is very long."""
    parts = []
    while text:
        fitting = text.encode("utf-16-le")[: 2 * _PART_UNITS].decode("utf-16-le", "ignore")
        line_end = fitting.rfind("\n", len(fitting) // 2) + 1
        parts.append(fitting[:line_end] if line_end and fitting != text else fitting)
        text = text[len(parts[-1]) :]
    return parts
