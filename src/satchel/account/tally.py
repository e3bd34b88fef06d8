"""The sums that figures are made from. They add up, so no report holds all receipts at once."""

import math
import statistics
from array import array
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from satchel.account import causes
from satchel.base.models import HOUR, PlanLimit
from satchel.context.timing import Reason
from satchel.store import Receipt, allowance_for
from satchel.text.jsonio import Json

# Where the early warnings begin.
STEEP_SLOPE = 2_000
LOW_HIT_RATE = 0.7
MANY_CUTS_AN_HOUR = 3
HIGH_SUBAGENT_SHARE = 0.6
ENOUGH_REQUESTS = 20  # every conversation starts steep and uncached


class Dollars(dict[str, float]):
    """By name. Adding others adds to each name's amount."""

    def __iadd__(self, others: Mapping[str, float]) -> "Dollars":
        for name, amount in others.items():
            self[name] = self.get(name, 0) + amount
        return self


@dataclass
class Tally:
    """Of receipts that were all managed, or all observed. Tokens are input.

    The two sides are as the receipts have them, before the allowance for lost requests.
    """

    conversations: int = 0
    receipts: int = 0
    priced: int = 0  # receipts whose model has a known price
    on_plan: int = 0  # receipts on a subscription
    requests: int = 0  # receipts that carry their conversation
    turns: int = 0
    tokens: int = 0
    unmanaged_tokens: int = 0
    other_input: int = 0
    sent_tokens: int = 0
    parents_tokens: int = 0  # of those sent, by conversations that are not a subagent's
    cache_read: int = 0
    peak: int = 0
    unmanaged_peak: int = 0
    dollars: float = 0
    unmanaged_dollars: float = 0
    subagents_dollars: float = 0  # of those billed
    lost_tokens: int = 0  # the allowance
    lost_dollars: float = 0
    worst_lost_tokens: int = 0
    worst_lost_dollars: float = 0
    causes: Dollars = field(default_factory=Dollars)
    unmanaged_causes: Dollars = field(default_factory=Dollars)
    tools: Dollars = field(default_factory=Dollars)
    unmanaged_tools: Dollars = field(default_factory=Dollars)
    cuts: int = 0
    most_cuts_in_an_hour: int = 0  # of one conversation
    look_ups: int = 0
    files_read_again: int = 0
    summaries: int = 0
    keep_alives: int = 0
    in_trial: int = 0  # requests
    began_in_trial: int = 0  # conversations, without subagents
    steep: int = 0  # conversations that are long enough to judge, and grow too fast
    uncached: int = 0  # the same, that miss the cache too often
    # Each conversation's least-squares slope times its requests, and the sum of those requests.
    weighted_slopes: float = 0
    sloped_requests: int = 0
    first_token_seconds: "array[float]" = field(default_factory=lambda: array("d"))

    def add(self, other: "Tally") -> None:
        if other.receipts:
            own, others = vars(self), vars(other)
            for name in _SUMS:
                own[name] += others[name]
            for name in _MAXIMUMS:
                own[name] = max(own[name], others[name])

    @property
    def subagent_share(self) -> float | None:
        """None where there is no parent to compare with."""
        total, parents = self.sent_tokens, self.parents_tokens
        return share(total - parents, total) if parents else None

    @property
    def early_figures(self) -> Json:
        """The four figures that can raise an early warning. One that is not known yet is None."""
        weights = self.sloped_requests
        return {
            "slope": round(self.weighted_slopes / weights) if weights else None,
            "cache_hit_rate": share(self.cache_read, self.sent_tokens),
            "cuts_per_hour": self.most_cuts_in_an_hour,
            "subagent_share": self.subagent_share,
        }

    @property
    def warnings(self) -> list[str]:
        """The names of the early figures that are past their mark.

        A group warns only if one of its conversations does, so that `doctor` has one to name.
        """
        early = self.early_figures
        raised = {
            "slope": self.steep and early["slope"] > STEEP_SLOPE,
            "cache_hit_rate": self.uncached and (early["cache_hit_rate"] or 0) < LOW_HIT_RATE,
            "cuts_per_hour": early["cuts_per_hour"] >= MANY_CUTS_AN_HOUR,
            "subagent_share": (early["subagent_share"] or 0) > HIGH_SUBAGENT_SHARE,
        }
        return [name for name, is_raised in raised.items() if is_raised]


