"""Finds the requests that missed the prompt cache, and the bytes that made them."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from satchel.report.finding import Case, Finding, amount
from satchel.store import Entry, Receipt
from satchel.text.clip import clip

_SMALLEST_CACHED = 1_024
_SURELY_WARM = 300  # seconds
_REPEATED = 2
_UNEXPLAINED = 3
_ONE_BIG_MISS = 20_000
_CLOCK = re.compile(r"\d\d:\d\d|\d{4}-\d\d-\d\d|\b1\d{9}")
_CONTEXT_CHARS = 30
_DROP_THE_CLOCK = "That looks like a timestamp. Drop it, or move it to the newest message."
_KEEP_IT_FIXED = (
    "Keep the system prompt and tools the same, byte for byte, through a conversation; put what "
    "changes in the newest message."
)


class _Miss(NamedTuple):
    before: Receipt
    request: Receipt
    tokens: int  # that it could have read from the cache, and did not


def broken_cache(case: Case) -> Iterator[Finding]:
    misses = list(_misses(case))
    named = [miss for miss in misses if miss.before.trace.head != miss.request.trace.head]
    if len(named) >= _REPEATED or sum(miss.tokens for miss in named) >= _ONE_BIG_MISS:
        before = case.page(named[-1].before.trace.head)
        after = case.page(named[-1].request.trace.head)
        change = before and after and _change(before.entries, after.entries)
        unseen = "the system prompt or the tools changed, and their text is no longer kept"
        remedy = _DROP_THE_CLOCK if _CLOCK.search(change or "") else _KEEP_IT_FIXED
        yield _finding(case, named, change or unseen, remedy)
    others = [miss for miss in misses if _is_unexplained(miss)]
    if len(others) >= _UNEXPLAINED:
        yield _finding(case, others, *_unexplained(case))


def _is_unexplained(miss: _Miss) -> bool:
    """A cut, or a history that the client has shortened, is a rewrite by design."""
    before, request, _ = miss
    is_by_design = request.was_cut or request.billed.tokens < before.billed.tokens
    return before.trace.head == request.trace.head and not is_by_design


def _misses(case: Case) -> Iterator[_Miss]:
    """A request follows the latest one of the step before it, which a rewind may put far back."""
    latest: dict[tuple[str, int], Receipt] = {}
    for request in case.requests:
        if request.trace.side:
            continue
        before = latest.get((request.model, request.trace.step - 1))
        latest[request.model, request.trace.step] = request
        if before and request.time - before.time < _SURELY_WARM:
            tokens = min(before.billed.tokens, request.billed.tokens) - request.cache_read
            if tokens >= max(_SMALLEST_CACHED, before.billed.tokens // 4):
                yield _Miss(before, request, tokens)


def _finding(case: Case, misses: list[_Miss], why: str, remedy: str) -> Finding:
    last = misses[-1].request
    tokens = sum(miss.tokens for miss in misses)
    model = case.model(last)
    cause = (
        f"{len(misses)} of {len(case.requests)} requests missed the cache, which cost about "
        f"{amount(tokens * max(0, model.write - model.read), last)} extra; the latest was request "
        f"{case.number(last)}. {why[0].upper()}{why[1:]}."
    )
    return case.finding("cache", cause, remedy, tokens)


def _unexplained(case: Case) -> tuple[str, str]:
    if not any(request.cache_read for request in case.requests):
        return (
            "the provider reported no cache read at all",
            "Turn on prompt caching in the client or gateway, and look for a timestamp or an id "
            "near the start of the prompt. A provider with no cache needs nothing done.",
        )
    return (
        "nothing on record changed, so the client rewrote an earlier message or the provider "
        "dropped its cache",
        "Look for a hook or plug-in that edits the history, or a gateway that spreads requests "
        "over several accounts. A transcript lacks the system prompt and tools; to have those "
        "compared, work under `satchel run --mode observe`.",
    )


def _change(before: tuple[Entry, ...], after: tuple[Entry, ...]) -> str | None:
    """The first difference, in the order in which a provider reads a prompt."""
    old, new = ({e.name: e.text for e in side if e.role == "tool"} for side in (before, after))
    if old.keys() != new.keys():
        added = [f"+{name}" for name in new if name not in old]
        gone = [f"-{name}" for name in old if name not in new]
        return f"the list of tools changed ({clip(', '.join(added + gone), 200)})"
    if list(old) != list(new):
        return "the same tools came in another order"
    for name, text in new.items():
        if text != old[name]:
            return f"the definition of {name} changed {_difference(old[name], text)}"
    texts = ([e.text for e in side if e.role != "tool"] for side in (before, after))
    for first, second in zip_longest(*texts, fillvalue=""):
        if first != second:
            return f"the system prompt changed {_difference(first, second)}"
    return None


def _difference(old: str, new: str) -> str:
    at = next(at for at, (a, b) in enumerate(zip_longest(old, new)) if a != b)
    start = max(old.rfind("\n", 0, at) + 1, at - _CONTEXT_CHARS)

    def around(text: str) -> str:
        rest = text[at : at + _CONTEXT_CHARS]
        return repr(text[start:at] + rest[:1] + rest[1:].partition("\n")[0])

    return f"at character {at + 1:,}, from {around(old)} to {around(new)}"
