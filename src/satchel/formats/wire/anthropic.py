"""Anthropic Messages."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from satchel.base.models import HOUR
from satchel.context.edits import Shown
from satchel.context.items import Item, Kind
from satchel.formats.wire import base
from satchel.formats.wire.base import ParsedRequest, ReplyState, ToolDefinition, Wire
from satchel.formats.wire.usage import anthropic_usage, tokens_at
from satchel.text.jsonio import Json, dumps, loads

_THINKING = ("thinking", "redacted_thinking")
_MOST_BREAKPOINTS = 4
# Claude Code's first system block. The API takes it off, so it is no part of the prompt.
_ATTRIBUTION = "x-anthropic-billing-header"
_ERROR_TYPES = {400: "invalid_request_error", 403: "permission_error", 413: "request_too_large"}


class Messages(Wire):
    name = "messages"
    path = "/messages"
    side_paths = ("/messages/count_tokens",)
    system_field = "system"
    own_origin = "https://api.anthropic.com"

    def read(self, body: Json, start: int = 0) -> ParsedRequest | None:
        if (body.get("thread") or {}).get("type") == "continue":
            return None
        system = self.blocks(body.get("system"))
        marks = [part.get("cache_control") for part in (*(body.get("tools") or ()), *system)]
        prompt = [block.get("text", "") for block in system]
        items: list[Item] = []
        for at, message in enumerate(body["messages"][start:], start):
            blocks = self.blocks(message["content"])
            marks += [block["cache_control"] for block in blocks if "cache_control" in block]
            if message["role"] in ("user", "assistant"):
                items += self._items(at, message["role"], blocks)
            else:
                items.append(self._system_entry(at, body["messages"]))
        if not any(marks):
            marks += self._marks(body)
        # The last marker decides how long the history lives.
        mark = body.get("cache_control") or next(filter(None, reversed(marks)), None)
        usual_or_hour = HOUR if mark and mark.get("ttl") == "1h" else None
        names_a_lifetime = any(one and "ttl" in one for one in (mark, *marks))
        is_bound = names_a_lifetime or body.get("thread")  # a thread's marker may never change
        return ParsedRequest(
            model=body["model"],
            items=items,
            head=[*base.tools_text(body), *(t for t in prompt if not t.startswith(_ATTRIBUTION))],
            has_tools=bool(body.get("tools")),
            tool_names=base.tool_names(body),
            max_output=tokens_at(body, "max_tokens"),
            cache_lifetime=0 if mark is None else usual_or_hour,
            turn_opens_with_thinking=(body.get("thinking") or {}).get("type") == "enabled",
            leaves_lifetime_open=bool(mark) and not is_bound,
            asks_compaction=bool(body.get("compaction")),
        )

    def _system_entry(self, at: int, messages: list[Json]) -> Item:
        entry = messages[at]
        blocks = self.blocks(messages[at]["content"])
        text = "\n".join(block.get("text") or base.json_text(block) for block in blocks)
        configures = bool(entry.get("output_config")) or not all("text" in b for b in blocks)
        later = (messages[place]["role"] for place in range(at + 1, len(messages)))
        expired = entry.get("clear_at") == "next_user_message" and "user" in later
        return Item(Kind.SYSTEM, (at, 0), text, configures=configures, expired=expired)

    def _items(self, at: int, role: str, blocks: list[Json]) -> Iterator[Item]:
        reply = role == "assistant"
        other_kind = Kind.OTHER_REPLY if reply else Kind.OTHER_INPUT
        if not blocks:
            yield Item(other_kind, (at, 0))
        for index, block in enumerate(blocks):
            place = (at, index)
            kind = block.get("type")
            if kind == "text":
                yield Item(Kind.SAID if reply else Kind.TYPED, place, block["text"])
            elif kind == "tool_result":
                item = base.result(place, block["tool_use_id"], block.get("content"))
                item.failed = bool(block.get("is_error"))
                item.flags_failure = True
                item.fixed = item.fixed or bool(block.get("status"))  # an async tool
                yield item
            elif kind == "tool_use":
                item = Item(Kind.CALL, place, "", block["id"], block["name"], block["input"])
                item.fixed = (block.get("caller") or {}).get("type", "direct") != "direct"
                yield item
            elif kind in _THINKING:
                sealed = block.get("signature") or block.get("data") or ""
                size = len(sealed) // base.SEALED_CHARS_PER_TOKEN if len(sealed) > 200 else 0
                size = max(size, len(block.get("thinking") or "") // 4)
                yield Item(Kind.THINKING, place, unseen_tokens=size)
            else:
                item = base.other(other_kind, place, block)
                item.is_finished_work = reply and _is_finished_work(block, blocks)
                yield item

    def write(
        self, body: Json, shown: list[Shown], guide: str, cache_points: Sequence[int] = ()
    ) -> Json:
        written = super().write(body, shown, guide)
        messages = written["messages"]
        marks = self._marks(body)
        self._keep_compaction_first(body["messages"][0], messages)
        if len(self._marks(written)) < len(marks) and not body.get("cache_control"):
            self._mark_end(messages, len(messages) - 1, marks[-1])  # its own block was hidden
        elif cache_points:
            self._move_last_mark_to_the_end(messages)
        if marks and len(messages) < len(body["messages"]):
            # What outlasts the next cut need not be written again, if a breakpoint is spare.
            replies = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
            places = [replies[point] - 1 for point in cache_points if point < len(replies)]
            for at in list(dict.fromkeys([*places, 0]))[: self._spare_breakpoints(written)]:
                self._mark_end(messages, at, marks[0])
        return written

    def _keep_compaction_first(self, opening: Json, messages: list[Json]) -> None:
        """Moves Satchel's opening words after the server's own summary, which has to be first."""
        summary = self.blocks(opening["content"])[:1]
        if not (summary and summary[0].get("type") == "compaction"):
            return
        own = self.blocks(messages[0]["content"])
        if opening["role"] == "user":
            own = sorted(own, key=lambda block: block.get("type") != "compaction")
            messages[0] = {**messages[0], "content": own}
        elif messages[0]["role"] == "user" and len(messages) > 2:
            del messages[0]
            messages[1] = {**messages[1], "content": self.blocks(messages[1]["content"]) + own}

    def _move_last_mark_to_the_end(self, messages: list[Json]) -> None:
        """Moves the client's marker on to Satchel's note after it, so that this is cached too."""
        *blocks, last = self.blocks(messages[-1]["content"]) or [{}]
        follows_a_mark = blocks and blocks[-1].get("cache_control")
        if follows_a_mark and not last.get("cache_control"):
            before = dict(blocks[-1])
            last = {**last, "cache_control": before.pop("cache_control")}
            messages[-1] = {**messages[-1], "content": [*blocks[:-1], before, last]}

    def _spare_breakpoints(self, body: Json) -> int:
        head = [*(body.get("tools") or ()), *self.blocks(body.get("system"))]
        results = (b.get("content") for m in body["messages"] for b in self.blocks(m["content"]))
        inner = [part for parts in results if isinstance(parts, list) for part in parts]
        used = len(self._marks(body)) + sum("cache_control" in p for p in (body, *head, *inner))
        return max(0, _MOST_BREAKPOINTS - used)

    def _marks(self, body: Json) -> list[Json]:
        """The cache markers on the blocks of the request's messages."""
        lists = [m["content"] for m in body["messages"] if type(m["content"]) is list]
        return [b["cache_control"] for blocks in lists for b in blocks if b.get("cache_control")]

    def _mark_end(self, messages: list[Json], at: int, mark: Json) -> None:
        """Puts a breakpoint at the end of a message, or of the last before it that takes one."""
        while at > 0 and not _takes_a_mark(messages[at]):
            at -= 1
        if blocks := self.blocks(messages[at]["content"]):
            last = {**blocks[-1], "cache_control": blocks[-1].get("cache_control") or mark}
            messages[at] = {**messages[at], "content": [*blocks[:-1], last]}

    def message(self, text: str, from_model: bool, neighbours: list[Json]) -> Json:
        return {"role": "assistant" if from_model else "user", "content": self.blocks(text)}

    def _by_role(self, message: Json) -> Iterator[tuple[str, Json]]:
        blocks = self.blocks(message["content"])
        if results := [block for block in blocks if block.get("type") == "tool_result"]:
            yield "tool", {**message, "content": results}
        if not results or len(results) < len(blocks):
            yield message["role"], {**message, "content": blocks[len(results) :]}

    def with_guide(self, body: Json, guide: str) -> Json:
        return {**body, "system": self.blocks(body.get("system") or None) + self.blocks(guide)}

    def keep_alive(self, body: Json) -> Json | None:
        needs_output = (
            (body.get("thinking") or {}).get("type") == "enabled"
            or (body.get("tool_choice") or {}).get("type") in ("any", "tool")
            or (body.get("output_config") or {}).get("format")
        )
        if needs_output:
            return None
        kept = {key: value for key, value in body.items() if key not in ("stream", "thread")}
        return kept | {"max_tokens": 0}

    def keep_alive_of_head(self, body: Json) -> Json | None:
        if not any(block.get("cache_control") for block in self.blocks(body.get("system") or None)):
            return None
        rest = {key: value for key, value in body.items() if key != "cache_control"}
        return self.keep_alive(rest | {"messages": [{"role": "user", "content": "."}]})

    def with_long_cache(self, body: Json, *, history_too: bool) -> Json:
        if history_too:
            return dict(_for_an_hour(body, "tools", "system", "messages"))
        return body | {
            name: _for_an_hour(body[name]) for name in ("tools", "system") if name in body
        }

    def note(self, progress: ReplyState, event: Json) -> None:
        kind = event.get("type")
        progress.finished |= kind in ("message", "message_stop")
        if kind == "error" or event.get("error"):
            progress.fail(base.json_text(event))
        applied = (event.get("context_management") or {}).get("applied_edits") or ()
        progress.cleared_tokens += sum(tokens_at(one, "cleared_input_tokens") for one in applied)
        streamed = [event[key] for key in ("content_block", "delta") if key in event]
        for block in event.get("content") or streamed:
            if block.get("text"):
                progress.parts.append(block["text"])
            if block.get("type") == "tool_use":
                progress.first_call = progress.first_call or str(block["id"])
        message = event.get("message") or event
        progress.model = str(message.get("model") or progress.model)
        if usage := message.get("usage"):
            progress.usage = anthropic_usage(usage, progress.usage)
        progress.id = str(message.get("id") or progress.id)
        with suppress(LookupError, TypeError, ValueError):  # the events are not Anthropic's own
            _gather(progress.blocks, event)

    def as_history(self, reply: ReplyState) -> list[Json]:
        return [{"role": "assistant", "content": reply.blocks}] if reply.blocks else []

    def error_body(self, message: str, status: int) -> Json:
        detail = {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}
        return {"type": "error", "error": detail}

    def error_event(self, message: str) -> bytes:
        return b"event: error\ndata: " + dumps(self.error_body(message, 502)) + b"\n\n"

    def definition(self, tool: ToolDefinition) -> Json:
        return tool.as_json("input_schema")


