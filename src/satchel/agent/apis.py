"""The choices of `--api`: how the agent writes a request in each, and puts its reply together."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from satchel.base.errors import SatchelError
from satchel.formats.wire import WIRES, Result, ToolDefinition, Wire
from satchel.text import jsonio
from satchel.text.jsonio import Json, dumps

Tools = Sequence[ToolDefinition]
_OPENAI_MODEL = re.compile(r"gpt-|o\d")
_CACHED = {"cache_control": {"type": "ephemeral"}}
_STREAMED_TEXT = {"content", "refusal", "reasoning", "reasoning_content", "arguments"}


@dataclass(frozen=True, eq=False)
class Call:
    id: str
    name: str
    arguments: Json | None  # None if the model's were not a JSON object


@dataclass(frozen=True)
class Reply:
    """A streamed reply, put together."""

    messages: list[Json]  # for the history, with thinking and vendors' fields as they came
    calls: list[Call]
    cut_short: bool  # a limit or a filter ended it


class Api(ABC):
    wire: Wire
    maker = "openai"  # the SDK's package, and the start of its variables' names
    endpoint: str  # the SDK client's attribute

    def request(
        self, model: str, system: str, tools: Tools, history: list[Json], max_output: int
    ) -> Json:
        """A request for a streamed reply of at most `max_output` tokens."""
        definitions = [self.wire.definition(tool) for tool in tools]
        own = self._own_fields(model, system, history, max_output)
        return {"model": model, "tools": definitions, "stream": True, **own}

    @abstractmethod
    def _own_fields(self, model: str, system: str, history: list[Json], max_output: int) -> Json:
        """The rest of a request."""

    @abstractmethod
    def text_in(self, event: Json) -> str:
        """The text for the user that a stream's event adds."""

    @abstractmethod
    def reply(self, events: list[Json]) -> Reply:
        """The reply that a whole stream's events make up."""

    @abstractmethod
    def results(self, results: dict[Call, Result]) -> list[Json]:
        """The history's entries that answer these calls."""


class _Messages(Api):
    wire = WIRES["messages"]
    maker = "anthropic"
    endpoint = "messages"

    def _own_fields(self, model: str, system: str, history: list[Json], max_output: int) -> Json:
        return {
            "system": [{"type": "text", "text": system, **_CACHED}],
            "messages": history,
            "max_tokens": max_output,
            **_CACHED,
        }

    def text_in(self, event: Json) -> str:
        return str(event.get("delta", {}).get("text") or "")

    def reply(self, events: list[Json]) -> Reply:
        blocks: dict[int, Json] = {}
        stop = None
        for event in events:
            if event["type"] == "content_block_start":
                blocks[event["index"]] = dict(event["content_block"])
            elif event["type"] == "content_block_delta":
                block = blocks[event["index"]]
                delta = event["delta"]
                for key in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                    block[key] = (block.get(key) or "") + delta[key]
            elif event["type"] == "message_delta":
                stop = event["delta"].get("stop_reason")
        calls = []
        for block in blocks.values():
            if block["type"] == "tool_use":
                arguments = _arguments_in(block.pop("partial_json", "") or dumps(block["input"]))
                block["input"] = arguments or {}
                calls.append(Call(block["id"], block["name"], arguments))
        content = [b for b in blocks.values() if b["type"] != "text" or b["text"].strip()]
        finished = stop in ("end_turn", "tool_use", "stop_sequence")
        return Reply([{"role": "assistant", "content": content}], calls, cut_short=not finished)

    def results(self, results: dict[Call, Result]) -> list[Json]:
        content = [
            {"type": "tool_result", "tool_use_id": c.id, "content": r.text, "is_error": r.failed}
            for c, r in results.items()
        ]
        return [{"role": "user", "content": content}]


