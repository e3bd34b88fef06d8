"""Claude Code's transcripts: a tree of lines, each with one block of a message.

Every line leads to a `_Place`, the conversation as it stands there. The first line of a reply
turns its parent's place into a request. Typed text belongs to a place, so a rewind leaves it
behind. Results belong to the reply that made the calls, because the results of parallel calls
hang off side branches of the tree.
"""

from dataclasses import dataclass, field, replace

from satchel.base.models import Usage
from satchel.formats.transcripts.messages import (
    MISSING_RESULT,
    UNRECORDED,
    message,
    result_block,
    text_block,
)
from satchel.formats.transcripts.records import (
    ShapeError,
    check_texts,
    count,
    get,
    need,
    objects,
    strings,
    timestamp,
)
from satchel.formats.transcripts.runs import History, Run, Turn
from satchel.formats.wire import anthropic_usage
from satchel.text.file_paths import file_name
from satchel.text.jsonio import Json

_OPEN = "<system-reminder>\n"
_CLOSE = "\n</system-reminder>"
_TYPED_MID_TURN = "The user sent a new message while you were working:\n"

# Where versions that do not record an attachment's `rendered` text keep the bulk of it.
_ATTACHMENT_TEXT = {
    "deferred_tools_delta": "addedLines",
    "edited_text_file": "snippet",
    "hook_additional_context": "content",
    "mcp_instructions_delta": "addedBlocks",
    "queued_command": "prompt",
    "skill_listing": "content",
}
_COUNTS = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
)
_BLOCK_FIELDS: dict[str, dict[str, type]] = {
    "text": {"text": str},
    "thinking": {"thinking": str},
    "tool_use": {"id": str, "name": str, "input": dict},
    "tool_result": {"tool_use_id": str},
}


def recognises(record: Json) -> bool:
    kind = record.get("type")
    return isinstance(kind, str) and (
        "sessionId" in record
        or {"uuid", "parentUuid"} <= record.keys()
        or (kind == "summary" and "leafUuid" in record)
        or kind == "file-history-snapshot"
    )


@dataclass
class _Reply:
    """An assistant message, and what came back for its calls."""

    before: History
    blocks: list[Json] = field(default_factory=list)
    results: dict[str, Json | None] = field(default_factory=dict)
    notes: list[Json] = field(default_factory=list)
    """What the client sent with the results, such as the text of a skill."""
    answered: float = 0
    sent: Json | None = None

    def message(self) -> Json:
        if self.sent is None or len(self.sent["content"]) != len(self.blocks):
            self.sent = message("assistant", list(self.blocks))
        return self.sent

    def answers(self) -> list[Json]:
        return [
            result or result_block(call_id, MISSING_RESULT, failed=True)
            for call_id, result in self.results.items()
        ] + self.notes


@dataclass(frozen=True)
class _Place:
    reply: _Reply | None = None
    said: History = field(default_factory=History)
    """What waits for the next request. The roles are sent as `reminder`, `user`, then `system`."""
    time: float = 0
    compacted: bool = False

    def next_reply(self) -> _Reply:
        """An empty reply to the request that the client would send from here."""
        slots: dict[str, list[Json]] = {"reminder": [], "user": [], "system": []}
        for said in self.said.messages():
            slots[said["role"]] += said["content"]

        last = self.reply
        user = (last.answers() if last else []) + slots["reminder"] + slots["user"]
        if last and not user:
            # Nothing came between two replies: the client asked again, and joins them.
            return _Reply(last.before, list(last.blocks))
        new = [last.message()] if last and last.blocks else []
        new.append(message("user", user or [text_block(UNRECORDED)]))
        follows_empty_reply = last and not last.blocks
        if slots["system"] and not follows_empty_reply:
            new.append(message("system", slots["system"]))
        return _Reply((last.before if last else History()).plus(new))


@dataclass(frozen=True)
class _Line:
    """What one line adds to the conversation."""

    slot: str = ""
    """`assistant`, a role of `_Place.said`, or nothing for a line that the model never saw."""
    blocks: list[Json] = field(default_factory=list)
    reply_id: str = ""
    injected: bool = False
    parent: str = ""


