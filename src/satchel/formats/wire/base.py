"""What the three APIs have in common: a list of messages, each with blocks."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from satchel.base.models import PlanLimit, Usage
from satchel.context.edits import STAND_IN_REPLY, Shown
from satchel.context.items import Item, Kind, Media
from satchel.text.jsonio import Json, dumps

IMAGE_TOKENS = 1_500
SEALED_CHARS_PER_TOKEN = 6  # of thinking that is encrypted
SYSTEM_ROLES = ("system", "developer")
BRIDGE = "(I will go on after the next message.)"
_MANNER: Sequence[str] = ("stream", "stream_options", "store")
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_MEDIA_TYPE = re.compile(r"image|screenshot|audio|video|^(?:input_)?(?:file|document)(?:_url)?$")
_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+);base64,")
# The types of tool that the client runs, or with which the server only looks something up.
_HARMLESS_TOOL = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|bash_|text_editor_|memory_|computer"
    r"|tool_search|web_search|web_fetch|file_search|image_generation|advisor_"
)
_CACHE_MARKERS = ("cache_control", "prompt_cache_breakpoint")
_SERVER_STATE = ("mcp_servers", "container", "thread", "background")  # fields of a request


@dataclass(frozen=True)
class ParsedRequest:
    """What the engine needs to know of a request."""

    model: str
    items: list[Item]
    head: list[str]  # the tools and the system prompt, where they stand outside the messages
    has_tools: bool
    tool_names: list[str]  # `head` starts with these tools, in this order
    max_output: int | None = None
    cache_lifetime: float | None = None  # 0 with no cache, None for the model's usual
    turn_opens_with_thinking: bool = False
    leaves_lifetime_open: bool = False  # it asks for caching, and does not say for how long
    asks_compaction: bool = False  # the server is to summarise this history, and not to go on


@dataclass
class ReplyState:
    """What a reply has told so far."""

    usage: Usage | None = None
    finished: bool = False
    error: str = ""
    first_token_seconds: float | None = None
    first_call: str = ""  # its id
    model: str = ""  # the one that answered; empty if the reply does not say
    cleared_tokens: int = 0  # of the request, which the server cleared and did not bill
    dropped_thinking: bool = False  # the server left some out, as what preceded it had changed
    plan_limits: tuple[PlanLimit, ...] = ()
    parts: list[str] = field(default_factory=list)
    id: str = ""  # under which the server may hold it
    blocks: list[Json] = field(default_factory=list)  # of its content, where the API can hold that

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str))

    def fail(self, error: str) -> None:
        self.error = error
        self.finished = True


@dataclass(frozen=True)
class ToolDefinition:
    """What a model is told of a tool. `schema` is the JSON Schema of its arguments."""

    name: str
    description: str
    schema: Json

    def as_json(self, schema_key: str = "parameters") -> Json:
        return {"name": self.name, "description": self.description, schema_key: self.schema}


@dataclass(frozen=True)
class Result:
    """What a tool answers."""

    text: str
    failed: bool = False


class Wire(ABC):
    """One API. It reads and edits a client's requests, and follows the replies."""

    name: str
    path: str
    side_paths: tuple[str, ...] = ()  # these take a history too, but do not continue it
    field = "messages"  # of a request: the history
    system_field = "instructions"  # of a request: the system prompt, if it is not in the history
    text_type = "text"  # of a block that holds the user's text
    own_origin = ""  # its maker's, if that documents keep-alives, lifetimes and deferred tools

    @abstractmethod
    def read(self, body: Json, start: int = 0) -> ParsedRequest | None:
        """The request, with its items from message `start` on. None if the server holds them."""

    def write(
        self, body: Json, shown: list[Shown], guide: str, cache_points: Sequence[int] = ()
    ) -> Json:
        """The request with the view in place of its history. What is unchanged is shared."""
        source = body[self.field]
        messages: list[Json] = []
        after_own = False
        for at, group in groupby(shown, lambda entry: entry.item and entry.item.place[0]):
            entries = list(group)
            if at is None:
                for _, text, from_model in entries:
                    if text:
                        self.append(messages, self.message(text, from_model, source))
            else:
                message = source[at] if _is_whole(entries) else self.patch(source[at], entries)
                if after_own:
                    self.append(messages, message)
                else:
                    messages.append(message)
            after_own = at is None
        written = {**body, self.field: messages}
        return self.with_guide(written, guide) if guide else written

    def patch(self, message: Json, entries: list[Shown]) -> Json:
        """A copy of the message that holds only these entries."""
        blocks = self.blocks(message["content"])
        content = []
        for item, text, _ in entries:
            assert item
            block = blocks[item.place[1]]
            if text is None:
                content.append(block)
            elif item.kind is Kind.RESULT:
                content.append({**block, "content": text, **cache_marks(block.get("content"))})
            elif "text" in block:
                content.append({**block, "text": text})
            else:  # the text stands for media
                content.append({"type": self.text_type, "text": text, **cache_marks([block])})
        return {**message, "content": content}

    @abstractmethod
    def message(self, text: str, from_model: bool, neighbours: list[Json]) -> Json:
        """A message of Satchel's own."""

    @abstractmethod
    def with_guide(self, body: Json, guide: str) -> Json:
        """A copy of the request with this text after its system prompt."""

    def keep_alive(self, body: Json) -> Json | None:
        """The request in a form that only renews its cache. None if the API has no such form."""
        return None

    def keep_alive_of_head(self, body: Json) -> Json | None:
        """The same for the system prompt and tools alone. None if they are not cached apart."""
        return None

    def with_long_cache(self, body: Json, *, history_too: bool) -> Json:
        """A copy that asks for the system prompt and tools to be cached for an hour."""
        return body

    def may_be_asked(self, body: Json) -> bool:
        """Whether a question added to this request gets prose, and sets nothing going."""
        types = (str(tool.get("type") or "function") for tool in body.get("tools") or ())
        acts = any(map(body.get, _SERVER_STATE)) or not all(map(_HARMLESS_TOOL.match, types))
        choice = body.get("tool_choice") or "auto"
        choice_type = choice if isinstance(choice, str) else choice.get("type")
        output = body.get("output_config") or body.get("text") or {}
        form = output.get("format") or body.get("response_format") or {}
        gets_prose = choice_type in ("auto", "none") and form.get("type", "text") == "text"
        return gets_prose and not acts

    def with_question(self, body: Json, text: str) -> Json:
        """A copy of the request that ends in this text of the user's, and so reads its cache."""
        messages = list(body[self.field])
        if messages[-1].get("role") in SYSTEM_ROLES:  # no user's message may follow one
            messages.append(self.message(STAND_IN_REPLY, True, messages))
        self.append(messages, self.message(text, False, messages))
        return {**body, self.field: messages}

    def alternating(self, body: Json) -> Json:
        """A copy for a strict template: a reply stands before each later message of the user's."""
        source = body[self.field]
        messages: list[Json] = []
        awaits_a_reply = False
        for role, message in (part for whole in source for part in self._by_role(whole)):
            if awaits_a_reply and role == "user":
                messages.append(self.message(BRIDGE, True, source))
            messages.append(message)
            awaits_a_reply = awaits_a_reply if role in SYSTEM_ROLES else role != "assistant"
        return {**body, self.field: messages}

    def _by_role(self, message: Json) -> Iterator[tuple[str, Json]]:
        """The message in the parts that a chat template gets, each with its role."""
        yield message.get("role", ""), message

    def question(self, like: Json, model: str, text: str, most_tokens: int) -> Json:
        """A request of Satchel's own, in the manner that the client's shows the server to take."""
        manner = {key: like[key] for key in _MANNER if key in like}
        limits = {key: most_tokens for key in _OUTPUT_LIMITS if key in like}
        return {"model": model, self.field: [self.message(text, False, [])], **manner, **limits}

    def append(self, messages: list[Json], message: Json) -> None:
        """Joins neighbouring user messages, since some chat templates insist on alternation."""
        if messages and messages[-1].get("role") == message.get("role") == "user":
            content = self.blocks(messages[-1]["content"]) + self.blocks(message["content"])
            messages[-1] = {**messages[-1], **message, "content": content}
        else:
            messages.append(message)

    def blocks(self, content: Any) -> list[Json]:
        """A message's content as a list, which it need not be."""
        if isinstance(content, str):
            return [{"type": self.text_type, "text": content}]
        return content or []

    def _user_items(self, at: int, message: Json) -> Iterator[Item]:
        for index, part in enumerate(self.blocks(message.get("content")) or [{}]):
            if part.get("type") == self.text_type:
                yield Item(Kind.TYPED, (at, index), part["text"])
            else:
                yield other(Kind.OTHER_INPUT, (at, index), part)

    @abstractmethod
    def note(self, progress: ReplyState, event: Json) -> None:
        """Takes in a stream's event, or a whole reply."""

    def as_history(self, reply: ReplyState) -> list[Json]:
        """The entries that the reply adds to a history that the server holds."""
        return reply.blocks

    def error_body(self, message: str, status: int) -> Json:
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}

    def error_event(self, message: str) -> bytes:
        return b"data: " + dumps(self.error_body(message, 502)) + b"\n\n"

    def recorded_request(self, history: list[Json], model: str = "", system: str = "") -> Json:
        """A transcript's request, to read but not to send. One tool stands for those it had."""
        tools = [{"name": "recorded"}]
        return {"model": model, "tools": tools, self.field: history, self.system_field: system}

    @abstractmethod
    def definition(self, tool: ToolDefinition) -> Json:
        """The tool as an entry of a request's `tools`."""


