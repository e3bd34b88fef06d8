"""OpenCode 2's messages, put into version 1's form, `{info, parts}`, which `opencode.py` reads."""

import json

from satchel.formats.transcripts.messages import text_block
from satchel.formats.transcripts.records import count, get, need, objects
from satchel.text.jsonio import Json

_USERS_COMMAND = "The following shell command was executed by the user:"


def as_version_1(message: Json) -> list[Json]:
    """The messages that stand for this one. Empty if the model is not shown it."""
    kind = need(message, "type", str)
    if kind == "assistant":
        return [_reply(message, list(map(_part, objects(message, "content"))))]
    info = message | {"role": "user"}
    if kind == "compaction" and message.get("status") == "completed":
        recent = get(get(message, "metadata", dict), "recent", str)
        parts = [text_block(get(message, "summary", str)), text_block(recent)]
        summary = _reply(message | {"summary": True}, parts)
        return [{"info": info, "parts": [{"type": "compaction"}]}, summary]
    text = get(message, "text", str)
    if kind == "shell":
        output = get(get(message, "output", dict), "output", str)
        text = f"{_USERS_COMMAND}\n\nCommand:\n{get(message, 'command', str)}\n\nOutput:\n{output}"
    elif kind == "system":
        text = f"<system-update>\n{text}\n</system-update>"
    files = [
        file | {"type": "file", "url": f"data:;base64,{get(file, 'data', str)}"}
        for file in objects(message, "files")
    ]
    return [{"info": info, "parts": [text_block(text), *files]}] if text or files else []


def _reply(message: Json, parts: list[Json]) -> Json:
    tokens = get(message, "tokens", dict)
    output = count(tokens, "output") + count(tokens, "reasoning")
    info = message | {
        "role": "assistant",
        "modelID": get(get(message, "model", dict), "id", str),
        "tokens": tokens | {"output": output, "reasoning": 0},
        # This version sends what there is of a reply that has failed.
        "error": {"name": "MessageAbortedError"} if message.get("error") else {},
    }
    return {"info": info, "parts": parts}


def _part(part: Json) -> Json:
    if part.get("type") != "tool":
        return part | {"metadata": {"anthropic": get(part, "native", dict)}}
    state = need(part, "state", dict)
    content = objects(state, "content")
    failure = {"error": state.get("error"), "content": content}
    outcome = {
        "output": "\n".join(get(block, "text", str) for block in content if "text" in block),
        "attachments": [block | {"url": block["uri"]} for block in content if "uri" in block],
        "error": json.dumps(failure, separators=(",", ":")) if state.get("error") else "",
    }
    return part | {"callID": part.get("id"), "tool": part.get("name"), "state": state | outcome}
