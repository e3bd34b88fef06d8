"""Codex's rollouts: the Responses items in order, with events between them.

Nothing marks where a reply starts or ends. Each change of the running token total is one request,
and its input is everything before the first item that the model wrote since the change before.
"""

from itertools import takewhile
from typing import NamedTuple

from satchel.base.models import Terms, Usage
from satchel.formats.transcripts.messages import UNRECORDED
from satchel.formats.transcripts.records import check_texts, count, get, need, objects, timestamp
from satchel.formats.transcripts.runs import History, Run, Turn
from satchel.formats.wire import terms_in
from satchel.text.jsonio import Json

_OUTPUT_OF = {
    "function_call": "function_call_output",
    "local_shell_call": "function_call_output",
    "custom_tool_call": "custom_tool_call_output",
    "tool_search_call": "tool_search_output",
}
_NEVER_SENT = ("ghost_snapshot", "other")
_ENDS_A_REPLY = ("task_started", "user_message", "turn_aborted")
_NOT_TYPED = ("<environment_context>", "<turn_aborted>", "<skill>", "<user_", "# AGENTS.md")
_SUMMARY_PROMPT = "You are performing a CONTEXT CHECKPOINT COMPACTION."


def recognises(record: Json) -> bool:
    kinds = ("session_meta", "turn_context", "response_item", "event_msg")
    return record.get("type") in kinds and isinstance(record.get("payload"), dict)


class _Start(NamedTuple):
    """Where the model's items follow the client's: the start of a reply, or a pause in one."""

    position: int
    time: float


