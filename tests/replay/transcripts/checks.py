"""What the reader tests share: writing a transcript, and the rules of a valid request."""

import json

from satchel.formats.transcripts import read


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read_text(tmp_path, text):
    path = tmp_path / "transcript"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    (run,) = read(path)
    assert_valid(run)
    return run


def assert_valid(run):
    check = assert_valid_messages if run.wire == "messages" else assert_valid_input
    for turn in run.turns:
        check(turn.history)
        json.dumps(turn.history, ensure_ascii=False).encode()


def assert_valid_messages(history):
    assert history[0]["role"] == "user"
    assert history[-1]["role"] != "assistant"
    calls = []
    for message in history:
        blocks = message["content"]
        assert blocks
        assert all(block["text"].strip() for block in blocks if block["type"] == "text")
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        assert results == calls
        assert all(block["type"] == "tool_result" for block in blocks[: len(calls)])
        calls = [block["id"] for block in blocks if block["type"] == "tool_use"]


def assert_valid_input(history):
    assert history[0].get("role") != "assistant"
    paired = [item for item in history if item.get("call_id")]
    kinds = ("function_call", "custom_tool_call", "tool_search_call")
    outputs = ("function_call_output", "custom_tool_call_output", "tool_search_output")
    assert {item["call_id"] for item in paired if item["type"] in kinds} == {
        item["call_id"] for item in paired if item["type"] in outputs
    }


def extends(later, earlier):
    """The later turn starts with the very objects of the earlier one."""
    pairs = zip(earlier.history, later.history, strict=False)
    return len(later.history) >= len(earlier.history) and all(a is b for a, b in pairs)


def outline(turn):
    """Each message as its role's initial and a word for each block."""

    def word(block):
        return block.get("text") or block.get("id") or block.get("content") or block["type"]

    return [(message["role"][0], *map(word, message["content"])) for message in turn.history]
