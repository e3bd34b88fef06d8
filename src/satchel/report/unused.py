"""Prices the tools, MCP servers and skills that a project sends with each request and never uses.

It goes by project and client, since one conversation is too little to judge a tool by.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from satchel.account import ENOUGH_REQUESTS, grouped
from satchel.base.models import DAY
from satchel.formats.clients import GENERIC, ClientProfile, client_named
from satchel.report.finding import Case, Finding, amount, shares
from satchel.store import Entry, Receipt
from satchel.text.tokens import count

_LEAST_TOOL_TOKENS = 2_000
_LEAST_SKILL_TOKENS = 1_000
_MONTH = 30 * DAY
_SHORTEST_PERIOD = 7 * DAY  # so that one busy day is not taken for every day

Sizes = dict[str, int]  # tokens, by the name of a tool or a skill


class _Load:
    """What a project's requests have carried, by name."""

    def __init__(self, cases: list[Case], measure: Callable[[list[Entry]], Sizes]) -> None:
        """`measure` is given each head, with the opening of its conversation."""
        self.latest: Sizes = {}  # in its latest conversation
        self._requests: Counter[str] = Counter()
        self._cost: dict[str, float] = defaultdict(float)  # in input tokens at the latest price
        self._last = cases[-1].requests[-1]
        self._seconds = self._last.time - min(case.requests[0].time for case in cases)
        price = self._last.dollars_per_million
        for case in cases:
            opening = case.page(case.requests[0].trace.page)
            by_head = grouped(case.requests, lambda request: request.trace.head)
            for id_, requests in sorted(by_head.items(), key=lambda pair: pair[1][-1].time):
                pages = filter(None, (case.page(id_), opening))
                sizes = measure([entry for page in pages for entry in page.entries])
                each = sum(_cost_of_a_token(case, request, price) for request in requests)
                for name, size in sizes.items():
                    self._requests[name] += len(requests)
                    self._cost[name] += size * each
                if sizes and not requests[0].conversation.agent:
                    self.latest = sizes

    def unused(self, used: set[str]) -> Counter[str]:
        judged = (name for name in self.latest if self._requests[name] >= ENOUGH_REQUESTS)
        return Counter({name: self.latest[name] for name in judged if name not in used})

    def finding(self, what: str, idle: Counter[str], parts: Counter[str], remedy: str) -> Finding:
        cost = sum(self._cost[name] for name in idle)
        monthly = amount(cost * _MONTH / max(_SHORTEST_PERIOD, self._seconds), self._last)
        requests = max(self._requests[name] for name in idle)
        cause = (
            f"{len(idle)} {what}(s) were never used in {requests:,} requests. They take about "
            f"{idle.total():,} tokens of each, which is about {monthly} a month at this pace: "
            f"{shares(parts)}."
        )
        tokens = sum(size * self._requests[name] for name, size in idle.items())
        return Finding(f"unused {what}s", self._last.project, cause, remedy, tokens)


def unused(cases: list[Case]) -> Iterator[Finding]:
    groups: dict[tuple[str, str], list[Case]] = {}
    for case in sorted((c for c in cases if c.requests), key=lambda case: case.requests[-1].time):
        last = case.requests[-1]
        groups.setdefault((last.project, last.trace.client or GENERIC), []).append(case)
    for (project, name), own in groups.items():
        in_project = (r for case in cases for r in case.requests if r.project == project)
        arrivals = [arrival for request in in_project for arrival in request.trace.arrivals]
        yield from _tools(own, client_named(name), {arrival.tool for arrival in arrivals})
        yield from _skills(own, client_named(name), {arrival.skill for arrival in arrivals})


def _tools(cases: list[Case], client: ClientProfile, called: set[str]) -> Iterator[Finding]:
    head = client.head
    used = set(called)

    def definitions(entries: list[Entry]) -> Sizes:
        tools = [entry for entry in entries if entry.role == "tool"]
        used.update(tool.name for tool in tools if _holds_any(tool, called))
        return {tool.name: tool.tokens for tool in tools}

    load = _Load(cases, definitions)
    idle = Counter({n: size for n, size in load.unused(used).items() if _is_optional(n, client)})
    busy = {head.server_of(name) for name in (load.latest.keys() | used) - idle.keys()}
    servers = {head.server_of(name) for name in idle} - busy - {""}
    single = [name for name in idle if head.server_of(name) not in servers]
    if head.drop_tools and not head.tool_setting:
        idle, single = Counter({n: idle[n] for n in idle if n not in single}), []
    if idle.total() < _LEAST_TOOL_TOKENS:
        return
    parts: Counter[str] = Counter()
    for name, size in idle.items():
        parts[name if name in single else f"server {head.server_of(name)}"] += size
    remedy = head.dropping_tools(servers, single) or (
        "Turn those tools or their MCP servers off in the client, or have it load them on demand."
    )
    if head.search_advice and head.search_tool not in load.latest:
        remedy += f" {head.search_advice}"
    yield load.finding("tool", idle, parts, remedy)


def _skills(cases: list[Case], client: ClientProfile, used: set[str]) -> Iterator[Finding]:
    def descriptions(entries: list[Entry]) -> Sizes:
        lists = (client.head.skills_in(e.text) for e in entries if e.role != "result")
        return {name: count(text) for skills in lists for name, text in skills.items()}

    if not client.head.skill_list:
        return
    load = _Load(cases, descriptions)
    idle = load.unused(used)
    if idle.total() >= _LEAST_SKILL_TOKENS:
        yield load.finding("skill", idle, idle, client.head.dropping_skills(idle))


def _is_optional(tool: str, client: ClientProfile) -> bool:
    """Whether the client does its work without it. Its own tools count only if they are listed."""
    if tool in client.head.deferrable:
        return True
    is_foreign = client.name == GENERIC or bool(client.head.server_of(tool))
    return is_foreign and tool.lower() not in client.acts


def _holds_any(definition: Entry, tools: set[str]) -> bool:
    """A namespace is one definition that holds several tools."""
    is_namespace = '"type":"namespace"' in definition.text
    return is_namespace and any(f'"name":"{name}"' in definition.text for name in tools)


def _cost_of_a_token(case: Case, request: Receipt, price: float | None) -> float:
    """What one of our tokens in the head has cost, in input tokens at `price`."""
    model = case.model(request)
    rate = model.read if request.cache_read else model.write if request.cache_written else 1
    exchange = (request.dollars_per_million or 0) / price if price else 1
    return rate * model.tokens_per_count * exchange
