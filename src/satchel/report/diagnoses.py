"""Reads traffic for waste. Each finding names a cause and a remedy."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from satchel.account import MANY_CUTS_AN_HOUR, Tallies, busiest_hour, by_conversation, grouped
from satchel.base.cuts import Reason
from satchel.base.errors import SatchelError
from satchel.base.models import HOUR
from satchel.base.settings import Settings
from satchel.memory import FILE_NAME, file_names, loadable, read_text
from satchel.report.cache_breaks import broken_cache
from satchel.report.finding import Case, Finding, shares
from satchel.report.look_ups import costly_look_ups
from satchel.report.unused import unused
from satchel.store import Receipt, Reports

_JUMP = 10_000  # tokens from one tool in one request


def diagnose(reports: Reports, receipts: list[Receipt], settings: Settings) -> list[Finding]:
    cases = [
        Case(id_, group, reports, settings) for id_, group in by_conversation(receipts).items()
    ]
    findings: list[Finding] = []
    for case in cases:
        findings += list(jumps(case)) or steady_growth(case)
        findings += list(broken_cache(case)) or few_cache_hits(case)
        findings += [*frequent_cuts(case), *costly_look_ups(case)]
    findings += [*busy_subagents(receipts), *unused(cases)]
    return sorted(findings, key=lambda finding: -finding.tokens)


def steady_growth(case: Case) -> Iterator[Finding]:
    if (slope := _warned_of(case, "slope")) is not None:
        arrived = _arrived(case.requests)
        results = f" Results brought {arrived.total():,}: {shares(arrived)}." if arrived else ""
        yield case.finding(
            "growth",
            f"Each request added about {slope:,.0f} tokens.{results}",
            "Have the agent read ranges of lines and filter long output, and put long material in "
            "files for it to search.",
            slope * len(case.requests),
        )


def few_cache_hits(case: Case) -> Iterator[Finding]:
    if (rate := _warned_of(case, "cache_hit_rate")) is not None:
        paused = [request for request in case.requests if request.trace.after_a_pause]
        cuts = [request for request in case.requests if request.was_cut]
        yield case.finding(
            "cache hits",
            f"Only {rate:.0%} of the input was read from the cache. Of {len(case.requests)} "
            f"requests, {len(paused)} came after it had expired, and {len(cuts)} were cuts.",
            "After a long pause, start a new conversation where you can. If cuts are the cause, "
            "raise max_context_tokens or clear_at_least.",
            sum(request.billed.tokens - request.cache_read for request in (*paused, *cuts)),
        )


def _warned_of(case: Case, name: str) -> float | None:
    """The figure of an early warning; None if it is not raised."""
    kinds = case.tallies.managed, case.tallies.observed
    return next((kind.early_figures[name] for kind in kinds if name in kind.warnings), None)


def jumps(case: Case) -> Iterator[Finding]:
    by_tool: dict[str, list[tuple[int, Receipt]]] = {}
    for request in case.requests:
        for tool, tokens in _arrived([request]).items():
            if tokens >= _JUMP:
                by_tool.setdefault(tool, []).append((tokens, request))
    for tool, found in by_tool.items():
        tokens, request = max(found, key=lambda jump: jump[0])
        again = f", the largest of {len(found)} such jumps" if len(found) > 1 else ""
        calls = [a.shown_tokens for a in request.trace.arrivals if a.tool == tool]
        shown = sum(calls)
        who = f"{len(calls)} calls of {tool}" if len(calls) > 1 else tool
        remedy = (
            f"Have the agent ask {tool} for less: a range of lines, a narrower search, or output "
            "piped through grep or `satchel distill`."
        )
        if 2 * shown <= tokens:
            remedy += f" Managed by Satchel, this would have been {shown:,} tokens."
        cause = f"{who} added {tokens:,} tokens at request {case.number(request)}{again}."
        yield case.finding("jump", cause, remedy, sum(size for size, _ in found))


def frequent_cuts(case: Case) -> Iterator[Finding]:
    busiest = busiest_hour(case.requests)
    if len(busiest) < MANY_CUTS_AN_HOUR:
        return
    last = busiest[-1]
    arrived = _arrived([r for r in case.requests if 0 <= last.time - r.time < HOUR])
    head = last.trace.categories.get("head", 0)
    kept = sum(last.trace.categories.values())
    if arrived and head < arrived.total():
        tool = arrived.most_common(1)[0][0]
        flood = f"Results brought {arrived.total():,} tokens in that hour: {shares(arrived)}."
        remedy = f"Have the agent ask {tool} for less, or give that work to a subagent."
    elif 2 * head > kept:
        flood = f"The system prompt and tools take {head:,} of the {kept:,} tokens left by a cut."
        remedy = "Load fewer tools, or shorten the system prompt."
    else:
        flood = "Messages and the arguments of calls fill the window, more than results do."
        remedy = "Put long material in files for the agent to search, and split the task."
    if all(cut.cut in (Reason.PAYS, Reason.COLD) for cut in busiest):
        remedy += " These cuts were made to save money; for fewer, raise clear_at_least."
    else:
        remedy += " If the model has room, raise max_context_tokens or compression_threshold."
    verb = "would have come" if last.observed else "came"
    cause = f"{len(busiest)} cuts {verb} within an hour, up to request {case.number(last)}. {flood}"
    yield case.finding("cuts", cause, remedy, arrived.total())


def busy_subagents(receipts: list[Receipt]) -> Iterator[Finding]:
    for parent, group in grouped(receipts, lambda receipt: receipt.conversation.root).items():
        tallies = Tallies.of_all(group)
        tallies.managed.add(tallies.observed)
        if "subagent_share" in tallies.managed.warnings:
            share = tallies.managed.early_figures["subagent_share"]
            agents: Counter[str] = Counter()
            for receipt in group:
                agents[receipt.conversation.agent] += receipt.billed.tokens
            del agents[""]
            yield Finding(
                "subagents",
                parent,
                f"{len(agents)} subagent(s) used {share:.0%} of the input tokens, "
                f"{agents.total():,} in all: {shares(agents)}.",
                "Give each subagent a narrower question and the files to start from, so that they "
                "do not all read the same code; or run them on a cheaper model.",
                agents.total(),
                group[0].project,
            )


def memory_problems(root: Path) -> Iterator[Finding]:
    """Outside a repository only the folder's own file is read, since it may be a whole home."""
    for name in file_names(root) if (root / ".git").exists() else [FILE_NAME]:
        try:
            problems = loadable(name, read_text(root, name))[1]
        except SatchelError as error:
            problems = [str(error)]
        for problem in problems:
            cause, over_limit, _ = problem.partition("; see `satchel memory tidy`")
            remedy = (
                "Run `satchel memory tidy`, or move entries to the memory of the module that they "
                "concern."
                if over_limit
                else "Mend the file in an editor."
            )
            yield Finding("memory", name, f"{cause}.", remedy)


def _arrived(requests: list[Receipt]) -> Counter[str]:
    """The tokens that each tool's results really added."""
    tokens: Counter[str] = Counter()
    for request in requests:
        for arrival in request.trace.arrivals:
            tokens[arrival.tool] += arrival.tokens if request.observed else arrival.shown_tokens
    return +tokens
