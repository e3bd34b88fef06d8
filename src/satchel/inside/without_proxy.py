"""What Claude Code's hooks do in place of the proxy: carry memory and pins, and restore words."""

import json
import time
from contextlib import suppress
from pathlib import Path

from satchel.base import board
from satchel.base.board import Board
from satchel.context.originals import Originals, file_name
from satchel.engine import (
    ProjectMemory,
    Request,
    carried_keys,
    guide_text,
    restored_words,
    standing_text,
)
from satchel.formats import transcripts
from satchel.formats.wire import WIRES
from satchel.inside.shorten import Hook
from satchel.memory import FILE_NAME
from satchel.store import daily
from satchel.text.jsonio import Json
from satchel.text.secrets import environment_keys, keys_for, mask, new_prints

# Claude Code shows only the start of a hook's text if it is over 10,000 characters, of UTF-16.
_PART_UNITS = 9_500
_RESTORED_TOKENS = 8_000
_STAND_IN = transcripts.message("user", [transcripts.text_block(transcripts.UNRECORDED)])


class GivingHook(Hook):
    """Text for the main conversation is left on the board, in parts."""

    def __init__(self, own: Board, event: Json) -> None:
        super().__init__(own, event)
        self._memory = ProjectMemory(self._root, own.home)
        keys = environment_keys()
        self._secrets = carried_keys(self._db, self._id.root, keys)
        if self._secrets:
            earlier = (secret for secret in self._secrets if secret not in keys)
            own.write(board.KEYS, json.dumps([*new_prints(keys, ()), *earlier]))

    def _fields(self) -> Json:
        handlers = {
            "SessionStart": self._start,
            "SubagentStart": self._start_subagent,
            "UserPromptSubmit": self._take_prompt,
            "PostToolUse": self._take_path,
        }
        return handlers[self._event["hook_event_name"]]()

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

    def _take_path(self) -> Json:
        self._give(self._memory_changes(self._event["tool_input"]["file_path"]))
        return {}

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
        """From the transcript's whole history, and the latest prompt, which it may lack yet."""
        histories: list[list[Json]] = []
        with suppress(transcripts.TranscriptError):
            for run in transcripts.read(Path(self._event["transcript_path"])):
                histories += ([m for m in history if m != _STAND_IN] for history in run.stretches)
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


def _split(text: str) -> list[str]:
    """In parts that a hook may give. A part ends with a line, unless that line is very long."""
    parts = []
    while text:
        fitting = text.encode("utf-16-le")[: 2 * _PART_UNITS].decode("utf-16-le", "ignore")
        line_end = fitting.rfind("\n", len(fitting) // 2) + 1
        parts.append(fitting[:line_end] if line_end and fitting != text else fitting)
        text = text[len(parts[-1]) :]
    return parts
