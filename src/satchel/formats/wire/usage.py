"""What the providers' JSON says about a request's bill: its usage, and how long its cache lives."""

from dataclasses import replace
from typing import Any

from satchel.base.models import HOUR, Terms, Usage
from satchel.text.jsonio import Json

_MOST_TOKENS = 10**15
_TICKS_IN_A_DOLLAR = 10**10  # xAI's unit
_LIFETIMES = {"30m": HOUR // 2, "1h": HOUR, "12h": 12 * HOUR, "in_memory": HOUR // 6}
_ON_THE_CONVERSATION = ("message", "fallback_message")
# What the providers of OpenAI's APIs call the cached tokens, in the usage or in its details.
_READ_NAMES = ("cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens")
_WRITTEN_NAMES = ("cache_write_tokens", "cache_creation_input_tokens")


def anthropic_usage(reported: Json, earlier: Usage | None = None) -> Usage:
    """The usage so far. A figure that is missing or 0 stays as the stream reported it `earlier`."""
    earlier = earlier or Usage(0)
    terms = earlier.terms | terms_in(reported)
    charge = _charge(reported, earlier)
    listed = reported.get("iterations")
    parts = [part for part in listed if isinstance(part, dict)] if isinstance(listed, list) else []
    own = [at for at, part in enumerate(parts) if part.get("type") in _ON_THE_CONVERSATION]
    if own:
        # The top level sums these rounds, and leaves out an advisor's and a compaction's.
        rounds = [_round(part, terms) for part in parts]
        last = rounds.pop(own[-1])
        in_all = tokens_at(reported, "output_tokens") or last.output
        output = last.output if rounds else in_all
        return replace(last, output=output, other_rounds=tuple(rounds), charge=charge)
    now = _round(reported, terms)
    cached = now if now.read or now.written else earlier
    through_cache = cached.read + cached.written
    fresh_earlier = earlier.prompt - earlier.read - earlier.written
    # Kimi and Qwen first give the whole prompt as input, and its cached share only at the end.
    if fresh_earlier == earlier.prompt >= through_cache:
        fresh_earlier -= through_cache
    return replace(
        cached,
        prompt=(tokens_at(reported, "input_tokens") or fresh_earlier) + through_cache,
        output=now.output or earlier.output,
        written_long=earlier.written_long if cached.written_long is None else cached.written_long,
        terms=terms,
        charge=charge,
    )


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


def openai_usage(reply: Json, input_key: str, output_key: str, earlier: Usage | None) -> Usage:
    """The usage so far in one of OpenAI's APIs, which differ in these two names.

    A figure that is missing or 0 stays as the stream reported it `earlier`.
    """
    earlier = earlier or Usage(0)
    usage = reply["usage"]
    places = (usage, usage.get(f"{input_key}_details"))
    read = max(tokens_at(place, name) for place in places for name in _READ_NAMES)
    written = max(tokens_at(place, name) for place in places for name in _WRITTEN_NAMES)
    prompt = tokens_at(usage, input_key)
    output = tokens_at(usage, output_key)
    # A total shows what a provider has left out of the two counts: the cache, or else thinking.
    left_out = max(0, tokens_at(usage, "total_tokens") - prompt - output) if prompt else 0
    if left_out == read + written:
        prompt += left_out
    else:
        output += left_out
    return Usage(
        prompt=prompt or earlier.prompt,
        read=read or earlier.read,
        written=written or earlier.written,
        output=output or earlier.output,
        terms=earlier.terms | terms_in(reply),
        charge=_charge(usage, earlier),
    )


def _charge(usage: Json, earlier: Usage) -> float | None:
    """The dollars that the provider says it has charged. None if it has not said."""
    ticks = _number_at(usage, "cost_in_usd_ticks")
    stated = (
        _number_at(usage, "cost"),
        _number_at(usage, "cost", "total_cost"),  # Perplexity's
        ticks and ticks / _TICKS_IN_A_DOLLAR,
    )
    dollars = next((each for each in stated if each is not None), None)
    if dollars is None:
        return earlier.charge
    if usage.get("is_byok"):  # OpenRouter's `cost` is then only its fee
        dollars += _number_at(usage, "cost_details", "upstream_inference_cost") or 0
    return dollars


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
    return int(_number_at(source, *path) or 0)


def _number_at(source: Any, *path: str) -> float | None:
    for key in path:
        source = source.get(key) if isinstance(source, dict) else None
    is_amount = isinstance(source, int | float) and 0 <= source < _MOST_TOKENS
    return source if is_amount else None
