"""What each real API refuses. Written apart from the wires, so as to catch its faults."""

import hashlib
import json
import marshal
from functools import lru_cache

BOUND = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
MARKERS = ("cache_control", "prompt_cache_breakpoint")
THINKING = ("thinking", "redacted_thinking")


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def unmarked(value):
    if isinstance(value, dict):
        return {key: unmarked(item) for key, item in value.items() if key not in MARKERS}
    return [unmarked(item) for item in value] if isinstance(value, list | tuple) else value


def as_text(piece, ensure_ascii=False):
    """JSON without cache marks. Each request repeats the one before, so the text is remembered."""
    return _as_text(marshal.dumps(piece, 2), ensure_ascii)


@lru_cache(maxsize=20_000)
def _as_text(packed, ensure_ascii):
    return json.dumps(unmarked(marshal.loads(packed)), ensure_ascii=ensure_ascii)


def prompt(wire, body):
    """The request as the cache sees it: a list of pieces, each as JSON text."""
    tools = [tool for tool in body.get("tools") or [] if not tool.get("defer_loading")]
    if wire == "messages":
        pieces = [("system", block) for block in blocks(body.get("system"))]
        pieces += [(m["role"], block) for m in body["messages"] for block in blocks(m["content"])]
    elif wire == "responses":
        pieces = [body.get("instructions"), *blocks(body["input"])]
    else:
        pieces = body["messages"]
    return [as_text(piece) for piece in [tools, *pieces]]


def _signatures(body):
    """Each thinking block with the signature due in its place; last, that of the next reply."""
    system = [b for b in blocks(body.get("system")) if not b["text"].startswith("x-anthropic-")]
    loaded = [tool for tool in body.get("tools") or [] if not tool.get("defer_loading")]
    head = unmarked([loaded, system])
    bound = hashlib.sha1(json.dumps(head).encode())
    for message in body["messages"]:
        for block in blocks(message["content"]):
            if block["type"] in THINKING:
                yield block, bound.hexdigest()
            else:
                bound.update(as_text([message["role"], block], ensure_ascii=True).encode())
    yield None, bound.hexdigest()


def sign(body):
    """A signature over all that precedes the reply, and over the last thinking before it."""
    *earlier, (_, own) = _signatures(body)
    return f"{own}.{earlier[-1][1] if earlier else ''}"


def thinking_faults(body):
    binding = (body.get("thinking") or {}).get("block_binding") or {}
    if binding.get("prefix_mismatch_behavior") == "drop_block":
        return []
    previous = ""
    for block, due in _signatures(body):
        if block:
            own, _, before = block.get("signature", "").partition(".")
            if own != due or previous not in ("", before):
                return [BOUND]
            previous = own
    return []


def messages_faults(body):
    faults, turns, marks = [], [], []
    for part in [*(body.get("tools") or []), *blocks(body.get("system"))]:
        marks += [part["cache_control"]] if part.get("cache_control") else []
    for message in body["messages"]:
        content = blocks(message["content"])
        if not content and message["role"] != "system":
            faults.append("messages must have non-empty content")
        for block in content:
            inner = blocks(block.get("content")) if block["type"] == "tool_result" else []
            marks += [b["cache_control"] for b in [*inner, block] if b.get("cache_control")]
            if block["type"] == "text" and not block["text"].strip():
                faults.append("text content blocks must be non-empty")
            if block["type"] in THINKING and "cache_control" in block:
                faults.append("cache_control cannot be set on thinking blocks")
            if len({b["type"] == "tool_reference" for b in inner}) > 1:
                faults.append("tool_reference blocks cannot be mixed with other content")
        if turns and turns[-1][0] == message["role"]:
            turns[-1][1].extend(content)
        else:
            turns.append((message["role"], list(content)))
    if len(marks) + ("cache_control" in body) > 4:
        faults.append("a maximum of 4 blocks with cache_control may be provided")
    lifetimes = [mark.get("ttl", "5m") for mark in marks]
    if lifetimes != sorted(lifetimes):
        faults.append("a 1h cache_control block must not come after a 5m one")
    roles = [role for role, _ in turns]
    if roles[0] != "user" or roles[-1] == "assistant":
        faults.append("the conversation must start with a user message and not end with a reply")
    for at, (role, content) in enumerate(turns):
        misplaced = roles[at - 1] != "user" or roles[at + 1 : at + 2] == ["user"]
        if role == "system" and content and misplaced:
            faults.append("a system message must follow a user message and not precede one")
    due, running, last_reply = [], set(), []
    for role, content in turns:
        if role == "system":
            continue
        results = [b for b in content if b["type"] == "tool_result"]
        answered = [b["tool_use_id"] for b in results if b["tool_use_id"] not in running]
        running |= {b["tool_use_id"] for b in results if b.get("status") == "running"}
        if sorted(answered) != sorted(due):
            faults.append("`tool_use` ids were found without `tool_result` blocks after them")
        if content[: len(results)] != results:
            faults.append("`tool_result` blocks must come first in their message")
        due = [b["id"] for b in content if b["type"] == "tool_use"]
        if role == "user" and not results:
            last_reply = []
        elif role == "assistant":
            last_reply = last_reply or content
    manual = (body.get("thinking") or {}).get("type") == "enabled"
    if manual and last_reply and last_reply[0]["type"] not in THINKING:
        faults.append("Expected `thinking` or `redacted_thinking` at the start of the last turn")
    return faults