_MAXIMUMS = ("peak", "unmanaged_peak", "most_cuts_in_an_hour")
_SUMS = [each.name for each in fields(Tally) if each.name not in _MAXIMUMS]


def share(part: float, whole: float | None) -> float | None:
    """None if there is no whole."""
    return round(part / whole, 4) if whole else None


def busiest_hour(conversation: list[Receipt]) -> list[Receipt]:
    """The most cuts that came within an hour. Those that the user asked for do not count."""
    cuts = [request for request in conversation if request.cut not in ("", Reason.ASKED)]
    hours = ([cut for cut in cuts if 0 <= cut.time - first.time < HOUR] for first in cuts)
    return max(hours, key=len, default=[])


def thread(conversation: list[Receipt]) -> list[Receipt]:
    """The requests that carry the conversation, which the reports number from 1.

    Left out are requests for notes, a replay's likely look-ups, and a client's one-off questions,
    such as for a title. They count in the bill all the same.
    """
    viewed = [receipt for receipt in conversation if receipt.trace.categories]
    viewed = [r for r in viewed if r.trace.step or not r.trace.side] or viewed
    working = {receipt.model for receipt in viewed if receipt.trace.step}
    return [receipt for receipt in viewed if receipt.model in working or not working]


def tally_of(receipts: list[Receipt]) -> Tally:
    """The receipts are of one conversation, and there is at least one."""
    requests, is_parent = thread(receipts), not receipts[0].conversation.agent
    managed, unmanaged = [r.tokens for r in receipts], [r.unmanaged_tokens for r in receipts]
    sent = sum(unmanaged if receipts[0].observed else managed)
    traces, cuts = [r.trace for r in receipts], [r for r in receipts if r.cut]
    steps = [r.trace for r in requests]
    sizes, read = [r.sent_tokens for r in requests], sum(r.cache_read for r in receipts)
    slope = statistics.linear_regression(range(len(sizes)), sizes).slope if sizes[1:] else None
    waits = [s for step in steps if (s := step.first_token_seconds) is not None]
    is_settled = len(requests) >= ENOUGH_REQUESTS
    began_in_trial = is_parent and any(step.in_trial and not step.step for step in steps[:1])
    return Tally(
        conversations=1,
        receipts=len(receipts),
        on_plan=len([trace for trace in traces if trace.on_plan]),
        requests=len(requests),
        turns=len([step for step in steps if step.user_spoke and not step.side and is_parent]),
        tokens=sum(managed),
        unmanaged_tokens=sum(unmanaged),
        other_input=sum(trace.other_input for trace in traces),
        sent_tokens=sent,
        parents_tokens=sent if is_parent else 0,
        cache_read=read,
        peak=max(r.tokens for r in requests or receipts),
        unmanaged_peak=max(unmanaged),
        **_dollars(receipts, requests),
        **_allowance(cuts),
        cuts=len(cuts),
        most_cuts_in_an_hour=len(busiest_hour(cuts)),
        look_ups=len([trace for trace in traces if trace.look_up]),
        files_read_again=sum(step.files_read_again for step in steps),
        summaries=len([trace for trace in traces if trace.summary]),
        keep_alives=len([trace for trace in traces if trace.keep_alive]),
        in_trial=len([step for step in steps if step.in_trial]),
        began_in_trial=1 if began_in_trial else 0,
        steep=1 if is_settled and round(slope or 0) > STEEP_SLOPE else 0,
        uncached=1 if is_settled and read < LOW_HIT_RATE * sent else 0,
        weighted_slopes=(slope or 0) * len(sizes),
        sloped_requests=0 if slope is None else len(sizes),
        first_token_seconds=array("d", waits),
    )


