"""OpenAI Responses."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from satchel.context.edits import Shown
from satchel.context.items import Item, Kind
from satchel.formats.wire import base
from satchel.formats.wire.base import ParsedRequest, ReplyState, ToolDefinition, Wire
from satchel.formats.wire.usage import asked_lifetime, openai_usage, tokens_at
from satchel.text.jsonio import Json, dumps

# The field that holds each kind of call's arguments.
_CALLS = {
    "function_call": "arguments",
    "custom_tool_call": "input",
    "shell_call": "action",
    "local_shell_call": "action",
    "apply_patch_call": "operation",
    "computer_call": "action",
    "program": "code",
}
_OUTPUTS = {f"{kind}_output" for kind in _CALLS}
# The server's own tools, whose one item holds both the call and its result.
_SERVER_TOOLS = ("web_search", "file_search", "image_generation", "code_interpreter", "mcp")
_SERVER_CALLS = {f"{tool}_call" for tool in _SERVER_TOOLS}
_OTHER_ITEMS = {"context_compaction": Kind.SUMMARY, "current_time_reminder": Kind.NOTICE}
_NOTE = "satchel_note"  # of a patched item: what `write` puts in a message after it
_BLANK_SCREEN = {
    "type": "computer_screenshot",
    "image_url": "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==",
}
_TAKES_CACHE_OPTIONS = re.compile(r"gpt-(?:5\.[6-9]|[6-9]|daybreak)")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "error")


class Responses(Wire):
    name = "responses"
    path = "/responses"
    side_paths = ("/responses/input_tokens", "/responses/compact")
    field = "input"
    text_type = "input_text"

    def read(self, body: Json, start: int = 0) -> ParsedRequest | None:
        held = body.get("previous_response_id") or body.get("conversation")
        if held or not isinstance(body.get("input"), list):
            return None
        entries = body["input"]
        numbered = enumerate(entries[start:], start)
        added_tools = any(entry.get("type") == "additional_tools" for entry in entries)
        return ParsedRequest(
            model=body["model"],
            items=[item for at, entry in numbered for item in self._items(at, entry)],
            head=[*base.tools_text(body), body.get("instructions") or ""],
            has_tools=bool(body.get("tools")) or added_tools,
            tool_names=base.tool_names(body),
            max_output=tokens_at(body, "max_output_tokens"),
            cache_lifetime=asked_lifetime(body),
        )

    def _items(self, at: int, entry: Json) -> Iterator[Item]:
        kind = entry.get("type") or "message"
        place = (at, 0)
        sealed = len(entry.get("encrypted_content") or "") // base.SEALED_CHARS_PER_TOKEN
        if kind == "message" and entry.get("role") == "user":
            yield from self._user_items(at, entry)
        elif kind == "message" and "role" in entry:
            parts = self.blocks(entry.get("content"))
            text = "\n".join(part.get("text") or base.json_text(part) for part in parts)
            yield Item(Kind.SAID if entry["role"] == "assistant" else Kind.SYSTEM, place, text)
        elif kind == "reasoning":
            yield Item(Kind.THINKING, place, unseen_tokens=sealed)
        elif kind in _CALLS:
            name = entry.get("name") or kind.removesuffix("_call")
            args = entry.get(_CALLS[kind])
            fixed = bool(entry.get("async"))
            yield Item(Kind.CALL, place, "", entry["call_id"], name, args, fixed=fixed)
        elif kind in _OUTPUTS:
            yield _output(place, entry)
        elif kind == "compaction":
            tail = entry["encrypted_content"][-64:]
            yield Item(Kind.SUMMARY, place, tail, fixed=True, unseen_tokens=sealed)
        elif kind == "compaction_trigger":
            yield Item(Kind.ASIDE, place, fixed=True)
        else:
            yield _other(place, kind, entry)

    def write(
        self, body: Json, shown: list[Shown], guide: str, cache_points: Sequence[int] = ()
    ) -> Json:
        written = super().write(body, shown, guide)
        orphans = _orphans(body["input"], written["input"])
        entries = []
        for entry in written["input"]:
            note = entry.pop(_NOTE, "")
            entries.append(_without_id(entry) if id(entry) in orphans else entry)
            if note:
                entries.append(self.message(note, False, []))
        if "prompt_cache_options" in body:  # a server that lacks them might refuse a breakpoint
            self._add_breakpoints(entries, cache_points)
        return {**written, "input": entries}

    def _add_breakpoints(self, entries: list[Json], cache_points: Sequence[int]) -> None:
        """Marks the user's last message before each point, since the next cut may keep so much."""
        is_the_models = [_is_the_models(e) or e.get("type") == "reasoning" for e in entries]
        replies = [at for at in range(1, len(entries)) if is_the_models[at] > is_the_models[at - 1]]
        users = [at for at, entry in enumerate(entries) if entry.get("role") == "user"]
        for point in (point for point in cache_points if point < len(replies)):
            earlier = [at for at in users if at < replies[point] and entries[at]["content"]]
            if earlier:
                at = earlier[-1]
                *first, last = self.blocks(entries[at]["content"])
                marked = {"prompt_cache_breakpoint": {"mode": "explicit"}, **last}
                entries[at] = {**entries[at], "content": [*first, marked]}

    def patch(self, message: Json, entries: list[Shown]) -> Json:
        if message.get("type") == "computer_call_output":  # it takes an image and no text
            return {**message, "output": _BLANK_SCREEN, _NOTE: entries[0].text}
        if message.get("type") == "program_output":
            return {**message, "result": entries[0].text}
        if message.get("type") in _OUTPUTS:
            return {**message, "output": _reshaped(message, entries[0].text or "")}
        return super().patch(message, entries) if "role" in message else message

    def append(self, messages: list[Json], message: Json) -> None:
        messages.append(message)

    def message(self, text: str, from_model: bool, neighbours: list[Json]) -> Json:
        role, kind = ("assistant", "output_text") if from_model else ("user", "input_text")
        return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}

    def with_guide(self, body: Json, guide: str) -> Json:
        entries = body["input"]
        roles = (entry.get("role") for entry in entries)
        at = next((at for at, role in enumerate(roles) if role not in base.SYSTEM_ROLES), 0)
        added = {"type": "message", "role": "developer", "content": self.blocks(guide)}
        return {**body, "input": [*entries[:at], added, *entries[at:]]}

    def alternating(self, body: Json) -> Json:
        """Such a template also takes one system prompt only, so the guide joins `instructions`."""
        opening = list(takewhile(lambda e: e.get("role") in base.SYSTEM_ROLES, body["input"]))
        texts = (part["text"] for entry in opening for part in self.blocks(entry["content"]))
        instructions = "\n\n".join(filter(None, [body.get("instructions"), *texts]))
        rest = body["input"][len(opening) :]
        return super().alternating({**body, "instructions": instructions, "input": rest})

    def keep_alive(self, body: Json) -> Json | None:
        if not _TAKES_CACHE_OPTIONS.search(body["model"]):
            return None
        kept = {key: value for key, value in body.items() if key != "stream_options"}
        options = {**(body.get("prompt_cache_options") or {}), "prewarm": True}
        return {**kept, "stream": False, "prompt_cache_options": options}

    def note(self, progress: ReplyState, event: Json) -> None:
        response = event.get("response") or event
        progress.finished |= event.get("type") in _ENDINGS
        if event.get("type") == "error" or response.get("error"):
            progress.error = base.json_text(response.get("error") or event)
        changes = response.get("input_transformations") or ()
        progress.dropped_thinking |= any(one.get("reason") == "prefix_mismatch" for one in changes)
        done = event.get("type") == "response.output_item.done"
        for item in [event["item"]] if done else event.get("output") or ():
            progress.blocks.append(item)
            if item.get("type") in _CALLS:
                progress.first_call = progress.first_call or str(item["call_id"])
            elif item.get("type") == "message":
                progress.parts += [part.get("text", "") for part in item["content"]]
        if response.get("usage"):
            progress.id = str(response.get("id") or "")
            progress.usage = openai_usage(response, "input_tokens", "output_tokens", progress.usage)

    def error_event(self, message: str) -> bytes:
        # Codex acts on `response.failed`; the SDKs raise on an event with an `error` field.
        error = {"code": "server_error", "message": message}
        failed = {"object": "response", "status": "failed", "output": [], "error": error}
        event = {"type": "response.failed", "response": failed, "error": error}
        return b"event: response.failed\ndata: " + dumps(event) + b"\n\n"

    def definition(self, tool: ToolDefinition) -> Json:
        return {"type": "function", **tool.as_json(), "strict": False}


