"""What the loop needs of each API: a request, the reply in a stream, and the form of results.

A history is the provider's own JSON, so thinking and vendors' fields go back as they came.
"""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from satchel.agent.tool import Call, Result, Tool
from satchel.text import jsonio
from satchel.text.jsonio import Json
from satchel.wire import WIRES
from satchel.wire.base import Wire

_CACHED = {"cache_control": {"type": "ephemeral"}}
_OPENAI_MODEL = re.compile(r"gpt-|o\d")
_STREAMED_TEXT = {"content", "refusal", "reasoning", "reasoning_content", "arguments"}


@dataclass(frozen=True)
class Reply:
    messages: list[Json]  # for the history
    calls: list[Call]
    cut_short: bool  # it did not end of itself


class Api(ABC):
    name: str
    wire: Wire

    @abstractmethod
    def request(
        self, model: str, system: str, tools: Sequence[Tool], history: list[Json], max_output: int
    ) -> Json: ...

    @abstractmethod
    def text_in(self, event: Json) -> str: ...

    @abstractmethod
    def reply(self, events: list[Json]) -> Reply: ...

    @abstractmethod
    def results(self, results: dict[Call, Result]) -> list[Json]: ...


class Anthropic(Api):
    name, wire = "anthropic", WIRES["messages"]

    def request(
        self, model: str, system: str, tools: Sequence[Tool], history: list[Json], max_output: int
    ) -> Json:
        return {
            "model": model,
            "system": [{"type": "text", "text": system, **_CACHED}],
            "tools": [_described(tool, "input_schema") for tool in tools],
            "messages": history,
            "max_tokens": max_output,
            "stream": True,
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
                block, delta = blocks[event["index"]], event["delta"]
                for key in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                    block[key] = (block.get(key) or "") + delta[key]
            elif event["type"] == "message_delta":
                stop = event["delta"].get("stop_reason")
        calls = []
        for block in blocks.values():
            if block["type"] == "tool_use":
                arguments = _parsed(block.pop("partial_json", "") or jsonio.dumps(block["input"]))
                block["input"] = arguments or {}
                calls.append(Call(block["id"], block["name"], arguments))
        content = [b for b in blocks.values() if b["type"] != "text" or b["text"].strip()]
        finished = stop in ("end_turn", "tool_use", "stop_sequence")
        return Reply([{"role": "assistant", "content": content}], calls, not finished)

    def results(self, results: dict[Call, Result]) -> list[Json]:
        content = [
            {"type": "tool_result", "tool_use_id": c.id, "content": r.text, "is_error": r.failed}
            for c, r in results.items()
        ]
        return [{"role": "user", "content": content}]


class Responses(Api):
    name, wire = "responses", WIRES["responses"]

    def request(
        self, model: str, system: str, tools: Sequence[Tool], history: list[Json], max_output: int
    ) -> Json:
        # Not `instructions`, which the newest models leave out of the cache.
        opening = {"type": "message", "role": "developer", "content": self.wire.blocks(system)}
        return {
            "model": model,
            "tools": [{"type": "function", **_described(tool), "strict": False} for tool in tools],
            "input": [opening, *history],
            "max_output_tokens": max_output,
            "store": False,
            "stream": True,
        }

    def text_in(self, event: Json) -> str:
        return str(event["delta"]) if event["type"] == "response.output_text.delta" else ""

    def reply(self, events: list[Json]) -> Reply:
        items = [event["item"] for event in events if event["type"] == "response.output_item.done"]
        while items and items[-1]["type"] == "reasoning":
            items.pop()  # it may not be sent back without the item that it led to
        calls = [_function(i["call_id"], i) for i in items if i["type"] == "function_call"]
        return Reply(items, calls, any(e["type"] == "response.incomplete" for e in events))

    def results(self, results: dict[Call, Result]) -> list[Json]:
        return [
            {"type": "function_call_output", "call_id": call.id, "output": result.text}
            for call, result in results.items()
        ]


class Chat(Api):
    name, wire = "chat", WIRES["chat"]

    def request(
        self, model: str, system: str, tools: Sequence[Tool], history: list[Json], max_output: int
    ) -> Json:
        return {
            "model": model,
            "tools": [{"type": "function", "function": _described(tool)} for tool in tools],
            "messages": [{"role": "system", "content": system}, *history],
            "max_completion_tokens" if _OPENAI_MODEL.match(model) else "max_tokens": max_output,
            "stream": True,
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
        calls = [_function(part["id"], part["function"]) for part in parts.values()]
        return Reply([message], calls, stop in ("length", "content_filter"))

    def results(self, results: dict[Call, Result]) -> list[Json]:
        return [
            {"role": "tool", "tool_call_id": call.id, "content": result.text}
            for call, result in results.items()
        ]


APIS: dict[str, Api] = {api.name: api for api in (Anthropic(), Responses(), Chat())}


def usual_api(model: str, own_server: bool) -> str:
    if "claude" in model.lower():
        return "anthropic"
    return "responses" if _OPENAI_MODEL.match(model) and not own_server else "chat"


def _described(tool: Tool, schema_key: str = "parameters") -> Json:
    return {"name": tool.name, "description": tool.description, schema_key: tool.schema}


def _parsed(text: str | bytes) -> Json | None:
    try:
        value = jsonio.loads(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _function(id_: str, function: Json) -> Call:
    arguments = _parsed(function.get("arguments") or "{}")
    if not arguments:
        function["arguments"] = "{}"  # some servers refuse a history that holds broken JSON
    return Call(id_, function["name"], arguments)


def _merge(whole: Json, delta: Json) -> None:
    for key, value in delta.items():
        if isinstance(value, dict):
            _merge(whole.setdefault(key, {}), value)
        elif isinstance(value, list):
            whole[key] = whole.get(key, []) + value
        elif isinstance(value, str) and key in _STREAMED_TEXT:
            whole[key] = (whole.get(key) or "") + value
        elif value:
            whole[key] = value
