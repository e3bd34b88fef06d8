"""The sums that figures are made from. They add up, so no report holds all receipts at once."""

import math
import statistics
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from operator import attrgetter

from satchel.account import causes
from satchel.account.allowance import allowance_for
from satchel.base.models import HOUR, PlanLimit
from satchel.context.timing import Reason
from satchel.store import Receipt, with_and_without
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


@dataclass(frozen=True)
class Amounts:
    tokens: int = 0
    dollars: float = 0  # they leave out models with no price

    def __add__(self, other: "Amounts") -> "Amounts":
        return Amounts(self.tokens + other.tokens, self.dollars + other.dollars)

    def __mul__(self, times: int) -> "Amounts":
        return Amounts(times * self.tokens, times * self.dollars)


NOTHING_LOST = Amounts()


@dataclass
class SideSum:
    """One side of some receipts, before the allowance for lost requests."""

    tokens: int = 0
    peak: int = 0
    dollars: float = 0
    causes: Dollars = field(default_factory=Dollars)
    tools: Dollars = field(default_factory=Dollars)

    def __iadd__(self, other: "SideSum") -> "SideSum":
        self.tokens += other.tokens
        self.peak = max(self.peak, other.peak)
        self.dollars += other.dollars
        self.causes += other.causes
        self.tools += other.tools
        return self


