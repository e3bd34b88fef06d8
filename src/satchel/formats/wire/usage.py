"""What the providers' JSON says about a request's bill: its usage, and how long its cache lives."""

from dataclasses import replace
from typing import Any

from satchel.base.models import HOUR, Terms, Usage
from satchel.text.jsonio import Json

_MOST_TOKENS = 10**15
_LIFETIMES = {"30m": HOUR // 2, "1h": HOUR, "12h": 12 * HOUR, "in_memory": HOUR // 6}
_ON_THE_CONVERSATION = ("message", "fallback_message")


def anthropic_usage(reported: Json, earlier: Usage | None = None) -> Usage:
    """`earlier` is what the same stream has reported before; a later event may leave parts out."""
    earlier = earlier or Usage(0)
    terms = earlier.terms | terms_in(reported)
    listed = reported.get("iterations")
    parts = [part for part in listed if isinstance(part, dict)] if isinstance(listed, list) else []
    if own := [at for at, part in enumerate(parts) if part.get("type") in _ON_THE_CONVERSATION]:
        # The top level sums these rounds, and leaves out an advisor's and a compaction's.
        rounds = [_round(part, terms) for part in parts]
        last = rounds.pop(own[-1])
        output = last.output if rounds else _tokens(reported, "output_tokens") or last.output
        return replace(last, output=output, other_rounds=tuple(rounds))
    now = _round(reported, terms)
    if now.prompt <= earlier.prompt:
        return replace(earlier, output=now.output, terms=terms)
    return now


def _round(part: Json, terms: Terms) -> Usage:
    read = _tokens(part, "cache_read_input_tokens")
    written = _tokens(part, "cache_creation_input_tokens")
    split, model = part.get("cache_creation"), part.get("model")
    if part.get("type") == "advisor_message":
        terms = {name: value for name, value in terms.items() if name != "speed"}
    return Usage(
        prompt=_tokens(part, "input_tokens") + read + written,
        read=read,
        written=written,
        output=_tokens(part, "output_tokens"),
        written_long=min(written, _tokens(split, "ephemeral_1h_input_tokens")) if split else None,
        model=model if isinstance(model, str) else "",
        terms=terms,
    )


def terms_in(reported: Json) -> Terms:
    """Those of its fields that change the price of a token."""
    found = {name: reported.get(name) for name in ("speed", "service_tier", "inference_geo")}
    usual = ("standard", "default", "auto", "global", "not_available", "")
    return {name: v for name, v in found.items() if isinstance(v, str) and v not in usual}


def asked_lifetime(body: Json, mark: Json | None = None) -> float | None:
    """Seconds that an OpenAI-style request keeps its cache. None is the model's usual.

    `mark` is its last `cache_control`. A retention of 24 hours is the usual where it is offered.
    """
    options = mark or body.get("prompt_cache_options") or {}
    return _LIFETIMES.get(options.get("ttl") or body.get("prompt_cache_retention") or "")


def _tokens(source: Any, key: str) -> int:
    value = source.get(key) if isinstance(source, dict) else None
    return int(value) if isinstance(value, int | float) and 0 <= value < _MOST_TOKENS else 0
