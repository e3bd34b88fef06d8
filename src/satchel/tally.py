"""The sums that figures are made from. They add up, so no report holds all receipts at once."""

import statistics
from array import array
from collections import defaultdict
from dataclasses import dataclass, field, fields
from itertools import pairwise

from satchel.models import HOUR
from satchel.store import Receipt
from satchel.text.jsonio import Json

# Where the early warnings begin.
STEEP_SLOPE = 2_000
LOW_HIT_RATE = 0.7
MANY_CUTS_AN_HOUR = 3
HIGH_SUBAGENT_SHARE = 0.6
ENOUGH_REQUESTS = 20  # every conversation starts steep and uncached
_LONGEST_PAUSE = 600  # seconds; a longer one counts as this much work
_MAXIMUMS = ("peak", "unmanaged_peak", "longest_thread")


@dataclass
class Tally:
    """Of receipts that were all managed, or all observed. Tokens are input."""

    conversations: int = 0
    receipts: int = 0
    priced: int = 0  # receipts whose model has a known price
    requests: int = 0  # receipts that carry their conversation
    longest_thread: int = 0  # in requests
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
    cuts: int = 0
    look_ups: int = 0
    summaries: int = 0
    keep_alives: int = 0
    seconds_at_work: float = 0
    # Each conversation's least-squares slope times its requests, and the sum of those requests.
    weighted_slopes: float = 0
    sloped_requests: int = 0
    first_token_seconds: "array[float]" = field(default_factory=lambda: array("d"))

    def add(self, other: "Tally") -> None:
        for name in _SUMS:
            vars(self)[name] += getattr(other, name)
        for name in _MAXIMUMS:
            setattr(self, name, max(getattr(self, name), getattr(other, name)))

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
            "cuts_per_hour": round(self.cuts / max(1, self.seconds_at_work / HOUR), 2),
            "subagent_share": self.subagent_share,
        }

    @property
    def warnings(self) -> list[str]:
        """The names of the early figures that are past their mark."""
        early, settled = self.early_figures, self.longest_thread >= ENOUGH_REQUESTS
        raised = {
            "slope": settled and early["slope"] > STEEP_SLOPE,
            "cache_hit_rate": settled and (early["cache_hit_rate"] or 0) < LOW_HIT_RATE,
            "cuts_per_hour": early["cuts_per_hour"] >= MANY_CUTS_AN_HOUR,
            "subagent_share": (early["subagent_share"] or 0) > HIGH_SUBAGENT_SHARE,
        }
        return [name for name, is_raised in raised.items() if is_raised]


_SUMS = [each.name for each in fields(Tally) if each.name not in _MAXIMUMS]


def share(part: float, whole: float | None) -> float | None:
    """None if there is no whole."""
    return round(part / whole, 4) if whole else None


def thread(conversation: list[Receipt]) -> list[Receipt]:
    """The requests that carry the conversation, which the reports number from 1.

    Left out are summary calls, a replay's likely look-ups, and a client's one-off questions to
    another model, such as for a title. They count in the bill all the same.
    """
    viewed = [receipt for receipt in conversation if receipt.trace.categories]
    working = {receipt.model for receipt in viewed if receipt.trace.step}
    return [receipt for receipt in viewed if receipt.model in working or not working]


def tally_of(receipts: list[Receipt]) -> Tally:
    """The receipts are of one conversation, and there is at least one."""
    requests, is_parent = thread(receipts), not receipts[0].conversation.agent
    managed, unmanaged = [r.tokens for r in receipts], [r.unmanaged_tokens for r in receipts]
    sent = sum(unmanaged if receipts[0].observed else managed)
    priced = [r for r in receipts if r.dollars_per_million is not None]
    traces, sizes = [r.trace for r in receipts], [r.sent_tokens for r in requests]
    slope = statistics.linear_regression(range(len(sizes)), sizes).slope if sizes[1:] else None
    pauses = [abs(b.time - a.time) for a, b in pairwise(requests)]
    waits = [s for r in requests if (s := r.trace.first_token_seconds) is not None]
    return Tally(
        conversations=1,
        receipts=len(receipts),
        priced=len(priced),
        requests=len(requests),
        longest_thread=len(requests),
        turns=len([r for r in requests if r.trace.user_spoke]) if is_parent else 0,
        tokens=sum(managed),
        unmanaged_tokens=sum(unmanaged),
        other_input=sum(trace.other_input for trace in traces),
        sent_tokens=sent,
        parents_tokens=sent if is_parent else 0,
        cache_read=sum(r.cache_read for r in receipts),
        peak=max(managed),
        unmanaged_peak=max(unmanaged),
        dollars=sum(r.dollars(r.cost) for r in priced),
        unmanaged_dollars=sum(r.dollars(r.unmanaged_cost) for r in priced),
        cuts=len([r for r in receipts if r.cut]),
        look_ups=len([trace for trace in traces if trace.look_up]),
        summaries=len([trace for trace in traces if trace.summary]),
        keep_alives=len([trace for trace in traces if trace.keep_alive]),
        seconds_at_work=sum(min(pause, _LONGEST_PAUSE) for pause in pauses),
        weighted_slopes=(slope or 0) * len(sizes),
        sloped_requests=0 if slope is None else len(sizes),
        first_token_seconds=array("d", waits),
    )


@dataclass
class Tallies:
    """What was saved and what could have been are never added together."""

    managed: Tally = field(default_factory=Tally)
    observed: Tally = field(default_factory=Tally)

    @classmethod
    def of(cls, conversation: list[Receipt]) -> "Tallies":
        managed = [receipt for receipt in conversation if not receipt.observed]
        observed = [receipt for receipt in conversation if receipt.observed]
        return cls(*(tally_of(kind) if kind else Tally() for kind in (managed, observed)))

    @classmethod
    def of_all(cls, receipts: list[Receipt]) -> "Tallies":
        """The receipts may be of several conversations."""
        conversations, total = defaultdict(list), cls()
        for receipt in receipts:
            conversations[receipt.conversation].append(receipt)
        for conversation in conversations.values():
            total.add(cls.of(conversation))
        return total

    def add(self, other: "Tallies") -> None:
        self.managed.add(other.managed)
        self.observed.add(other.observed)
