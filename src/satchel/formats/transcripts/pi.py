"""pi's sessions: a tree of entries, in which each assistant message is one request."""

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

from satchel.base.models import Usage
from satchel.formats.transcripts.messages import (
    MISSING_RESULT,
    UNRECORDED,
    message,
    result_block,
    text_block,
)
from satchel.formats.transcripts.records import count, get, need, objects, timestamp
from satchel.formats.transcripts.runs import History, Run, Turn
from satchel.text.jsonio import Json

# What pi puts before each kind of summary.
_OPENINGS = {
    "compaction": "The conversation history before this point was compacted into the following "
    "summary:",
    "branch_summary": "The following is a summary of a branch that this conversation came back "
    "from:",
}


def recognises(record: Json) -> bool:
    return record.get("type") == "session" and {"id", "cwd"} <= record.keys()


@dataclass(frozen=True)
class _Context:
    """The history up to the last reply, and what the user's side has said since."""

    history: History = field(default_factory=History)
    calls: tuple[str, ...] = ()  # of that reply
    since: tuple[Json, ...] = ()
    is_compacted: bool = False  # since that reply

    @cached_property
    def sent(self) -> History:
        """The history of a request that is made now."""
        results = {block.get("tool_use_id"): block for block in self.since}
        blocks = [results.get(call) or _missing(call) for call in self.calls]
        blocks += [block for block in self.since if block["type"] != "tool_result"]
        return self.history.plus([message("user", blocks or [text_block(UNRECORDED)])])

    def after(self, said: Json) -> "_Context":
        blocks = said["content"]
        if said["role"] == "user" or not blocks:
            return replace(self, since=(*self.since, *blocks))
        calls = tuple(block["id"] for block in blocks if block["type"] == "tool_use")
        return _Context(self.sent.plus([said]), calls)


@dataclass(frozen=True)
class _Entry:
    id: str
    parent: str
    said: Json  # as a message; it may have no blocks
    context: _Context  # with that in it


class Reader:
    def __init__(self, path: str) -> None:
        self.run = Run(path, "pi", "messages")
        self._last = _Entry("", "", message("user", []), _Context())
        self._entries: dict[str, _Entry] = {}

    def take(self, record: Json) -> None:
        """In the first version of the format, entries have no ids and follow one another."""
        kind = need(record, "type", str)
        id_ = get(record, "id", str) or str(len(self._entries))
        if kind == "session":
            self.run.session = id_
        parent = self._entries.get(get(record, "parentId", str), self._last)
        is_root = "parentId" in record and record["parentId"] is None
        context = _Context() if is_root else parent.context
        time = timestamp(record, 0)
        said = _said(kind, record)
        if said["role"] == "assistant":
            self._add_turn(record["message"], context, time)
        if kind == "compaction":
            self.run.stretches.append(context.sent.messages())
            first = get(record, "firstKeptEntryId", str) or str(record.get("firstKeptEntryIndex"))
            context = reduce(_Context.after, [said, *self._kept(first, parent)], _Context())
            context = replace(context, is_compacted=True)
        else:
            context = context.after(said)
        self.run.times.update(dict.fromkeys(map(id, said["content"]), time))
        repeated = message("user", []) if kind == "compaction" else said  # by a later compaction
        self._last = _Entry(id_, "" if is_root else parent.id, repeated, context)
        self._entries.setdefault(id_, self._last)

    def finish(self) -> None:
        self.run.stretches.append(self._last.context.sent.messages())

    def _add_turn(self, reply: Json, context: _Context, written: float) -> None:
        tokens = get(reply, "usage", dict)
        read = count(tokens, "cacheRead")
        write = count(tokens, "cacheWrite")
        usage = Usage(count(tokens, "input") + read + write, read, write, count(tokens, "output"))
        model = get(reply, "model", str)
        began = count(reply, "timestamp")
        if usage.prompt or not _broke_off(reply):
            turn = Turn(
                sent=context.sent,
                time=began / 1000 or written,
                model=model,
                usage=replace(usage, written_long=min(write, count(tokens, "cacheWrite1h"))),
                reply_id=f"{model} {began}" if began else "",
                after_compaction=context.is_compacted,
            )
            self.run.turns.append(turn)

    def _kept(self, first: str, last: _Entry) -> list[Json]:
        """What was said from the entry `first` on. Empty if that is not on the way to `last`."""
        kept = [last]
        while kept[-1].id != first:
            if kept[-1].parent not in self._entries:
                return []
            kept.append(self._entries[kept[-1].parent])
        return [entry.said for entry in reversed(kept)]


def _said(kind: str, record: Json) -> Json:
    """The message that an entry adds to the history."""
    if kind in _OPENINGS:
        text = f"{_OPENINGS[kind]}\n\n<summary>\n{get(record, 'summary', str)}\n</summary>"
        return message("user", [text_block(text)])
    said = get(record, "message", dict)
    role = said.get("role")
    if role == "assistant":
        return message(role, [] if _broke_off(said) else _blocks(said))
    blocks = _blocks(said) if role in ("user", "toolResult") else []
    if role == "toolResult":
        failed = said.get("isError") is True
        blocks = [result_block(need(said, "toolCallId", str), blocks, failed=failed)]
    elif role == "bashExecution" and not said.get("excludeFromContext"):
        text = f"Ran `{get(said, 'command', str)}`\n```\n{get(said, 'output', str)}\n```"
        status = said.get("exitCode")
        blocks = [text_block(f"{text}\n\nCommand exited with code {status}" if status else text)]
    elif kind == "custom_message":  # an extension's, which must not pass for the user's words
        text = "\n".join(block.get("text", "") for block in _blocks(record))
        blocks = [text_block(f"<system-reminder>{text}</system-reminder>")]
    return message("user", blocks)


def _blocks(said: Json) -> list[Json]:
    is_text = isinstance(said.get("content"), str)
    blocks = []
    for part in [text_block(said["content"])] if is_text else objects(said, "content"):
        kind = need(part, "type", str)
        if kind == "text" and get(part, "text", str).strip():
            blocks.append(text_block(part["text"]))
        elif kind == "thinking":
            signature = get(part, "thinkingSignature", str)
            blocks.append({"type": kind, kind: get(part, kind, str), "signature": signature})
        elif kind == "image":
            source = {"media_type": get(part, "mimeType", str), "data": get(part, "data", str)}
            blocks.append({"type": kind, "source": {"type": "base64", **source}})
        elif kind == "toolCall":
            call = {"id": need(part, "id", str), "name": need(part, "name", str)}
            blocks.append({"type": "tool_use", **call, "input": get(part, "arguments", dict)})
    return blocks


def _broke_off(reply: Json) -> bool:
    """pi leaves such a reply out of later requests."""
    return reply.get("stopReason") in ("error", "aborted")


def _missing(call: str) -> Json:
    return result_block(call, MISSING_RESULT, failed=True)
