"""The sums that figures are made from. They add up, so no report holds all receipts at once."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

from satchel.account import causes, quota
from satchel.account.allowance import allowance_for
from satchel.account.quota import Readings, Sums
from satchel.base.cuts import Reason
from satchel.base.models import HOUR
from satchel.store import Receipt, with_and_without
from satchel.text.jsonio import Json

# Where the early warnings begin.
STEEP_SLOPE = 2_000
LOW_HIT_RATE = 0.7
MANY_CUTS_AN_HOUR = 3
HIGH_SUBAGENT_SHARE = 0.6
ENOUGH_REQUESTS = 20  # every conversation starts steep and uncached
_NOT_SUMS = ("is_observed", "peak", "most_cuts_in_an_hour")  # of two, the greater is kept
Case = Literal["best", "likely", "worst"]
_T = TypeVar("_T")
_K = TypeVar("_K")


class Latest(NamedTuple):
    """A conversation's last request. Of two, the greater is the user's own, or else the later."""

    is_users: bool = False
    time: float = 0
    family: str = ""
    repository: str = ""
    branch: str = ""
    model: str = ""


@dataclass(init=False)
class SideSum:
    """One side of some receipts, before the allowance. `requests` are among `receipts`."""

    tokens: int
    peak: int
    dollars: float
    causes: Sums
    tools: Sums

    def __init__(
        self, receipts: Sequence[Receipt], requests: list[Receipt], *, is_managed: bool
    ) -> None:
        sides = [r.managed if is_managed else r.unmanaged for r in receipts]
        # Satchel's own calls and look-ups are no part of the view's peak.
        peaking = [r.managed for r in requests] if is_managed and requests else sides
        self.tokens = sum(side.tokens for side in sides)
        self.peak = max((side.tokens for side in peaking), default=0)
        self.dollars = sum(map(Receipt.dollars, receipts, (side.cost for side in sides)))
        self.causes = causes.by_cause(receipts, is_managed=is_managed)
        self.tools = causes.by_tool(requests, is_managed=is_managed)


@dataclass(init=False)
class Tally:
    """The sum of receipts that were all managed, or all observed. Tokens are input.

    It is made from those of one conversation, and others are added to it.
    """

    is_observed: bool
    billed: SideSum
    estimated: SideSum
    conversations: int
    receipts: int
    priced: int  # receipts
    on_plan: int  # receipts
    requests: int
    turns: int
    other_input: int
    parents_tokens: int
    subagents_dollars: float
    cache_read: int
    cuts: int
    most_cuts_in_an_hour: int  # of one conversation
    look_ups: int
    files_read_again: int
    summaries: int
    keep_alives: int
    quota: Sums
    waits: Sums  # requests by their seconds to the first token, to two digits
    began_in_trial: int  # conversations
    in_trial: int  # requests
    weighted_slopes: float  # each conversation's least-squares slope, times its requests
    sloped_requests: int
    steep: int  # conversations that are long enough to judge, and grow too fast
    uncached: int  # and those that miss the cache
    lost: Sums  # the allowance

    def __init__(self, receipts: Sequence[Receipt], *, is_observed: bool) -> None:
        requests = thread(receipts)
        traces = [r.trace for r in receipts]
        steps = [r.trace for r in requests]
        cuts = [r for r in receipts if r.cut]
        is_parent = not any(r.conversation.agent for r in receipts[:1])
        self.is_observed = is_observed
        self.billed = SideSum(receipts, requests, is_managed=not is_observed)
        self.estimated = SideSum(receipts, requests, is_managed=is_observed)
        self.conversations = 1 if receipts else 0
        self.receipts = len(receipts)
        self.priced = sum(r.dollars_per_million is not None for r in receipts)
        self.on_plan = sum(trace.on_plan for trace in traces)
        self.requests = len(requests)
        self.turns = sum(step.user_spoke and not step.side for step in steps) if is_parent else 0
        self.other_input = sum(trace.other_input for trace in traces)
        self.parents_tokens = self.billed.tokens if is_parent else 0
        self.subagents_dollars = 0 if is_parent else self.billed.dollars
        self.cache_read = sum(r.cache_read for r in receipts)
        self.cuts = len(cuts)
        self.most_cuts_in_an_hour = len(busiest_hour(cuts))
        self.look_ups = sum(trace.look_up for trace in traces)
        self.files_read_again = sum(step.files_read_again for step in steps)
        self.summaries = sum(trace.summary for trace in traces)
        self.keep_alives = sum(trace.keep_alive for trace in traces)
        self.quota = quota.loads(receipts)
        self.waits = Sums(float)
        for step in steps:
            if step.first_token_seconds is not None:
                self.waits[f"{step.first_token_seconds:.2g}"] += 1

        opens_in_trial = any(step.in_trial and not step.step for step in steps[:1])
        self.began_in_trial = int(is_parent and opens_in_trial)
        self.in_trial = sum(step.in_trial for step in steps)

        sizes = [r.billed.tokens for r in requests] if len(requests) > 1 else []
        slope = statistics.linear_regression(range(len(sizes)), sizes).slope if sizes else 0
        self.weighted_slopes = slope * len(sizes)
        self.sloped_requests = len(sizes)
        is_settled = len(requests) >= ENOUGH_REQUESTS
        self.steep = int(is_settled and round(slope) > STEEP_SLOPE)
        self.uncached = int(is_settled and self.cache_read < LOW_HIT_RATE * self.billed.tokens)

        self.lost = Sums(float)
        for lost in map(allowance_for, cuts):
            for case, number in (("likely", lost.requests), ("worst", lost.at_worst)):
                self.lost[f"{case} tokens"] += number * lost.tokens_each
                self.lost[f"{case} dollars"] += number * lost.dollars_each

    def add(self, other: "Tally") -> None:
        if other.receipts:
            _add(self, other)

    def sides(self, case: Case = "likely") -> tuple[Json, Json]:
        """The amounts with Satchel and without, allowing for the requests lost in this case."""
        against_satchel = 1 if self.is_observed else -1
        tokens = max(0, self.estimated.tokens + against_satchel * int(self.lost[f"{case} tokens"]))
        dollars = max(0, self.estimated.dollars + against_satchel * self.lost[f"{case} dollars"])

        def amounts(tokens: float, peak: int, dollars: float) -> Json:
            return {"tokens": tokens + self.other_input, "peak": peak, "dollars": dollars}

        billed = amounts(self.billed.tokens, self.billed.peak, self.billed.dollars)
        estimated = amounts(tokens, self.estimated.peak, dollars)
        return with_and_without(billed, estimated, observed=self.is_observed)

    @property
    def early_figures(self) -> Json:
        """The four figures that can raise an early warning. One that is not known yet is None."""
        weights = self.sloped_requests
        tokens = self.billed.tokens
        parents = self.parents_tokens
        return {
            "slope": round(self.weighted_slopes / weights) if weights else None,
            "cache_hit_rate": share(self.cache_read, tokens),
            "cuts_per_hour": self.most_cuts_in_an_hour,
            "subagent_share": share(tokens - parents, tokens) if parents else None,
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


def _add(total: object, other: object) -> None:
    """Adds each field of a tally, or of one of its sides, to the total's."""
    own = vars(total)
    for name, amount in vars(other).items():
        if isinstance(amount, SideSum):
            _add(own[name], amount)
        elif isinstance(amount, dict):
            for key, each in amount.items():
                own[name][key] += each
        else:
            own[name] = max(own[name], amount) if name in _NOT_SUMS else own[name] + amount


