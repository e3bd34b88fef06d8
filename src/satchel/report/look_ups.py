"""Finds where fetching hidden results back costs more than hiding them saves."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from satchel.report.finding import Case, Finding, amount

_OFTEN = 3


def costly_look_ups(case: Case) -> Iterator[Finding]:
    """By tool for what was shortened on entry; failing that, for the conversation as a whole."""
    fetched = {name for r in case.requests for a in r.trace.arrivals for name in a.fetched}
    pages = case.reports.pages(case.id).values() if fetched else ()
    # What stood in the view for the archive files that were fetched.
    hidden = [e for page in pages for e in page.entries if e.name and e.original in fetched]
    shortened = {entry.original: entry.name for entry in hidden if entry.why == "on entry"}
    yield from list(_by_tool(case, shortened)) or _as_a_whole(case, {e.name for e in hidden})


def _by_tool(case: Case, shortened: dict[str, str]) -> Iterator[Finding]:
    """`shortened` has the tool behind each original."""
    saved: dict[str, float] = defaultdict(float)
    spent: dict[str, float] = defaultdict(float)
    fetches: Counter[str] = Counter()
    carried = 0  # the requests that follow this one before the next cut
    for request in reversed(case.requests):
        model = case.model(request)
        arrivals = request.trace.arrivals
        for arrival in arrivals:
            rent = carried * model.read
            saved[arrival.tool] += (arrival.tokens - arrival.shown_tokens) * (model.write + rent)
            tool = next(filter(None, map(shortened.get, arrival.fetched)), None)
            if tool:
                fetches[tool] += 1
                spent[tool] += arrival.shown_tokens * rent + (
                    request.managed.cost / len(arrivals)
                    if request.trace.look_up
                    else arrival.shown_tokens * model.write
                )
        carried = 0 if request.cut else carried + 1
    for tool, times in fetches.items():
        if times >= _OFTEN and spent[tool] > saved[tool]:
            costs = [amount(cost[tool], case.requests[-1]) for cost in (spent, saved)]
            yield case.finding(
                "look-ups",
                f"Shortened results of {tool} were fetched back {times} times. That cost about "
                f"{costs[0]}, and shortening them saved about {costs[1]}.",
                f'Set never_clear = ["{tool}"], or raise max_inline_tokens and '
                "max_tool_output_lines.",
                spent[tool] - saved[tool],
            )


def _as_a_whole(case: Case, hidden_tools: set[str]) -> Iterator[Finding]:
    look_ups = [receipt for receipt in case.receipts if receipt.trace.look_up]
    spent = sum(receipt.managed.cost for receipt in look_ups)
    loss = sum(receipt.managed.cost - receipt.unmanaged.cost for receipt in case.receipts)
    if len(look_ups) >= _OFTEN and 0 < loss <= 2 * spent:
        last = look_ups[-1]
        tools = ", ".join(sorted(hidden_tools))
        yield case.finding(
            "look-ups",
            f"{len(look_ups)} {'likely ' if last.observed else ''}look-ups"
            f"{f' of results from {tools}' * bool(tools)} cost about {amount(spent, last)}, and "
            f"the conversation lost about {amount(loss, last)} against the client alone.",
            "Raise working_set_tokens so that a cut keeps more, name the tools in never_clear, "
            "or use --mode lossless for this kind of work.",
            loss,
        )
