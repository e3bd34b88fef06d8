"""The refusals that a changed request can overcome, by the words that providers use for them."""

import re

_TOO_LONG = re.compile(
    r"(?:prompt|input) is too long|context_length_exceeded|request_too_large|input tokens exceeded"
    r"|maximum (?:context|prompt) length|reduce the length of the messages"
    r"|exceeds? (?:the maximum number of tokens|the available context size|context limit)"
    r"|input token count.{0,40}exceeds|exceeded model token limit|greater than the context length",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r"(?:tokens (?:>|\\u003e) |maximum (?:context|prompt) length is |token limit: |context size \("
    r"|\"n_ctx\": ?|tokens allowed \(|n_ctx: )(\d{3,8})"
)


def too_long(error: str) -> bool:
    return bool(_TOO_LONG.search(error))


def stated_window(error: str) -> int | None:
    match = _WINDOW.search(error)
    return int(match[1]) if match else None


def thinking_is_void(error: str) -> bool:
    return "is bound to a different conversation" in error