def _is_whole(entries: list[Shown]) -> bool:
    """Whether these are all the items of a message, each with its own text."""
    whole = [item for item, text, _ in entries if item and text is None]
    return len(whole) == len(entries) and whole[0].siblings == len(whole)


def json_text(value: Any) -> str:
    """JSON without cache markers, which move from one request to the next."""
    return dumps(unmarked(value) if isinstance(value, dict) else value).decode()


def unmarked(part: Json) -> Json:
    return {key: value for key, value in part.items() if key not in _CACHE_MARKERS}


def cache_marks(parts: Any) -> Json:
    """The cache markers within content that is about to be replaced."""
    marked = parts if isinstance(parts, list) else []
    return {key: part[key] for part in marked for key in _CACHE_MARKERS if part.get(key)}


def deferred(definition: Json) -> Json:
    """The definition, marked to be loaded by a search. It is no part of the cached prefix."""
    return {**unmarked(definition), "defer_loading": True}


def tools_text(body: Json) -> list[str]:
    return [json_text(tool) for tool in loaded_tools(body)]


def tool_names(body: Json) -> list[str]:
    """A name for each of `tools_text`. A provider's own tool may have only a type."""
    names = []
    for tool in loaded_tools(body):
        inner = tool.get("function") or tool.get("custom")
        named = inner if isinstance(inner, dict) else tool
        names.append(str(named.get("name") or tool.get("type") or ""))
    return names