def responses_faults(body):
    items = [] if isinstance(body["input"], str) else body["input"]
    faults, open_calls, called = [], set(), set()
    for item, following in zip(items, [*items[1:], {}], strict=False):
        kind = item.get("type", "message")
        if kind.endswith(("_call", "program")) and "call_id" in item:
            open_calls.add(item["call_id"])
            called.add(item["call_id"])
        elif kind.endswith("_output") and "call_id" in item:
            if item["call_id"] not in called and "previous_response_id" not in body:
                faults.append(f"No tool call found for function call output {item['call_id']}")
            open_calls.discard(item["call_id"])
        replies = following.get("role") == "assistant" or following.get("type", "").endswith(
            ("_call", "reasoning")
        )
        if kind == "reasoning" and not replies:
            faults.append("'reasoning' was provided without its required following item")
        if kind == "message" and not isinstance(item["content"], str):
            wrong = "input_text" if item["role"] == "assistant" else "output_text"
            if any(part["type"] == wrong for part in item["content"]):
                faults.append(f"Invalid value: '{wrong}'")
    reasoned = {item.get("id") for item in items if item.get("type") == "reasoning"}
    for item in items:
        own = str(item.get("id", ""))
        if own.startswith("fc_r") and f"rs_{own.split('_')[1]}" not in reasoned:
            faults.append(f"'{own}' was provided without its required 'reasoning' item")
    return faults + [f"No tool output found for function call {call}" for call in open_calls]


def chat_faults(body):
    faults, due = [], set()
    for message in [*body["messages"], {"role": "end"}]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in due:
                faults.append("a 'tool' message must answer a preceding message's 'tool_calls'")
            due.discard(message["tool_call_id"])
            continue
        if due:
            faults.append("'tool_calls' must be followed by tool messages for each 'tool_call_id'")
        due = {call["id"] for call in message.get("tool_calls") or []}
        if message["role"] == "assistant":
            if not due and not message.get("content"):
                faults.append("an assistant message needs content or tool_calls")
            if body["model"].startswith("deepseek") and "reasoning_content" not in message:
                faults.append("the `reasoning_content` must be passed back in thinking mode")
    return faults


def _template_roles(wire, body):
    """The roles that a local server hands to a chat template. A reply with calls is "calls"."""
    roles = ["system"] if body.get("system") or body.get("instructions") else []
    for entry in body.get("messages") or body["input"]:
        kinds = [block.get("type") for block in blocks(entry.get("content"))]
        role = entry.get("role")
        if entry.get("type") == "function_call":
            roles[-1:] = ["calls"] if roles[-1] in ("assistant", "calls") else [roles[-1], "calls"]
        elif entry.get("tool_calls") or "tool_use" in kinds:
            roles.append("calls")
        elif "tool_result" in kinds or entry.get("type") == "function_call_output":
            roles += ["tool", "user"] if set(kinds) - {"tool_result"} else ["tool"]
        elif role:
            roles.append("system" if role == "developer" else role)
    return roles


def template_faults(wire, body):
    """What the templates of Mistral's and Qwen's models raise."""
    roles = _template_roles(wire, body)
    if "system" in roles[1:]:
        return ["System message must be at the beginning."]
    spoken = [role for role in roles if role in ("user", "assistant")]
    if not spoken:
        return ["No user query found in messages."]
    if any((role == "user") != (at % 2 == 0) for at, role in enumerate(spoken)):
        return ["After the optional system message, conversation roles must alternate"]
    return []


def faults(wire, body, binds_thinking=False):
    found = {"messages": messages_faults, "responses": responses_faults, "chat": chat_faults}[wire]
    return found(body) + (thinking_faults(body) if binds_thinking and wire == "messages" else [])
