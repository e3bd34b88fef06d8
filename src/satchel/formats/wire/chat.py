"""Chat Completions, as OpenAI and the servers that follow it speak it."""

from collections.abc import Iterator

from satchel.context.edits import Shown
from satchel.context.items import Item, Kind
from satchel.formats.wire import base
from satchel.formats.wire.base import ParsedRequest, ReplyState, ToolDefinition, Wire
from satchel.formats.wire.usage import asked_lifetime, openai_usage, tokens_at
from satchel.text.jsonio import Json

# Where OpenRouter and LiteLLM carry a model's signed thinking, and a plain copy of it.
_SIGNED_THINKING = ("reasoning_details", "thinking_blocks", "reasoning")


class Chat(Wire):
    name = "chat"
    path = "/chat/completions"

    def read(self, body: Json, start: int = 0) -> ParsedRequest | None:
        messages = enumerate(body["messages"][start:], start)
        return ParsedRequest(
            model=body.get("model") or "",
            items=[item for at, entry in messages for item in self._items(at, entry)],
            head=base.tools_text(body),
            has_tools=bool(body.get("tools")),
            tool_names=base.tool_names(body),
            max_output=tokens_at(body, "max_completion_tokens") or tokens_at(body, "max_tokens"),
            cache_lifetime=asked_lifetime(body, self._last_cache_mark(body)),
        )

    def _last_cache_mark(self, body: Json) -> Json | None:
        """The request's last `cache_control`, which gateways to Claude take, or None."""
        marks = (
            part.get("cache_control")
            for message in reversed(body["messages"])
            for part in (message, *reversed(self.blocks(message.get("content"))))
        )
        return body.get("cache_control") or next(filter(None, marks), None)

    def _items(self, at: int, message: Json) -> Iterator[Item]:
        role = message["role"]
        place = (at, 0)
        parts = self.blocks(message.get("content"))
        if role == "tool":
            yield base.result(place, message["tool_call_id"], message.get("content"))
        elif role == "user":
            yield from self._user_items(at, message)
        elif role == "assistant":
            yield from self._reply(place, message, parts)
        elif role in base.SYSTEM_ROLES:
            yield Item(Kind.SYSTEM, place, "\n".join(part.get("text", "") for part in parts))
        else:
            yield Item(Kind.OTHER_INPUT, place, base.json_text(message), fixed=True)

    def _reply(self, place: tuple[int, int], message: Json, parts: list[Json]) -> Iterator[Item]:
        """A reply's items. They share one place, so that a vendor's own fields ride along."""
        thought = message.get("reasoning_content") or message.get("reasoning") or ""
        text = "\n".join(part.get("text", "") for part in parts)
        if _has_signed_thinking(message):
            yield Item(Kind.THINKING, place, unseen_tokens=len(thought) // 4)
            thought = ""
        images = message.get("images") or []
        media = tuple(filter(None, map(base.media_of, [*parts, *images])))
        drawn = max(len(images), len(media)) * base.IMAGE_TOKENS
        yield Item(Kind.SAID, place, text, media=media, unseen_tokens=len(thought) // 4 + drawn)
        for call in message.get("tool_calls") or ():
            tool = call.get("function") or call["custom"]
            args = tool.get("arguments", tool.get("input"))
            yield Item(Kind.CALL, place, "", call["id"], tool["name"], args)

    def patch(self, message: Json, entries: list[Shown]) -> Json:
        if message["role"] == "assistant":  # only its thinking is ever left out
            return {key: value for key, value in message.items() if key not in _SIGNED_THINKING}
        if message["role"] == "tool" or isinstance(message["content"], str):
            text = entries[0].text
            marks = base.cache_marks(message["content"])
            content = [{"type": "text", "text": text, **marks}] if marks else text
            return {**message, "content": content}
        return super().patch(message, entries)

    def append(self, messages: list[Json], message: Json) -> None:
        last = messages[-1] if messages else {}
        texts = [last.get("content"), message.get("content")]
        both_are_the_users = last.get("role") == message["role"] == "user"
        if both_are_the_users and all(isinstance(text, str) for text in texts):
            messages[-1] = {**message, "content": "\n\n".join(map(str, texts))}
        else:
            super().append(messages, message)

    def message(self, text: str, from_model: bool, neighbours: list[Json]) -> Json:
        if not from_model:
            return {"role": "user", "content": text}
        # DeepSeek wants the field on every reply of a conversation that thinks.
        first = next((m for m in neighbours if m["role"] == "assistant"), {})
        thought = {"reasoning_content": ""} if "reasoning_content" in first else {}
        return {"role": "assistant", "content": text, **thought}

    def with_guide(self, body: Json, guide: str) -> Json:
        # Many chat templates take one system message only.
        first, *rest = body["messages"]
        if first["role"] not in base.SYSTEM_ROLES:
            return {**body, "messages": [{"role": "system", "content": guide}, first, *rest]}
        old = first.get("content") or ""
        content = f"{old}\n\n{guide}" if isinstance(old, str) else old + self.blocks(guide)
        return {**body, "messages": [{**first, "content": content}, *rest]}

    def note(self, progress: ReplyState, event: Json) -> None:
        choices = event.get("choices") or []
        progress.finished |= any(choice.get("finish_reason") for choice in choices)
        for choice in choices[:1]:
            message = choice.get("message") or choice.get("delta") or {}
            progress.parts += [part.get("text", "") for part in self.blocks(message.get("content"))]
            for call in message.get("tool_calls") or ():
                progress.first_call = progress.first_call or str(call.get("id") or "")
        if event.get("error"):
            progress.fail(base.json_text(event))
        # Moonshot puts a stream's usage in the choice, and Groq under a name of its own.
        for holder in (*choices[:1], event.get("x_groq") or {}, event):
            if holder.get("usage"):
                names = "prompt_tokens", "completion_tokens"
                progress.usage = openai_usage(holder, *names, progress.usage)

    def definition(self, tool: ToolDefinition) -> Json:
        return {"type": "function", "function": tool.as_json()}


def _has_signed_thinking(message: Json) -> bool:
    """Whether it has any but Gemini's, which refuses a call that comes back without its own."""
    parts = message.get("reasoning_details") or message.get("thinking_blocks")
    return bool(parts) and "google-gemini" not in base.json_text(parts)
