"""Turns a file's bytes into text: UTF-8, or the UTF-16 or UTF-32 that its first bytes announce."""

import io
import json


def encoding_of(start: bytes) -> str:
    """The name of the codec for content that starts so. Four bytes are enough."""
    return json.detect_encoding(start)


def decode(content: bytes, errors: str = "strict") -> str:
    """The text without its byte order mark, and with its line endings as they are."""
    return content.decode(encoding_of(content), errors)


def lines_of(content: bytes) -> list[str]:
    """The text's lines, in which every line ending is a line feed."""
    return io.StringIO(decode(content), newline=None).readlines()