class Reader:
    def __init__(self, path: str) -> None:
        self.run = Run(path, "claude-code", "messages")
        self._last = _Place()
        self._places: dict[str, _Place] = {}
        self._lines: dict[str, _Line] = {}
        self._replies: dict[str, _Reply] = {}
        self._callers: dict[str, _Reply] = {}
        self._turns: dict[str, Turn] = {}
        self._kept_after: dict[str, list[str]] = {}
        self._systems: dict[str, str] = {}
        self._requests: dict[str, tuple[float, str]] = {}

    def take(self, record: Json) -> None:
        kind = need(record, "type", str)
        self.run.session = get(record, "sessionId", str) or self.run.session
        self.run.branch = get(record, "gitBranch", str) or self.run.branch
        self.run.origin = get(record, "entrypoint", str) or self.run.origin
        if kind == "api-request-shape":
            blocks = objects(get(record, "shape", dict), "system")
            system = "\n\n".join(get(block, "text", str) for block in blocks)
            self._systems[get(record, "shapeHash", str)] = system
        elif kind == "api-request":
            system = self._systems.get(get(record, "shapeHash", str), "")
            self._requests[need(record, "id", str)] = (timestamp(record, 0), system)
        elif kind in ("user", "assistant") or "uuid" in record:
            self._take_line(record)

    def finish(self) -> None:
        self._end_stretch()
        # A subagent's run is kept in `agent-ID.jsonl`, and names only its parent's session.
        stem = file_name(self.run.path).partition(".")[0]
        if self.run.session and stem.startswith("agent-"):
            self.run.parent = self.run.session
            self.run.session = stem

    def _end_stretch(self) -> None:
        reply = self._last.next_reply()
        unanswered = [message("assistant", reply.blocks)] if reply.blocks else []
        self.run.stretches.append(reply.before.messages() + unanswered)

    def _take_line(self, record: Json) -> None:
        uuid = need(record, "uuid", str)
        if uuid in self._places:
            self._last = self._places[uuid]
            return
        line = _line(record)
        time = timestamp(record, self._last.time)
        self.run.times.update(dict.fromkeys(map(id, line.blocks), time))
        # A parent can be missing from the file. The line before stands in for it.
        place = self._places.get(line.parent, self._last) if line.parent else _Place()
        if record.get("subtype") == "compact_boundary":
            self._note_kept(get(record, "compactMetadata", dict))
            self._end_stretch()
            self._replies.clear()
            place = _Place(time=time, compacted=True)
        elif line.slot == "assistant" and record["message"].get("model") != "<synthetic>":
            place = self._request(record, line, place, time)
        else:
            place = self._advance(place, line, time)
        for kept in self._kept_after.pop(uuid, []):
            place = self._places[kept] = self._advance(place, self._lines[kept], time)
        self._lines[uuid] = line
        self._places[uuid] = self._last = place

    def _request(self, record: Json, line: _Line, place: _Place, time: float) -> _Place:
        """Take a line of a reply. Its first line makes the turn, and its last has the usage."""
        model = get(record["message"], "model", str)
        usage = _usage(get(record["message"], "usage", dict))
        sent, system = self._requests.get(get(record, "requestRef", str), (0, ""))
        ready = max(place.time, place.reply.answered if place.reply else 0)
        after = self._advance(place, line, time)
        if line.reply_id not in self._turns:
            self._turns[line.reply_id] = Turn(
                sent=self._replies[line.reply_id].before,
                time=sent or min(ready or time, time),
                model=model,
                system=system,
                reply_id=line.reply_id,
                after_compaction=place.compacted,
            )
            self.run.turns.append(self._turns[line.reply_id])
            after = replace(after, compacted=False)
        if usage.prompt:
            self._turns[line.reply_id].usage = usage
        return after

    def _advance(self, place: _Place, line: _Line, time: float) -> _Place:
        if line.slot == "assistant":
            if line.reply_id not in self._replies:
                self._replies[line.reply_id] = place.next_reply()
            reply = self._replies[line.reply_id]
            for block in line.blocks:
                if block["type"] == "tool_use":
                    if block["id"] in reply.results:
                        continue
                    reply.results[block["id"]] = None
                    self._callers[block["id"]] = reply
                reply.blocks.append(block)
            return _Place(reply, time=time, compacted=place.compacted)

        rest = []
        caller = None
        for block in line.blocks:
            if block["type"] != "tool_result":
                rest.append(block)
            elif caller := self._callers.get(block["tool_use_id"]):
                caller.results[block["tool_use_id"]] = block
                caller.answered = time
        follows_calls = not place.said and place.reply and place.reply.results
        if line.injected and follows_calls:
            caller = place.reply
        if caller:
            caller.notes += rest
        elif rest:
            place = replace(place, said=place.said.plus([message(line.slot, rest)]))
        return replace(place, time=time)

    def _note_kept(self, metadata: Json) -> None:
        """A compaction can keep the last messages. They follow the line that is their anchor."""
        kept = get(metadata, "preservedMessages", dict) or get(metadata, "preservedSegment", dict)
        uuids = dict.fromkeys(strings(kept.get("uuids")))
        if not uuids:
            at = get(kept, "tailUuid", str)
            head = get(kept, "headUuid", str)
            while at in self._lines and at not in uuids:
                uuids[at] = None
                if at == head:
                    break
                at = self._lines[at].parent
            uuids = dict.fromkeys(reversed(uuids)) if head in uuids else {}
        anchor = get(kept, "anchorUuid", str)
        self._kept_after[anchor] = [uuid for uuid in uuids if uuid in self._lines]