def share(part: float, whole: float | None) -> float | None:
    """The part as a share of the whole. None if there is no whole."""
    return round(part / whole, 4) if whole else None


def busiest_hour(conversation: list[Receipt]) -> list[Receipt]:
    """The most cuts that came within an hour. Those that the user asked for do not count."""
    cuts = [request for request in conversation if request.cut not in ("", Reason.ASKED)]
    hours = ([cut for cut in cuts if 0 <= cut.time - first.time < HOUR] for first in cuts)
    return max(hours, key=len, default=[])


def thread(conversation: Sequence[Receipt]) -> list[Receipt]:
    """The requests that carry the conversation, which the reports number from 1.

    Left out are requests for notes, a replay's likely look-ups, and a client's one-off questions,
    such as for a title. They count in the bill all the same.
    """
    viewed = [receipt for receipt in conversation if receipt.trace.categories]
    viewed = [r for r in viewed if r.trace.step or not r.trace.side] or viewed
    working = {receipt.model for receipt in viewed if receipt.trace.step}
    return [receipt for receipt in viewed if receipt.model in working or not working]


def grouped(things: Iterable[_T], key: Callable[[_T], _K]) -> dict[_K, list[_T]]:
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return dict(groups)


def by_conversation(receipts: Iterable[Receipt]) -> dict[str, list[Receipt]]:
    return grouped(receipts, lambda receipt: receipt.conversation)


def repository(receipt: Receipt) -> str:
    """The project, or for a linked worktree that of its main checkout."""
    return receipt.trace.repository or receipt.project


def _latest(conversation: Sequence[Receipt]) -> Latest:
    steps = (r for r in reversed(conversation) if r.trace.step and not r.trace.side)
    last = next(steps, conversation[-1])
    about = (last.conversation.root, repository(last), last.trace.branch, last.model)
    return Latest(not last.conversation.agent, last.time, *about)


@dataclass(init=False)
class Tallies:
    """What was saved and what could have been, which are never added together.

    They are made from the receipts of one conversation, and others are added to them.
    """

    managed: Tally
    observed: Tally
    first_used: float
    last_used: float
    latest: Latest
    readings: Readings
    spent: Sums

    def __init__(self, conversation: Sequence[Receipt] = ()) -> None:
        self.managed = Tally([r for r in conversation if not r.observed], is_observed=False)
        self.observed = Tally([r for r in conversation if r.observed], is_observed=True)
        self.first_used = min((r.time for r in conversation), default=math.inf)
        self.last_used = max((r.time for r in conversation), default=-math.inf)
        self.latest = _latest(conversation) if conversation else Latest()
        self.readings = quota.readings_in(conversation)
        self.spent = quota.spent(conversation)

    @classmethod
    def sum(cls, parts: Iterable["Tallies"]) -> "Tallies":
        total = cls()
        for part in parts:
            total.add(part)
        return total

    @classmethod
    def of_all(cls, receipts: Iterable[Receipt]) -> "Tallies":
        """The sums of receipts that may be of several conversations."""
        return cls.sum(map(cls, by_conversation(receipts).values()))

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
        self.latest = max(self.latest, other.latest)
        for key, load in other.spent.items():
            self.spent[key] += load
        for key, told in other.readings.items():
            if told.time >= self.readings.get(key, told).time:
                self.readings[key] = told