class Reader:
    def __init__(self, path: str) -> None:
        self.run = Run(path, "codex", "responses")
        self._forked_from = ""  # or else this session's own id
        self._terms: Terms = {}
        self._model = ""
        self._system = ""
        self._total: Json = {}
        self._time = 0.0
        self._ready = 0.0
        self._compacted = False
        self._sent = History()
        self._unsent: list[Json] = []
        self._starts: list[_Start] = []
        self._calls: set[str] = set()

    def take(self, record: Json) -> None:
        kind = need(record, "type", str)
        self._time = timestamp(record, self._time)
        if kind == "session_meta":
            meta = need(record, "payload", dict)
            self._system = get(get(meta, "base_instructions", dict), "text", str)
            self._forked_from = get(meta, "forked_from_id", str) or get(meta, "id", str)
            if not self.run.session:  # a fork goes on with a copy of its origin's line
                self.run.session = get(meta, "id", str)
                self.run.parent = _parent(meta)
                self.run.origin = get(meta, "originator", str)
                self.run.branch = get(get(meta, "git", dict), "branch", str)
        elif kind == "turn_context":
            context = need(record, "payload", dict)
            self._model = get(context, "model", str) or self._model
            self._terms = terms_in(context) or self._terms
        elif kind == "response_item":
            self._item(_checked(need(record, "payload", dict)))
        elif kind == "event_msg":
            self._event(need(record, "payload", dict))
        elif kind == "compacted":
            self._compact(need(record, "payload", dict))

    def finish(self) -> None:
        self._close_replies()
        self.run.stretches.append(self._items())

    def _items(self) -> list[Json]:
        """The history as it stands."""
        return self._sent.messages() + self._unsent

    def _close_replies(self) -> None:
        """End replies that have no usage. They count only where the provider reports none."""
        done = 0
        for start in [] if self._total else self._starts:
            self._request(start.position - done, start.time, Usage(0))
            done = start.position
        self._starts = []

    def _item(self, item: Json) -> None:
        if item["type"] in _NEVER_SENT:
            return
        if not _from_model(item):
            self._ready = self._time
            if item.get("role") == "developer" and _text(item) == self._system:
                self._system = ""  # Newer versions send the instructions as an item.
        elif not self._starts or not _from_model(self._unsent[-1]):
            self._starts.append(_Start(len(self._unsent), self._ready or self._time))
        self._unsent.append(item)
        self.run.times[id(item)] = self._time

    def _event(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "token_count":
            self._usage(get(event, "info", dict))
        elif kind == "thread_settings_applied":
            self._terms = terms_in(get(event, "thread_settings", dict))
        elif kind in _ENDS_A_REPLY:
            self._close_replies()
            self._ready = self._time
        elif kind == "thread_rolled_back":
            turns = count(event, "num_turns")
            self._close_replies()
            items = self._items()
            typed = [at for at, item in enumerate(items) if _typed(item)]
            if turns and typed:
                self._restart(items[: typed[-turns:][0]])

    def _usage(self, info: Json) -> None:
        total = get(info, "total_token_usage", dict)
        last = get(info, "last_token_usage", dict)
        usage = Usage(
            prompt=count(last, "input_tokens"),
            read=count(last, "cached_input_tokens"),
            written=count(last, "cache_write_input_tokens"),
            output=count(last, "output_tokens"),
            terms=self._terms,
        )
        if not any(total.values()) or total == self._total:
            return
        self._total = total
        has_new_items = self._starts or self._unsent
        if usage.prompt and has_new_items:
            start = self._starts[0] if self._starts else _Start(len(self._unsent), self._ready)
            self._request(start.position, start.time, usage)
            self._starts = []

    def _request(self, length: int, time: float, usage: Usage) -> None:
        """Add the request that sent the next `length` items."""
        new = self._paired(self._unsent[:length])
        del self._unsent[:length]
        client_opens = new and not _from_model(new[0])
        if not self._sent and not client_opens:
            new.insert(0, _user(UNRECORDED))
        self._sent = self._sent.plus(new)
        turn = Turn(
            sent=self._sent,
            time=time,
            model=self._model,
            system=self._system,
            after_compaction=self._compacted,
            usage=usage,
            reply_id=self._reply_id(),
        )
        self.run.turns.append(turn)
        self._compacted = False

    def _reply_id(self) -> str:
        """A fork gives its copies new times, but keeps the provider's ids and the running total."""
        reply = takewhile(_from_model, self._unsent)
        ids = (item.get(key) for item in reply for key in ("call_id", "encrypted_content", "id"))
        place = f"{self._forked_from} {len(self._sent)}" if self._forked_from else ""
        name = next(filter(None, ids), place)
        return f"{name!s:.200} {self._total.get('total_tokens')}" if name else ""

    def _paired(self, items: list[Json]) -> list[Json]:
        """As Codex does, answer a call that has no output and drop an output that has no call."""
        answered = {item.get("call_id") for item in items if item["type"] in _OUTPUT_OF.values()}
        paired = []
        for item in items:
            kind = item["type"]
            call_id = item.get("call_id")
            is_output = call_id and kind in _OUTPUT_OF.values()
            if is_output and call_id not in self._calls:
                continue
            paired.append(item)
            if call_id and kind in _OUTPUT_OF:
                if call_id in answered:
                    self._calls.add(call_id)
                else:
                    paired.append(_aborted(kind, call_id))
        return paired

    def _compact(self, payload: Json) -> None:
        summary = get(payload, "message", str)
        items = [_checked(item) for item in objects(payload, "replacement_history")]
        counted = not (self._total and self._starts)
        self._close_replies()
        # The summary call is recorded like any other request, but without its prompt.
        last = self._unsent[-1] if self._unsent else {}
        reply = _text(last).strip() if last.get("role") == "assistant" else ""
        is_summary = counted and reply and summary.strip().endswith(reply)
        if self.run.turns and is_summary:
            turn = self.run.turns[-1]
            turn.compaction = True
            turn.sent = turn.sent.plus([_user(_SUMMARY_PROMPT)])
        self.run.stretches.append(self._items()[: -1 if is_summary else None])
        if not items:
            items = [item for item in self._items() if _typed(item)]
            items.append(_user(summary or UNRECORDED))
        self._restart([item for item in items if item["type"] not in _NEVER_SENT])
        self._compacted = True

    def _restart(self, items: list[Json]) -> None:
        self._sent = History()
        self._unsent = items
        self._calls = set()
        self._ready = self._time


def _parent(meta: Json) -> str:
    """The session that started this one as a subagent. Empty if none did."""
    found: object = meta
    for key in ("source", "subagent", "thread_spawn", "parent_thread_id"):
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, str) else get(meta, "parent_thread_id", str)


def _checked(item: Json) -> Json:
    kind = need(item, "type", str)
    get(item, "call_id", str)
    if kind == "message":
        need(item, "role", str)
    if "role" in item:
        _text(item)
    for key in ("content", "output"):
        check_texts(objects(item, key) if isinstance(item.get(key), list) else [])
    if kind.startswith(("function_call", "custom_tool_call")):
        need(item, "call_id", str)
    return item


def _text(item: Json) -> str:
    if isinstance(content := item.get("content"), str):
        return content
    return "".join(get(part, "text", str) for part in objects(item, "content"))


def _from_model(item: Json) -> bool:
    kind: str = item["type"]
    return kind == "reasoning" or kind.endswith("_call") or item.get("role") == "assistant"


def _typed(item: Json) -> bool:
    return item.get("role") == "user" and not _text(item).startswith(_NOT_TYPED)


def _user(text: str) -> Json:
    return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}


def _aborted(kind: str, call_id: str) -> Json:
    output: Json = {"type": _OUTPUT_OF[kind], "call_id": call_id}
    if kind == "tool_search_call":
        return output | {"status": "completed", "execution": "client", "tools": []}
    return output | {"output": "aborted"}
