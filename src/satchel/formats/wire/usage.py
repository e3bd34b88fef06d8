"""What the providers' JSON says about a request's bill: its usage, and how long its cache lives."""

from dataclasses import replace
from typing import Any

from satchel.base.models import HOUR, Terms, Usage
from satchel.text.jsonio import Json

_MOST_TOKENS = 10**15
_LIFETIMES = {"30m": HOUR // 2, "1h": HOUR, "12h": 12 * HOUR, "in_memory": HOUR // 6}
_ON_THE_CONVERSATION = ("message", "fallback_message")


def anthropic_usage(reported: Json, earlier: Usage | None = None) -> Usage:
    """The usage so far, given what the same stream has reported `earlier`, which may be more."""
    earlier = earlier or Usage(0)
    terms = earlier.terms | terms_in(reported)
    listed = reported.get("iterations")
    parts = [part for part in listed if isinstance(part, dict)] if isinstance(listed, list) else []
    own = [at for at, part in enumerate(parts) if part.get("type") in _ON_THE_CONVERSATION]
    if own:
        # The top level sums these rounds, and leaves out an advisor's and a compaction's.
        rounds = [_round(part, terms) for part in parts]
        last = rounds.pop(own[-1])
        in_all = tokens_at(reported, "output_tokens") or last.output
        output = last.output if rounds else in_all
        return replace(last, output=output, other_rounds=tuple(rounds))
    now = _round(reported, terms)
    if now.prompt <= earlier.prompt:
        return replace(earlier, output=now.output, terms=terms)
    return now


def _round(part: Json, terms: Terms) -> Usage:
    read = tokens_at(part, "cache_read_input_tokens")
    written = tokens_at(part, "cache_creation_input_tokens")
    split = part.get("cache_creation")
    model = part.get("model")
    if part.get("type") == "advisor_message":
        terms = {name: value for name, value in terms.items() if name != "speed"}
    return Usage(
        prompt=tokens_at(part, "input_tokens") + read + written,
        read=read,
        written=written,
        output=tokens_at(part, "output_tokens"),
        written_long=min(written, tokens_at(split, "ephemeral_1h_input_tokens")) if split else None,
        model=model if isinstance(model, str) else "",
        terms=terms,
    )


def openai_usage(reply: Json, input_key: str, output_key: str) -> Usage:
    """The usage of a reply in one of OpenAI's APIs, which differ in these two names."""
    usage = reply["usage"]
    read = tokens_at(usage, f"{input_key}_details", "cached_tokens")
    return Usage(
        prompt=tokens_at(usage, input_key),
        read=read or tokens_at(usage, "prompt_cache_hit_tokens"),  # DeepSeek's
        written=tokens_at(usage, f"{input_key}_details", "cache_write_tokens"),
        output=tokens_at(usage, output_key),
        terms=terms_in(reply),
    )


def terms_in(reported: Json) -> Terms:
    """The reported fields that change the price of a token."""
    found = {name: reported.get(name) for name in ("speed", "service_tier", "inference_geo")}
    usual = ("standard", "default", "auto", "global", "not_available", "")
    return {name: v for name, v in found.items() if isinstance(v, str) and v not in usual}


def asked_lifetime(body: Json, mark: Json | None = None) -> float | None:
    """Seconds that an OpenAI-style request keeps its cache. None is the model's usual.

    `mark` is its last `cache_control`. A retention of 24 hours is the usual where it is offered.
    """
    options = mark or body.get("prompt_cache_options") or {}
    return _LIFETIMES.get(options.get("ttl") or body.get("prompt_cache_retention") or "")


def tokens_at(source: Any, *path: str) -> int:
    """The count of tokens under these keys. 0 if there is none, or it cannot be one."""
    for key in path:
        source = source.get(key) if isinstance(source, dict) else None
    is_count = isinstance(source, int | float) and 0 <= source < _MOST_TOKENS
    return int(source) if is_count else 0
