"""Pieces of Anthropic Messages JSON that several readers build."""

from satchel.text.jsonio import Json

UNRECORDED = "(This message is not in the transcript.)"
"""Stands in for a user turn that a valid request needs, as when a file starts mid-conversation."""
MISSING_RESULT = "[Tool result missing due to internal error]"  # Claude Code's own words


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def result_block(call_id: str, content: str | list[Json], *, failed: bool = False) -> Json:
    block: Json = {"type": "tool_result", "tool_use_id": call_id, "content": content}
    return block | {"is_error": True} if failed else block


def message(role: str, blocks: list[Json]) -> Json:
    return {"role": role, "content": blocks}
