"""OpenCode's sessions: messages made of parts, where each assistant message is one request."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass, field

from satchel.base.models import Usage
from satchel.formats.transcripts import opencode2
from satchel.formats.transcripts.messages import UNRECORDED, message, result_block, text_block
from satchel.formats.transcripts.records import ShapeError, count, get, need, objects
from satchel.formats.transcripts.runs import History, Run, Turn
from satchel.text.jsonio import Json

# What OpenCode sends in place of these parts and results.
_PART_TEXT = {
    "compaction": "What did we do so far?",
    "subtask": "The following tool was executed by the user",
}
_CLEARED = "[Old tool result content cleared]"
_INTERRUPTED = "[Tool execution was interrupted]"


def recognises(document: Json) -> bool:
    info = document.get("info")
    messages = document.get("messages")
    if not isinstance(info, dict) or not isinstance(messages, list):
        return False
    has_parts = any(isinstance(each, dict) and "parts" in each for each in messages)
    return has_parts or "projectID" in info


def read(path: str, session: str, parent: str, messages: Iterable[object]) -> Run:
    """Read messages of the form `{info, parts}`, or of version 2's, oldest first."""
    run = Run(path, "opencode", "messages", session, parent=parent, stretches=[[]])
    reader = _Reader(run)
    for number, each in enumerate(messages, 1):
        try:
            if isinstance(each, ShapeError):
                raise each
            if not isinstance(each, dict):
                raise ShapeError("not a JSON object")
            for one in opencode2.as_version_1(each) if "type" in each else [each]:
                reader.take(need(one, "info", dict), objects(one, "parts"))
        except ShapeError as error:
            run.problems.append(f"message {number}: {error}")
    return run


@dataclass
class _Entry:
    """One OpenCode message: what the assistant said, then what the user's side said."""

    id: str
    assistant: list[Json] = field(default_factory=list)
    user: list[Json] = field(default_factory=list)
    cleared_at: dict[int, int] = field(default_factory=dict)
    """When the client cleared a result, by its position in `user`."""


class _Reader:
    def __init__(self, run: Run) -> None:
        self.run = run  # its one stretch has nothing cleared or compacted
        self._entries: list[_Entry] = []
        self._history = History()
        self._sent = 0
        """How many of the entries are in the history."""
        self._messages: dict[tuple[int, ...], Json] = {}
        self._clearings: list[tuple[int, int, int, _Entry]] = []
        self._compaction: tuple[int, str] | None = None
        """Where the latest compaction was asked for, and the first message that it keeps."""
        self._compacted = False

    def take(self, info: Json, parts: list[Json]) -> None:
        role = need(info, "role", str)
        for part in parts:
            need(part, "type", str)
        if role == "assistant":
            self._reply(info, parts)
        elif role == "user":
            blocks = [block for part in parts for block in _user_blocks(part)]
            entry = _Entry(get(info, "id", str), user=blocks)
            for part in parts:
                if part["type"] == "compaction":
                    self._compaction = (len(self._entries), get(part, "tail_start_id", str))
            self._add(entry, info)
        else:
            raise ShapeError("`role` is neither user nor assistant")

    def _add(self, entry: _Entry, info: Json) -> None:
        self._entries.append(entry)
        for role, blocks in (("assistant", entry.assistant), ("user", entry.user)):
            if blocks:
                self.run.stretches[0].append(message(role, list(blocks)))
            created = count(get(info, "time", dict), "created") / 1000
            self.run.times.update(dict.fromkeys(map(id, blocks), created))

    def _reply(self, info: Json, parts: list[Json]) -> None:
        entry = _assistant_entry(get(info, "id", str), parts)
        usage = _usage(get(info, "tokens", dict))
        created = count(get(info, "time", dict), "created")
        model = get(info, "modelID", str)
        error = get(info, "error", dict)
        summary = info.get("summary") is True
        # A command that the user ran is stored as a reply too, but has no step.
        if usage.prompt or any(part["type"] == "step-start" for part in parts):
            turn = Turn(
                sent=self._request(created),
                time=created / 1000,
                model=model,
                compaction=summary,
                after_compaction=self._compacted,
                usage=usage,
                # A fork gives its copies new ids, and keeps their times.
                reply_id=f"{model} {created}" if created else "",
            )
            self.run.turns.append(turn)
            self._compacted = False

        interrupted = error.get("name") == "MessageAbortedError"
        is_kept = interrupted and any(block["type"] != "thinking" for block in entry.assistant)
        if error and not is_kept:
            return
        self._add(entry, info)
        for position, time in entry.cleared_at.items():
            heapq.heappush(self._clearings, (time, id(entry), position, entry))
        has_summarised = summary and not error
        if has_summarised and self._compaction:
            start, tail_id = self._compaction
            ids = [each.id for each in self._entries[:start]]
            tail = self._entries[ids.index(tail_id) : start] if tail_id and tail_id in ids else []
            self._entries = self._entries[start:] + tail
            self._history = History()
            self._sent = 0
            self._compaction = None
            self._compacted = True

    def _request(self, time: int) -> History:
        """The history at a time, without the old results that the client had cleared by then."""
        while self._clearings and self._clearings[0][0] <= time:
            _, _, position, entry = heapq.heappop(self._clearings)
            entry.user[position] = result_block(entry.user[position]["tool_use_id"], _CLEARED)
            self._history = History()
            self._sent = 0

        groups: list[tuple[str, list[Json]]] = []
        for entry in self._entries[self._sent :]:
            for role, blocks in (("assistant", entry.assistant), ("user", entry.user)):
                if groups and groups[-1][0] == role:
                    groups[-1][1].extend(blocks)
                elif blocks:
                    groups.append((role, list(blocks)))
        if groups and groups[-1][0] == "assistant":
            groups.append(("user", [text_block(UNRECORDED)]))
        user_opens = groups and groups[0][0] == "user"
        if not self._history and not user_opens:
            groups.insert(0, ("user", [text_block(UNRECORDED)]))
        # A history that is built again keeps the message objects whose blocks are unchanged.
        self._history = self._history.plus(
            self._messages.setdefault(tuple(map(id, blocks)), message(role, blocks))
            for role, blocks in groups
        )
        self._sent = len(self._entries)
        return self._history