def _dollars(receipts: list[Receipt], requests: list[Receipt]) -> dict[str, Any]:
    priced = [r for r in receipts if r.dollars_per_million is not None]
    managed = sum(r.dollars(r.cost) for r in priced)
    unmanaged = sum(r.dollars(r.unmanaged_cost) for r in priced)
    billed = unmanaged if receipts[0].observed else managed
    return {
        "priced": len(priced),
        "dollars": managed,
        "unmanaged_dollars": unmanaged,
        "subagents_dollars": billed if receipts[0].conversation.agent else 0,
        "causes": Dollars(causes.by_cause(priced, causes.WITH)),
        "unmanaged_causes": Dollars(causes.by_cause(priced, causes.WITHOUT)),
        "tools": Dollars(causes.by_tool(requests, causes.WITH)),
        "unmanaged_tools": Dollars(causes.by_tool(requests, causes.WITHOUT)),
    }


def _allowance(cuts: list[Receipt]) -> dict[str, Any]:
    lost = [allowance_for(cut) for cut in cuts]
    return {
        "lost_tokens": sum(each.requests * each.tokens_each for each in lost),
        "lost_dollars": sum(each.requests * each.dollars_each for each in lost),
        "worst_lost_tokens": sum(each.at_worst * each.tokens_each for each in lost),
        "worst_lost_dollars": sum(each.at_worst * each.dollars_each for each in lost),
    }


@dataclass
class Tallies:
    """What was saved and what could have been are never added together."""

    managed: Tally = field(default_factory=Tally)
    observed: Tally = field(default_factory=Tally)
    first_used: float = math.inf
    last_used: float = -math.inf
    latest: Receipt | None = None  # the last request, and a subagent's only if there is no other
    # By client and window, the latest word on a plan's limit, with its time.
    plan_limits: dict[tuple[str, str], tuple[float, PlanLimit]] = field(default_factory=dict)

    @classmethod
    def of(cls, conversation: list[Receipt]) -> "Tallies":
        """There is at least one receipt."""
        managed = [receipt for receipt in conversation if not receipt.observed]
        observed = [receipt for receipt in conversation if receipt.observed]
        times = [receipt.time for receipt in conversation]
        steps = (r for r in reversed(conversation) if r.trace.step and not r.trace.side)
        told = [receipt for receipt in conversation if receipt.trace.plan_limits]
        return cls(
            managed=tally_of(managed) if managed else Tally(),
            observed=tally_of(observed) if observed else Tally(),
            first_used=min(times),
            last_used=max(times),
            latest=next(steps, conversation[-1]),
            plan_limits={
                (receipt.trace.client, limit.window): (receipt.time, limit)
                for receipt in told[-1:]
                for limit in receipt.trace.plan_limits
            },
        )

    @classmethod
    def of_all(cls, receipts: list[Receipt]) -> "Tallies":
        """The receipts may be of several conversations."""
        conversations, total = defaultdict(list), cls()
        for receipt in receipts:
            conversations[receipt.conversation].append(receipt)
        for conversation in conversations.values():
            total.add(cls.of(conversation))
        return total

    @property
    def receipts(self) -> int:
        return self.managed.receipts + self.observed.receipts

    @property
    def billed_dollars(self) -> float:
        return self.managed.dollars + self.observed.unmanaged_dollars

    def add(self, other: "Tallies") -> None:
        self.managed.add(other.managed)
        self.observed.add(other.observed)
        self.first_used = min(self.first_used, other.first_used)
        self.last_used = max(self.last_used, other.last_used)
        known = filter(None, (self.latest, other.latest))
        self.latest = max(known, key=lambda r: (not r.conversation.agent, r.time), default=None)
        for key, told in other.plan_limits.items():
            if told[0] >= self.plan_limits.get(key, told)[0]:
                self.plan_limits[key] = told
