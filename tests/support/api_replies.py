"""A scripted reply in each API's own form: whole, as stream events, or as an error."""

import json
from dataclasses import dataclass, field


@dataclass
class Call:
    name: str
    args: dict | str
    id: str = ""


@dataclass
class Reply:
    text: str = ""
    calls: list[Call] = field(default_factory=list)


def messages_reply(reply, number, model, tokens, cached, signature):
    content = [{"type": "thinking", "thinking": "Hm.", "signature": signature}] if signature else []
    content += [{"type": "text", "text": reply.text}] if reply.text else []
    content += [
        {"type": "tool_use", "id": c.id, "name": c.name, "input": c.args} for c in reply.calls
    ]
    usage = {
        "input_tokens": 0,
        "cache_read_input_tokens": cached,
        "cache_creation_input_tokens": tokens - cached,
        "output_tokens": 20,
    }
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
    whole = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model}
    whole |= {"content": content, **stop, "usage": usage}
    events = [{"type": "message_start", "message": {**whole, "content": [], "stop_reason": None}}]
    for index, block in enumerate(content):
        if block["type"] == "thinking":
            empty = {"thinking": "", "signature": ""}
            deltas = [
                {"type": "thinking_delta", "thinking": block["thinking"]},
                {"type": "signature_delta", "signature": signature},
            ]
        elif block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
        else:
            empty = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        events.append(
            {"type": "content_block_start", "index": index, "content_block": block | empty}
        )
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 20}})
    return whole, [*events, {"type": "message_stop"}]


def responses_reply(reply, number, model, tokens, cached, signature):
    tag = f"r{number}" if signature else f"n{number}"
    output = []
    if signature:
        thought = {"summary": [], "encrypted_content": signature}
        output.append({"type": "reasoning", "id": f"rs_{tag}", **thought})
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        said = {"role": "assistant", "status": "completed", "content": [part]}
        output.append({"type": "message", "id": f"msg_{tag}", **said})
    for at, call in enumerate(reply.calls):
        item = {
            "id": f"fc_{tag}_{at}",
            "call_id": call.id,
            "name": call.name,
            "status": "completed",
        }
        if isinstance(call.args, str):
            output.append({"type": "custom_tool_call", **item, "input": call.args})
        else:
            output.append({"type": "function_call", **item, "arguments": json.dumps(call.args)})
    usage = {
        "input_tokens": tokens,
        "input_tokens_details": {"cached_tokens": cached},
        "output_tokens": 20,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": tokens + 20,
    }
    whole = {"id": f"resp_{number}", "object": "response", "created_at": 0, "model": model}
    whole |= {"status": "completed", "output": output, "usage": usage}
    started = {**whole, "status": "in_progress", "output": [], "usage": None}
    events = [{"type": "response.created", "response": started}]
    for index, item in enumerate(output):
        events.append({"type": "response.output_item.added", "output_index": index, "item": item})
        if item["type"] == "message":
            place = {"item_id": item["id"], "output_index": index, "content_index": 0}
            events.append({"type": "response.output_text.delta", **place, "delta": reply.text})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    return whole, [*events, {"type": "response.completed", "response": whole}]


def chat_reply(reply, number, model, tokens, cached, signature):
    message = {"role": "assistant", "content": reply.text or None}
    if signature:
        message["reasoning_content"] = f"Thought {number}."
    if reply.calls:
        message["tool_calls"] = [
            {
                "id": c.id,
                "type": "function",
                "function": {"name": c.name, "arguments": json.dumps(c.args)},
            }
            for c in reply.calls
        ]
    usage = {
        "prompt_tokens": tokens,
        "prompt_tokens_details": {"cached_tokens": cached},
        "completion_tokens": 20,
        "total_tokens": tokens + 20,
    }
    finish = "tool_calls" if reply.calls else "stop"
    base = {"id": f"chatcmpl-{number}", "created": 0, "model": model}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    whole = {**base, "object": "chat.completion", "choices": [choice], "usage": usage}
    delta = dict(message)
    if reply.calls:
        delta["tool_calls"] = [{"index": i, **c} for i, c in enumerate(message["tool_calls"])]
    chunk = {**base, "object": "chat.completion.chunk"}
    return whole, [
        {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        {**chunk, "choices": [], "usage": usage},
        "[DONE]",
    ]


RENDER = {"messages": messages_reply, "responses": responses_reply, "chat": chat_reply}


def error(wire, message, code=None):
    detail = {"type": "invalid_request_error", "message": message}
    if wire == "messages":
        return {"type": "error", "error": detail}
    return {"error": {**detail, "param": None, "code": code}}


def too_long(wire, tokens, window):
    if wire == "messages":
        return error(wire, f"prompt is too long: {tokens} tokens > {window} maximum")
    message = "Your input exceeds the context window of this model."
    if wire == "chat":
        message = f"This model's maximum context length is {window} tokens. You sent {tokens}."
    return error(wire, message, "context_length_exceeded")


def event_bytes(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()
