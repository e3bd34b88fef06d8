"""What every door that speaks HTTP reads from a request and its reply."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress

from satchel.text import jsonio
from satchel.text.jsonio import Json
from satchel.text.secrets import real_keys
from satchel.wire.base import ReplyState, Wire
from satchel.wire.sse import UNKNOWN_SHAPE

_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
# ChatGPT's and GitHub Copilot's logins come with these.
_PLAN_HEADERS = ("chatgpt-account-id", "copilot-integration-id", "openai-intent")
_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "CODEX_API_KEY")


def environment_keys() -> tuple[str, ...]:
    """The providers' keys in this process's environment, to be masked."""
    return real_keys(os.environ.get(name, "").strip() for name in _KEY_VARIABLES)


def keys_in(headers: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    """The request's credentials. Header names are in lower case."""
    values = (value.split() for name, value in headers if name in _KEY_HEADERS)
    return real_keys(words[-1] for words in values if words)


def on_subscription(headers: Mapping[str, str]) -> bool:
    """Whether the login is a plan's, such as Claude Max or ChatGPT, and not an API key."""
    return (
        "sk-ant-oat" in headers.get("authorization", "") + headers.get("x-api-key", "")
        or "oauth-" in headers.get("anthropic-beta", "")
        or any(name in headers for name in _PLAN_HEADERS)
    )


def is_stream(status: int, content_type: str | None, request: Json) -> bool:
    # Some servers stream without saying so.
    streams = "event-stream" in content_type if content_type else request.get("stream")
    return 200 <= status < 300 and bool(streams)


def read_whole(wire: Wire, status: int, body: bytes) -> ReplyState:
    """A reply that is not a stream."""
    if not 200 <= status < 300:
        return ReplyState(error=body.decode(errors="replace") or f"HTTP {status}")
    progress = ReplyState()
    with suppress(*UNKNOWN_SHAPE):
        wire.note(progress, jsonio.loads(body))
    return progress