class _Responses(Api):
    wire = WIRES["responses"]
    endpoint = "responses"

    def _own_fields(self, model: str, system: str, history: list[Json], max_output: int) -> Json:
        # Not `instructions`, which the newest models leave out of the cache.
        opening = {"type": "message", "role": "developer", "content": self.wire.blocks(system)}
        return {"input": [opening, *history], "max_output_tokens": max_output, "store": False}

    def text_in(self, event: Json) -> str:
        return str(event["delta"]) if event["type"] == "response.output_text.delta" else ""

    def reply(self, events: list[Json]) -> Reply:
        items = [event["item"] for event in events if event["type"] == "response.output_item.done"]
        while items and items[-1]["type"] == "reasoning":
            items.pop()  # it may not be sent back without the item that it led to
        calls = [_function_call(i["call_id"], i) for i in items if i["type"] == "function_call"]
        cut_short = any(event["type"] == "response.incomplete" for event in events)
        return Reply(items, calls, cut_short)

    def results(self, results: dict[Call, Result]) -> list[Json]:
        return [
            {"type": "function_call_output", "call_id": call.id, "output": result.text}
            for call, result in results.items()
        ]


class _Chat(Api):
    wire = WIRES["chat"]
    endpoint = "chat.completions"

    def _own_fields(self, model: str, system: str, history: list[Json], max_output: int) -> Json:
        return {
            "messages": [{"role": "system", "content": system}, *history],
            "max_completion_tokens" if _OPENAI_MODEL.match(model) else "max_tokens": max_output,
            "stream_options": {"include_usage": True},
        }

    def text_in(self, event: Json) -> str:
        choices = event.get("choices") or [{}]
        return str((choices[0].get("delta") or {}).get("content") or "")

    def reply(self, events: list[Json]) -> Reply:
        message: Json = {"role": "assistant", "content": None}
        parts: dict[object, Json] = {}
        stop = None
        for choice in (event["choices"][0] for event in events if event.get("choices")):
            delta = dict(choice.get("delta") or {})
            for part in delta.pop("tool_calls", None) or ():
                _merge(parts.setdefault(part.get("index", part.get("id")), {}), part)
            _merge(message, delta)
            stop = choice.get("finish_reason") or stop
        for part in parts.values():
            part.pop("index", None)
            part.update(id=part.get("id") or f"call_{os.urandom(8).hex()}", type="function")
            message.setdefault("tool_calls", []).append(part)
        calls = [_function_call(part["id"], part["function"]) for part in parts.values()]
        return Reply([message], calls, cut_short=stop in ("length", "content_filter"))

    def results(self, results: dict[Call, Result]) -> list[Json]:
        return [
            {"role": "tool", "tool_call_id": call.id, "content": result.text}
            for call, result in results.items()
        ]


APIS = {"anthropic": _Messages(), "responses": _Responses(), "chat": _Chat()}


def usual_api(model: str, *, own_server: bool) -> str:
    if "claude" in model.lower():
        return "anthropic"
    return "responses" if _OPENAI_MODEL.match(model) and not own_server else "chat"


def api_named(name: str) -> Api:
    if name not in APIS:
        raise SatchelError(f"unknown API {name!r}; choose from {', '.join(APIS)}")
    return APIS[name]


def _arguments_in(text: str | bytes) -> Json | None:
    """A call's arguments; None if the text is not a JSON object."""
    try:
        value = jsonio.loads(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _function_call(call_id: str, function: Json) -> Call:
    """Reads a call in OpenAI's form, and replaces broken arguments in `function` with `{}`."""
    arguments = _arguments_in(function.get("arguments") or "{}")
    if not arguments:
        function["arguments"] = "{}"  # some servers refuse a history that holds broken JSON
    return Call(call_id, function["name"], arguments)


def _merge(whole: Json, delta: Json) -> None:
    """Adds a streamed piece to `whole`. Text and lists grow; any other value replaces."""
    for key, value in delta.items():
        if isinstance(value, dict):
            _merge(whole.setdefault(key, {}), value)
        elif isinstance(value, list):
            whole.setdefault(key, []).extend(value)
        elif isinstance(value, str) and key in _STREAMED_TEXT:
            whole[key] = (whole.get(key) or "") + value
        elif value:
            whole[key] = value