@dataclass
class Tally:
    """The sum of receipts that were all managed, or all observed. Tokens are input."""

    is_observed: bool = False
    billed: SideSum = field(default_factory=SideSum)
    estimated: SideSum = field(default_factory=SideSum)
    lost: Amounts = NOTHING_LOST  # the allowance
    lost_at_worst: Amounts = NOTHING_LOST
    conversations: int = 0
    receipts: int = 0
    priced: int = 0  # receipts whose model has a known price
    on_plan: int = 0  # receipts on a subscription
    requests: int = 0  # receipts that carry their conversation
    turns: int = 0
    other_input: int = 0
    parents_tokens: int = 0  # of those billed, by conversations that are not a subagent's
    subagents_dollars: float = 0  # of those billed
    cache_read: int = 0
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
            own = vars(self)
            others = vars(other)
            for name in _SUMS:
                own[name] += others[name]
            self.most_cuts_in_an_hour = max(self.most_cuts_in_an_hour, other.most_cuts_in_an_hour)

    @property
    def sides(self) -> tuple[SideSum, SideSum]:
        """The side with Satchel, and the side without."""
        return with_and_without(self.billed, self.estimated, observed=self.is_observed)

    def amounts(self, lost: Amounts) -> tuple[Amounts, Amounts]:
        """The amounts with Satchel and without, once the estimate allows for so much lost."""
        against_satchel = 1 if self.is_observed else -1
        tokens = max(0, self.estimated.tokens + against_satchel * lost.tokens)
        dollars = max(0, self.estimated.dollars + against_satchel * lost.dollars)
        estimated = Amounts(tokens + self.other_input, dollars)
        billed = Amounts(self.billed.tokens + self.other_input, self.billed.dollars)
        return with_and_without(billed, estimated, observed=self.is_observed)

    @property
    def subagent_share(self) -> float | None:
        """Subagents' share of the billed tokens. None where there is no parent to compare with."""
        total = self.billed.tokens
        return share(total - self.parents_tokens, total) if self.parents_tokens else None

    @property
    def early_figures(self) -> Json:
        """The four figures that can raise an early warning. One that is not known yet is None."""
        weights = self.sloped_requests
        return {
            "slope": round(self.weighted_slopes / weights) if weights else None,
            "cache_hit_rate": share(self.cache_read, self.billed.tokens),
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


_NOT_SUMS = ("is_observed", "most_cuts_in_an_hour")
_SUMS = [each.name for each in fields(Tally) if each.name not in _NOT_SUMS]


def share(part: float, whole: float | None) -> float | None:
    """The part as a share of the whole. None if there is no whole."""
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


def grouped(receipts: Iterable[Receipt], key: Callable[[Receipt], str]) -> dict[str, list[Receipt]]:
    groups = defaultdict(list)
    for receipt in receipts:
        groups[key(receipt)].append(receipt)
    return dict(groups)


def by_conversation(receipts: Iterable[Receipt]) -> dict[str, list[Receipt]]:
    return grouped(receipts, lambda receipt: receipt.conversation)


def tally_of(receipts: list[Receipt]) -> Tally:
    """The sum of one conversation's receipts of one kind. There is at least one."""
    is_observed = bool(receipts[0].observed)
    is_parent = not receipts[0].conversation.agent
    requests = thread(receipts)
    priced = [r for r in receipts if r.dollars_per_million is not None]
    cuts = [r for r in receipts if r.cut]
    traces = [r.trace for r in receipts]
    steps = [r.trace for r in requests]
    billed = _side_sum(receipts, priced, requests, is_billed=True)
    read = sum(r.cache_read for r in receipts)
    sizes = [r.billed.tokens for r in requests]
    slope = statistics.linear_regression(range(len(sizes)), sizes).slope if sizes[1:] else None
    waits = [step.first_token_seconds for step in steps]
    turns = [step for step in steps if step.user_spoke and not step.side]
    is_settled = len(requests) >= ENOUGH_REQUESTS
    opens_in_trial = any(step.in_trial and not step.step for step in steps[:1])
    tally = Tally(
        is_observed=is_observed,
        billed=billed,
        estimated=_side_sum(receipts, priced, requests, is_billed=False),
        conversations=1,
        receipts=len(receipts),
        priced=len(priced),
        on_plan=len([trace for trace in traces if trace.on_plan]),
        requests=len(requests),
        turns=len(turns) if is_parent else 0,
        other_input=sum(trace.other_input for trace in traces),
        parents_tokens=billed.tokens if is_parent else 0,
        subagents_dollars=0 if is_parent else billed.dollars,
        cache_read=read,
        cuts=len(cuts),
        most_cuts_in_an_hour=len(busiest_hour(cuts)),
        look_ups=len([trace for trace in traces if trace.look_up]),
        files_read_again=sum(step.files_read_again for step in steps),
        summaries=len([trace for trace in traces if trace.summary]),
        keep_alives=len([trace for trace in traces if trace.keep_alive]),
        in_trial=len([step for step in steps if step.in_trial]),
        began_in_trial=int(is_parent and opens_in_trial),
        steep=int(is_settled and round(slope or 0) > STEEP_SLOPE),
        uncached=int(is_settled and read < LOW_HIT_RATE * billed.tokens),
        weighted_slopes=(slope or 0) * len(sizes),
        sloped_requests=0 if slope is None else len(sizes),
        first_token_seconds=array("d", [wait for wait in waits if wait is not None]),
    )
    for lost in map(allowance_for, cuts):
        each = Amounts(lost.tokens_each, lost.dollars_each)
        tally.lost += each * lost.requests
        tally.lost_at_worst += each * lost.at_worst
    return tally


def _side_sum(
    receipts: list[Receipt], priced: list[Receipt], requests: list[Receipt], *, is_billed: bool
) -> SideSum:
    """The billed or the estimated side. `priced` and `requests` are among `receipts`."""
    is_managed = is_billed != bool(receipts[0].observed)
    size = attrgetter("billed.tokens" if is_billed else "estimated.tokens")
    cost = attrgetter("billed.cost" if is_billed else "estimated.cost")
    # Satchel's own calls and look-ups are no part of the view's peak.
    peaking = requests if is_managed and requests else receipts
    return SideSum(
        tokens=sum(map(size, receipts)),
        peak=max(map(size, peaking)),
        dollars=sum(map(Receipt.dollars, priced, map(cost, priced))),
        causes=Dollars(causes.by_cause(priced, is_managed=is_managed)),
        tools=Dollars(causes.by_tool(requests, is_managed=is_managed)),
    )


@dataclass
class Tallies:
    """What was saved and what could have been are never added together."""

    managed: Tally = field(default_factory=Tally)
    observed: Tally = field(default_factory=lambda: Tally(is_observed=True))
    first_used: float = math.inf
    last_used: float = -math.inf
    latest: Receipt | None = None  # the last request, and a subagent's only if there is no other
    # By client and window, the latest word on a plan's limit, with its time.
    plan_limits: dict[tuple[str, str], tuple[float, PlanLimit]] = field(default_factory=dict)

    @classmethod
    def of(cls, conversation: list[Receipt]) -> "Tallies":
        """The sums of one conversation, which has at least one receipt."""
        managed = [receipt for receipt in conversation if not receipt.observed]
        observed = [receipt for receipt in conversation if receipt.observed]
        times = [receipt.time for receipt in conversation]
        steps = (r for r in reversed(conversation) if r.trace.step and not r.trace.side)
        told = [receipt for receipt in conversation if receipt.trace.plan_limits]
        return cls(
            managed=tally_of(managed) if managed else Tally(),
            observed=tally_of(observed) if observed else Tally(is_observed=True),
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
        """The sums of receipts that may be of several conversations."""
        total = cls()
        for conversation in by_conversation(receipts).values():
            total.add(cls.of(conversation))
        return total

    @property
    def receipts(self) -> int:
        return self.managed.receipts + self.observed.receipts

    @property
    def billed_dollars(self) -> float:
        return self.managed.billed.dollars + self.observed.billed.dollars

    @property
    def billed_tokens(self) -> int:
        return self.managed.billed.tokens + self.observed.billed.tokens

    @property
    def main(self) -> Tally:
        """The managed requests, or the observed if there are no others."""
        is_only_observed = self.observed.receipts and not self.managed.receipts
        return self.observed if is_only_observed else self.managed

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
