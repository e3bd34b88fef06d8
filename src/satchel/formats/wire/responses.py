"""OpenAI Responses."""

from collections.abc import Iterator, Sequence
from typing import Any

from satchel.base.models import Usage
from satchel.context.edits import Shown
from satchel.context.items import Item, Kind
from satchel.formats.wire import base
from satchel.formats.wire.base import ParsedRequest, ReplyState, ToolDefinition, Wire
from satchel.formats.wire.usage import asked_lifetime, terms_in
from satchel.text.jsonio import Json, dumps

_SEALED_CHARS_PER_TOKEN = 6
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
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "error")


class Responses(Wire):
    name = "responses"
    path = "/responses"
    side_paths = ("/responses/input_tokens", "/responses/compact")
    field = "input"

    def read(self, body: Json, start: int = 0) -> ParsedRequest | None:
        held = body.get("previous_response_id") or body.get("conversation")
        if held or not isinstance(body.get("input"), list):
            return None
        entries = body["input"]
        added_tools = any(entry.get("type") == "additional_tools" for entry in entries)
        return ParsedRequest(
            model=body["model"],
            items=[
                item
                for at, entry in enumerate(entries[start:], start)
                for item in self._items(at, entry)
            ],
            head=[*base.tools_text(body), body.get("instructions") or ""],
            has_tools=bool(body.get("tools")) or added_tools,
            tool_names=base.tool_names(body),
            max_output=base.number(body, "max_output_tokens"),
            cache_lifetime=asked_lifetime(body),
        )

    def _items(self, at: int, entry: Json) -> Iterator[Item]:
        kind, place = entry.get("type") or "message", (at, 0)
        sealed = len(entry.get("encrypted_content") or "") // _SEALED_CHARS_PER_TOKEN
        if kind == "message" and "role" in entry:
            yield from self._parts(at, entry)
        elif kind == "reasoning":
            yield Item(Kind.THINKING, place, unseen_tokens=sealed)
        elif kind in _CALLS:
            name, args = entry.get("name") or kind.removesuffix("_call"), entry.get(_CALLS[kind])
            fixed = bool(entry.get("async"))
            yield Item(Kind.CALL, place, "", entry["call_id"], name, args, fixed=fixed)
        elif kind in _OUTPUTS:
            yield _output(place, entry)
        elif kind == "compaction":
            yield Item(
                Kind.SUMMARY,
                place,
                entry["encrypted_content"][-64:],
                fixed=True,
                unseen_tokens=sealed,
            )
        elif kind == "compaction_trigger":
            yield Item(Kind.ASIDE, place, fixed=True)
        else:
            # Clients make up new ids for the same item, so the id is no part of its identity.
            content = {key: value for key, value in entry.items() if key != "id"}
            if kind in ("additional_tools", "configuration_update"):
                yield Item(Kind.SYSTEM, place, base.json_text(content), configures=True)
            else:
                usual = Kind.OTHER_REPLY if kind.endswith("_call") else Kind.OTHER_INPUT
                item = Item(_OTHER_ITEMS.get(kind, usual), place, base.json_text(content))
                item.fixed = kind not in ("agent_message", "current_time_reminder")
                item.is_finished_work = kind in _SERVER_CALLS
                if kind == "image_generation_call" or base.holds_media(item.text):
                    item.attachments, item.unseen_tokens = 1, base.IMAGE_TOKENS
                yield item

    def _parts(self, at: int, message: Json) -> Iterator[Item]:
        parts = self.blocks(message.get("content"))
        if message["role"] != "user":
            text = "\n".join(part.get("text") or base.json_text(part) for part in parts)
            yield Item(Kind.SAID if message["role"] == "assistant" else Kind.SYSTEM, (at, 0), text)
            return
        for index, part in enumerate(parts or [{}]):
            if part.get("type") == "input_text":
                yield Item(Kind.TYPED, (at, index), part["text"])
            else:
                yield base.other(Kind.OTHER_INPUT, (at, index), part)

    def write(
        self, body: Json, shown: list[Shown], guide: str, cache_points: Sequence[int] = ()
    ) -> Json:
        written = super().write(body, shown, guide)
        # An item's id ties it to the last reasoning before it. Where a reply was split around its
        # own results, that reasoning can be in a folded step, and the id has to go with it.
        kept = {id(entry) for entry in written["input"]}
        orphans: set[int] = set()
        orphaned = False
        for entry in body["input"]:
            if entry.get("type") == "reasoning" or entry.get("role") == "user":
                orphaned = entry.get("type") == "reasoning" and id(entry) not in kept
            elif orphaned and (entry.get("type") in _CALLS or entry.get("role") == "assistant"):
                orphans.add(id(entry))
        entries, written["input"] = written["input"], []
        for entry in entries:
            note = entry.pop(_NOTE) if _NOTE in entry else ""
            if id(entry) in orphans:
                entry = {key: value for key, value in entry.items() if key != "id"}
            written["input"].append(entry)
            written["input"] += [self.message(note, False, [])] if note else []
        return written

    def patch(self, message: Json, entries: list[Shown]) -> Json:
        if message.get("type") == "computer_call_output":  # it takes an image and no text
            return {**message, "output": _BLANK_SCREEN, _NOTE: entries[0].text}
        if message.get("type") == "program_output":
            return {**message, "result": entries[0].text}
        if message.get("type") in _OUTPUTS:
            return {**message, "output": _reshaped(message, entries[0].text or "")}
        if "role" not in message:
            return message
        parts = self.blocks(message["content"])
        kept = [(parts[item.place[1]], text) for item, text, _ in entries if item]
        content = [base.with_text(part, text, "input_text") for part, text in kept]
        return {**message, "content": content}

    def blocks(self, content: Any) -> list[Json]:
        if isinstance(content, str):
            return [{"type": "input_text", "text": content}]
        return content or []

    def append(self, messages: list[Json], message: Json) -> None:
        messages.append(message)

    def message(self, text: str, from_model: bool, neighbours: list[Json]) -> Json:
        role, kind = ("assistant", "output_text") if from_model else ("user", "input_text")
        return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}

    def with_guide(self, body: Json, guide: str) -> Json:
        entries = body["input"]
        head = ("developer", "system")
        at = next((at for at, entry in enumerate(entries) if entry.get("role") not in head), 0)
        added = {"type": "message", "role": "developer", "content": self.blocks(guide)}
        return {**body, "input": [*entries[:at], added, *entries[at:]]}

    def keep_alive(self, body: Json) -> Json | None:
        options = {**(body.get("prompt_cache_options") or {}), "prewarm": True}
        return {**body, "stream": False, "prompt_cache_options": options}

    def note(self, progress: ReplyState, event: Json) -> None:
        response = event.get("response") or event
        progress.finished |= event.get("type") in _ENDINGS
        if event.get("type") == "error" or response.get("error"):
            progress.error = base.json_text(response.get("error") or event)
        changes = response.get("input_transformations") or ()
        progress.dropped_thinking |= any(one.get("reason") == "prefix_mismatch" for one in changes)
        done = event.get("type") == "response.output_item.done"
        for item in [event["item"]] if done else event.get("output") or ():
            if item.get("type") in _CALLS:
                progress.first_call = progress.first_call or str(item["call_id"])
            elif item.get("type") == "message":
                progress.parts += [part.get("text", "") for part in item["content"]]
        if usage := response.get("usage"):
            progress.usage = Usage(
                prompt=base.number(usage, "input_tokens"),
                read=base.number(usage, "input_tokens_details", "cached_tokens"),
                written=base.number(usage, "input_tokens_details", "cache_write_tokens"),
                output=base.number(usage, "output_tokens"),
                terms=terms_in(response),
            )

    def error_event(self, message: str) -> bytes:
        # Codex acts on `response.failed`; the SDKs raise on an event with an `error` field.
        error = {"code": "server_error", "message": message}
        failed = {"object": "response", "status": "failed", "output": [], "error": error}
        event = {"type": "response.failed", "response": failed, "error": error}
        return b"event: response.failed\ndata: " + dumps(event) + b"\n\n"

    def definition(self, tool: ToolDefinition) -> Json:
        return {"type": "function", **tool.as_json(), "strict": False}


def _output(place: tuple[int, int], entry: Json) -> Item:
    output, call_id = entry.get("output", entry.get("result")), entry.get("call_id") or entry["id"]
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
