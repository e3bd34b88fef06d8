"""How a provider's prompt cache would have treated a request that was never sent.

The timing of a cut, a receipt's estimate and a replay all go by these rules:

1. The cache holds the start of the last prompt, until a pause outlasts its lifetime.
2. A request reads as much of that as it repeats, and writes the rest.
3. Its output and its terms are those of the real request that it stands in for.

`Model.cost` then prices the `Usage`.
"""

from dataclasses import replace

from satchel.base.models import Model, Usage

NO_USAGE = Usage(0)


def usage_of(size: int, cached: int, like: Usage = NO_USAGE) -> Usage:
    """The usage of a prompt of this size, whose first `cached` tokens are in the cache."""
    read = min(size, cached)
    return replace(like, prompt=size, read=read, written=size - read, written_long=None)


def with_cached(usage: Usage, cached: int) -> Usage:
    """The same request, had so many tokens been in the cache. What bypassed it still does."""
    through_cache = usage.read + usage.written
    read = min(through_cache, cached)
    return replace(usage, read=read, written=through_cache - read)


def with_hidden(usage: Usage, hidden: int, cached: int) -> Usage:
    """The same request less `hidden` tokens of its history, with `cached` tokens in the cache."""
    prompt = usage.prompt - hidden
    read = min(cached, prompt)
    bypassing = usage.prompt - usage.read - usage.written
    written = max(0, prompt - read - bypassing) if usage.written else 0
    # What is written again lives as long as what the client wrote.
    written_long = usage.written_long and usage.written_long * written // usage.written
    return replace(
        usage,
        prompt=prompt,
        read=read,
        written=written,
        written_long=written_long,
        other_rounds=tuple(_round_with_hidden(each, hidden) for each in usage.other_rounds),
    )


def _round_with_hidden(usage: Usage, hidden: int) -> Usage:
    """Another round on the same history. What is hidden is old, so it comes off the cached part."""
    prompt = max(usage.written, usage.prompt - hidden)
    gone = max(0, usage.prompt - prompt)
    return replace(usage, prompt=prompt, read=max(0, usage.read - gone))


def cached_at_cost(size: int, cost: float, model: Model) -> int:
    """The tokens that a prompt of this size must have found in the cache to cost this much."""
    premium = model.write - model.read
    if premium <= 0:
        return 0
    cached = round((size * model.write - cost) / premium)
    return min(size, max(0, cached))