def _line(record: Json) -> _Line:
    kind = record["type"]
    parent = get(record, "parentUuid", str)
    if kind == "assistant" and not record.get("isApiErrorMessage"):
        body = need(record, "message", dict)
        reply_id = get(body, "id", str) or record["uuid"]
        return _Line("assistant", _blocks(body, "tool_result"), reply_id, parent=parent)
    if kind == "user":
        blocks = _blocks(need(record, "message", dict), "tool_use")
        return _Line("user", blocks, injected=bool(record.get("isMeta")), parent=parent)
    if kind == "attachment":
        texts = _attachment(record)
        if record.get("renderedRole") == "system":
            texts = [text.removeprefix(_OPEN).removesuffix(_CLOSE) for text in texts]
            return _Line("system", _texts(texts), parent=parent)
        return _Line("reminder", _texts(texts), injected=True, parent=parent)
    if record.get("subtype") == "local_command":
        return _Line("user", _texts([get(record, "content", str)]), parent=parent)
    return _Line(parent=parent)


def _attachment(record: Json) -> list[str]:
    if "rendered" in record:
        blocks = [block for each in objects(record, "rendered") for block in _blocks(each, "")]
        return [block["text"] for block in blocks if block["type"] == "text"]
    attachment = get(record, "attachment", dict)
    key = _ATTACHMENT_TEXT.get(get(attachment, "type", str))
    text = "\n".join(strings(attachment.get(key)))
    is_typed = attachment.get("commandMode") == "prompt" and not attachment.get("isMeta")
    return [_OPEN + (_TYPED_MID_TURN if is_typed else "") + text + _CLOSE] if text else []


def _texts(texts: list[str]) -> list[Json]:
    return [text_block(text) for text in texts if text.strip()]


def _blocks(body: Json, misplaced: str) -> list[Json]:
    """A message's content as checked blocks, less the empty text that the API refuses."""
    if isinstance(body.get("content"), str):
        return _texts([body["content"]])
    need(body, "content", list)
    blocks = objects(body, "content")
    for block in blocks:
        kind = need(block, "type", str)
        if kind == misplaced:
            raise ShapeError(f"a `{kind}` block in the wrong role")
        for key, expected in _BLOCK_FIELDS.get(kind, {}).items():
            need(block, key, expected)
        if kind == "tool_result" and not isinstance(block.get("content"), str):
            check_texts(objects(block, "content"))
    return [block for block in blocks if block["type"] != "text" or block["text"].strip()]


def _usage(usage: Json) -> Usage:
    for part in (usage, *objects(usage, "iterations")):
        for key in _COUNTS:
            count(part, key)
    return anthropic_usage(usage)