def loaded_tools(body: Json) -> list[Json]:
    return [tool for tool in body.get("tools") or () if not tool.get("defer_loading")]


def media_of(part: Json) -> Media | None:
    """The part's inline image or file, in the form of any of the APIs. None if it has none."""
    source = part.get("source")
    if isinstance(source, dict) and source.get("type") == "base64":
        return Media(source["media_type"], source["data"])
    url = part.get("image_url") or part.get("file") or part
    if isinstance(url, dict):
        url = url.get("url") or url.get("file_data")
    match = _DATA_URL.match(url) if isinstance(url, str) else None
    return Media(match[1], match.string[match.end() :]) if match else None


def result(place: tuple[int, int], call_id: str, content: Any) -> Item:
    """The item for a tool's result. It is fixed if a part is neither text nor media."""
    item = Item(Kind.RESULT, place, call_id=call_id)
    if not isinstance(content, list):
        item.text = content if isinstance(content, str) else json_text(content or "").strip('"')
        if isinstance(content, dict) and _is_media(content):
            return _attached(item, content)
        item.fixed = isinstance(content, dict)
        return item
    texts = []
    for part in content:
        if part.get("type") in ("text", "input_text", "output_text"):
            texts.append(part["text"])
        elif media := media_of(part):
            _attached(item, part).media += (media,)
        elif _is_media(part):
            texts.append(json_text(part))
            _attached(item, part)
        else:
            texts.append(json_text(part))
            item.fixed = True
    item.text = "\n".join(texts)
    return item


def other(kind: Kind, place: tuple[int, int], part: Json) -> Item:
    """The item for a block that passes through as it came."""
    if media := media_of(part):
        return _attached(Item(kind, place, media=(media,), fixed=kind.from_model), part)
    item = Item(kind, place, json_text(part), fixed=kind.from_model)
    return _attached(item, part) if _is_media(part) or holds_media(item.text) else item


def holds_media(block: str) -> bool:
    """Whether a block's JSON has inline media at any depth, as in a page that a server fetched."""
    return '"type":"base64"' in block or bool(_DATA_URL.search(block))


def _is_media(part: Json) -> bool:
    return bool(_MEDIA_TYPE.search(str(part.get("type"))))


def _attached(item: Item, part: Json) -> Item:
    """The item, with the part counted as an attachment. A document of text costs only its text."""
    source = part.get("source")
    is_text = isinstance(source, dict) and source.get("type") in ("text", "content")
    item.attachments += 1
    item.unseen_tokens += 0 if is_text else IMAGE_TOKENS
    return item
