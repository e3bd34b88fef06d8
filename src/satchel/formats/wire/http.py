"""What every door that speaks HTTP reads from a request and its reply."""

import re
from collections.abc import Mapping
from contextlib import suppress

from satchel.base.models import PlanLimit
from satchel.base.settings import LoginChoice
from satchel.formats.wire import aws_frames
from satchel.formats.wire.base import ReplyState, Wire
from satchel.formats.wire.sse import UNKNOWN_SHAPE, Events
from satchel.text import jsonio
from satchel.text.jsonio import Json

# ChatGPT's and GitHub Copilot's logins come with these. A plugin of Satchel's sets the last.
_PLAN_HEADERS = ("chatgpt-account-id", "copilot-integration-id", "openai-intent", "x-satchel-plan")
# A host and path that only a plan's login is sent to.
_PLAN_ADDRESS = re.compile(
    r""".*/backend-api/  # ChatGPT, also through a gateway
    | api\.([a-z]+\.)?githubcopilot\.com/
    | (api\.z\.ai | open\.bigmodel\.cn | ark\.cn-beijing\.volces\.com)/api/coding/
    | api\.kimi\.com/coding/
    | coding(-intl)?\.dashscope\.aliyuncs\.com/
    | token-plan[\w.-]*\.(qianwenaiapi|qwencloudapi|xiaomimimo)\.com/
    | opencode\.ai/zen/go/""",
    re.VERBOSE,
)
# Z.ai's coding plan is served here, with the same keys that are billed by the token elsewhere.
_SHARED_ADDRESSES = (
    "api.z.ai/api/anthropic/",
    "api.z.ai/api/v1/",
    "open.bigmodel.cn/api/anthropic/",
)
_JWT = re.compile(r"\beyJ[\w-]*\.[\w-]+\.")
_ANTHROPIC_LIMIT = re.compile(r"(anthropic-ratelimit-unified-([\w-]{1,40}))-utilization")
_CODEX_LIMIT = re.compile(r"(x-codex-(primary|secondary))-used-percent")


def on_subscription(address: str, headers: Mapping[str, str], login: LoginChoice) -> bool:
    """Whether the login counts as a plan's, such as Claude Max, and not as billed by the token.

    `address` is the host and the path. The user's word, `login`, cannot overrule a sure sign.
    """
    if login == "subscription" or _is_surely_a_plan(address, headers):
        return True
    return login == "auto" and _may_be_a_plan(address, headers)


def _is_surely_a_plan(address: str, headers: Mapping[str, str]) -> bool:
    if address.startswith("api.openai.com/") and _JWT.search(headers.get("authorization", "")):
        return True
    return bool(_PLAN_ADDRESS.match(address)) or any(name in headers for name in _PLAN_HEADERS)


def _may_be_a_plan(address: str, headers: Mapping[str, str]) -> bool:
    """Whether it shows a sign that plans share with some logins billed by the token."""
    bearer = headers.get("authorization", "")
    key = headers.get("x-api-key", "")
    if "sk-ant-oat" in bearer + key or address.startswith(_SHARED_ADDRESSES):
        return True
    is_api_key = "sk-ant-api" in (bearer or key)
    return "oauth-" in headers.get("anthropic-beta", "") and not is_api_key


def plan_limits(headers: Mapping[str, str]) -> tuple[PlanLimit, ...]:
    """A subscription's limits, from headers in lower case. One with no number is passed over."""
    limits = []
    for name in headers:
        used = _number(headers[name])
        if used is None:
            continue
        if found := _ANTHROPIC_LIMIT.fullmatch(name):
            limits.append(PlanLimit(found[2], used, _number(headers.get(f"{found[1]}-reset"))))
        elif found := _CODEX_LIMIT.fullmatch(name):
            minutes = _number(headers.get(f"{found[1]}-window-minutes"))
            window = _window(round(minutes)) if minutes else found[2]
            resets_at = _number(headers.get(f"{found[1]}-reset-at"))
            limits.append(PlanLimit(window, used / 100, resets_at))
    return tuple(limits)


def _window(minutes: int) -> str:
    """A window's name, as Anthropic gives one: 5h, or 7d."""
    for size, unit in ((1_440, "d"), (60, "h")):
        if minutes % size == 0:
            return f"{minutes // size}{unit}"
    return f"{minutes}m"


def _number(text: str | None) -> float | None:
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if 0 <= number < 2**33 else None


def with_betas_of(body: Json, headers: Mapping[str, str]) -> dict[str, str]:
    """The headers, with the beta features that Bedrock takes in the body."""
    listed = body.get("anthropic_beta")
    betas = [headers.get("anthropic-beta", ""), *(listed if isinstance(listed, list) else ())]
    return {**headers, "anthropic-beta": ",".join(map(str, betas))}


def stream_of(wire: Wire, status: int, content_type: str | None, request: Json) -> Events | None:
    """What follows the reply's events. None if the reply is not a stream."""
    if not 200 <= status < 300:
        return None
    if aws_frames.CONTENT_TYPE in (content_type or ""):
        return aws_frames.AwsFrames(wire)
    # Some servers stream without saying so.
    streams = "event-stream" in content_type if content_type else request.get("stream")
    return Events(wire) if streams else None


def read_whole(wire: Wire, status: int, body: bytes) -> ReplyState:
    """What a reply says that is not a stream."""
    if not 200 <= status < 300:
        return ReplyState(error=body.decode(errors="replace") or f"HTTP {status}")
    progress = ReplyState()
    with suppress(*UNKNOWN_SHAPE):
        wire.note(progress, jsonio.loads(body))
    return progress