def _gather(blocks: list[Json], event: Json) -> None:
    """Adds an event to the reply's blocks, so that they end as a client would send them back."""
    match event:
        case {"type": "message", "content": content}:
            blocks += content
        case {"type": "content_block_start", "content_block": block}:
            blocks.append(dict(block))
        case {"delta": {"citation": citation}, "index": at}:
            blocks[at]["citations"] = [*(blocks[at].get("citations") or ()), citation]
        case {"type": "content_block_delta", "delta": delta, "index": at}:
            for key in delta.keys() - {"type"}:
                so_far = blocks[at].get(key)
                blocks[at][key] = so_far + delta[key] if so_far else delta[key]
        case {"type": "content_block_stop", "incomplete": True, "index": at}:
            del blocks[at]
        case {"type": "content_block_stop", "index": at}:
            if arguments := blocks[at].pop("partial_json", ""):
                blocks[at]["input"] = loads(arguments.encode())


def _for_an_hour(part: Any, *fields: str) -> Any:
    """A copy of the part with an hour on its own marker, and on those in these fields."""
    if isinstance(part, list):
        return [_for_an_hour(one, "content") for one in part]
    if not isinstance(part, dict):
        return part
    longer = part | {name: _for_an_hour(part[name]) for name in fields if name in part}
    if mark := part.get("cache_control"):
        longer["cache_control"] = {**mark, "ttl": "1h"}
    return longer


def _takes_a_mark(message: Json) -> bool:
    return bool(message["content"]) and not message.get("clear_at")


def _is_finished_work(block: Json, reply: list[Json]) -> bool:
    """Whether the block is the call or the result of a server's tool, and the reply holds both."""
    call_id = block.get("tool_use_id") or block.get("id")
    has_call = bool(call_id) and any(other.get("id") == call_id for other in reply)
    results = (other for other in reply if other.get("tool_use_id") == call_id)
    # What a tool search has found stays loaded only while its result is there.
    return has_call and any("tool_search" not in r["type"] for r in results)