def _other(place: tuple[int, int], kind: str, entry: Json) -> Item:
    # Clients make up new ids for the same item, so the id is no part of its identity.
    text = base.json_text(_without_id(entry))
    if kind in ("additional_tools", "configuration_update"):
        return Item(Kind.SYSTEM, place, text, configures=True)
    usual = Kind.OTHER_REPLY if kind.endswith("_call") else Kind.OTHER_INPUT
    item = Item(_OTHER_ITEMS.get(kind, usual), place, text)
    item.fixed = kind not in ("agent_message", "current_time_reminder")
    item.is_finished_work = kind in _SERVER_CALLS
    if kind == "image_generation_call" or base.holds_media(text):
        item.attachments = 1
        item.unseen_tokens = base.IMAGE_TOKENS
    return item


def _is_the_models(entry: Json) -> bool:
    return entry.get("type") in _CALLS or entry.get("role") == "assistant"


def _orphans(history: list[Json], view: list[Json]) -> set[int]:
    """The `id()` of each entry whose reasoning is not in the view, so that its own id must go.

    An item's id ties it to the last reasoning before it. Where a reply was split around its own
    results, that reasoning can be in a folded step.
    """
    kept = set(map(id, view))
    orphans = set()
    reasoning_is_gone = False
    for entry in history:
        is_reasoning = entry.get("type") == "reasoning"
        if is_reasoning or entry.get("role") == "user":
            reasoning_is_gone = is_reasoning and id(entry) not in kept
        elif reasoning_is_gone and _is_the_models(entry):
            orphans.add(id(entry))
    return orphans


def _without_id(entry: Json) -> Json:
    return {key: value for key, value in entry.items() if key != "id"}


def _output(place: tuple[int, int], entry: Json) -> Item:
    output = entry.get("output", entry.get("result"))
    call_id = entry.get("call_id") or entry["id"]
    if entry["type"] != "shell_call_output":
        item = base.result(place, call_id, output)
        item.failed = entry.get("status") == "failed"
        return item
    chunks = output or []
    text = "\n".join(
        chunk[key] for chunk in chunks for key in ("stdout", "stderr") if chunk.get(key)
    )
    failed = any((chunk.get("outcome") or {}).get("exit_code", 1) for chunk in chunks)
    return Item(Kind.RESULT, place, text, call_id, failed=failed, fixed=not chunks)


def _reshaped(entry: Json, text: str) -> Any:
    """The new text in the shape that the old output had."""
    old = entry.get("output")
    if not isinstance(old, list):
        return text
    if entry["type"] == "shell_call_output":
        return [{**c, "stdout": "" if at else text, "stderr": ""} for at, c in enumerate(old)]
    return [{"type": "input_text", "text": text, **base.cache_marks(old)}]