def _user_blocks(part: Json) -> list[Json]:
    if part["type"] == "file":
        return _media(part)
    text = get(part, "text", str) if part["type"] == "text" else _PART_TEXT.get(part["type"], "")
    return [text_block(text)] if text.strip() and not part.get("ignored") else []


def _media(part: Json) -> list[Json]:
    """An attached image or PDF. The content of a text file arrives in text parts of its own."""
    mime = get(part, "mime", str)
    _, inline, data = get(part, "url", str).partition(";base64,")
    is_media = mime.startswith("image/") or mime == "application/pdf"
    if not inline or not is_media:
        return []
    source = {"type": "base64", "media_type": mime, "data": data}
    return [{"type": "image" if mime.startswith("image/") else "document", "source": source}]


def _assistant_entry(message_id: str, parts: list[Json]) -> _Entry:
    entry = _Entry(message_id)
    for part in parts:
        if part["type"] == "text" and (text := get(part, "text", str)).strip():
            entry.assistant.append(text_block(text))
        elif part["type"] == "reasoning":
            signature = get(get(get(part, "metadata", dict), "anthropic", dict), "signature", str)
            thought = get(part, "text", str)
            entry.assistant.append(
                {"type": "thinking", "thinking": thought, "signature": signature}
            )
        elif part["type"] == "tool":
            call_id = need(part, "callID", str)
            name = need(part, "tool", str)
            state = need(part, "state", dict)
            call = {"id": call_id, "name": name, "input": get(state, "input", dict)}
            entry.assistant.append({"type": "tool_use", **call})
            if cleared := count(get(state, "time", dict), "compacted"):
                entry.cleared_at[len(entry.user)] = cleared
            entry.user.append(_result(call_id, state))
    return entry


def _result(call_id: str, state: Json) -> Json:
    if state.get("status") != "completed":
        return result_block(call_id, get(state, "error", str) or _INTERRUPTED, failed=True)
    output = get(state, "output", str)
    media = [block for each in objects(state, "attachments") for block in _media(each)]
    if not media:
        return result_block(call_id, output)
    return result_block(call_id, [text_block(output), *media] if output else media)


def _usage(tokens: Json) -> Usage:
    cache = get(tokens, "cache", dict)
    read = count(cache, "read")
    write = count(cache, "write")
    prompt = count(tokens, "input") + read + write
    output = count(tokens, "output")
    reasoning = count(tokens, "reasoning")
    # Versions differ in whether `output` includes reasoning. The total tells which this is.
    if count(tokens, "total") == prompt + output + reasoning:
        output += reasoning
    return Usage(prompt, read, write, output)
