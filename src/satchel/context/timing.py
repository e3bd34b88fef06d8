"""When to cut.

Costs are in fresh input tokens. History that a cut would hide is read from the cache by every
request; what that has cost since the last cut is the `rent`. A cut has a `price`, paid once: to
write what it keeps, and for the requests that the agent loses in finding its feet. For a run of
unknown length, it is cheapest to cut when the rent has reached the price.

The first of these rules that applies decides:

1. A request over the limit is cut, if a cut hides anything.                       OVERFLOW
2. A cut that hides less than the least gain is not made.
3. A request that has reached the trigger is cut.                                  THRESHOLD
4. With a cold cache all is written anyway. The cut is made if it spares more
   writing than its fee.                                                           COLD
5. Close to the trigger, the start of a turn is taken rather than waited past.     GROWTH
6. With a warm cache, the cut is made once the rent has reached its price, and
   if the guard, `CostAccount.room`, allows it. Inside a turn the rent must reach
   twice the price, so most cuts wait for the user.                                PAYS

So more rent never delays a cut, and neither does a better moment or a smaller bill.
"""

import math
from dataclasses import dataclass, replace

from satchel.base.cache_model import usage_of
from satchel.base.cuts import LOST_AT_A_TURN, LOST_IN_MID_TURN, LOST_OUTPUT, Reason
from satchel.base.models import Model
from satchel.context.budget import Budget

_PATIENCE = 2  # how many times its price a cut must have earned, inside a turn
# A cut that has been planned is taken at this share of its price, and not planned again later.
# The bill hardly depends on the exact moment.
_ONCE_PLANNED = 0.45
# The share of the bill that a cut for profit may put at risk. It grows with each time that the cut
# has earned its price, since such a cut soon pays. The guard's promise is 0.05, in
# `account/habits.py`; the rest is left for a cut that has waited for its note.
_LEAST_RISK = 0.03
_RISK_PER_PRICE = 0.01
_MOST_RISK = 0.045
_REQUESTS_AHEAD = 2
_EARLIEST = 0.2  # growth brings a cut forward by at most this share of the way to the trigger
_CLIENT_SUMMARY = 2_000  # tokens that the client alone compacts to


@dataclass(frozen=True)
class CostAccount:
    """A conversation's account as of its last request. Sizes are in our tokens."""

    size: int = 0  # of the view
    log_size: int = 0
    kept: int = 0  # the view that the last plan for a cut came to
    growth: float = 0  # of the view from one request to the next, on average
    rent: float = 0  # paid since the last cut, to read what a cut would have hidden
    spent: float = 0
    unmanaged_size: int = 0  # of the request that the client alone would have sent
    unmanaged_spent: float = 0
    last_cost: float = 0  # the part of `spent` that is the last request's
    is_outgrown: bool = False  # the client alone would have compacted

    def room(self, share: float) -> float:
        """The guard: what may be staked on a later saving, at the risk of this share of the bill.

        It has no bound once the client alone would have compacted. The two bills are then for
        unlike views, and a cut must come in any case: to put it off would only cost more.
        """
        return math.inf if self.is_outgrown else (1 + share) * self.unmanaged_spent - self.spent

    def billed(self, cost: float) -> "CostAccount":
        """The account once the last request's whole cost is known. Both sides bear the surprise."""
        surprise = cost - self.last_cost
        unmanaged_spent = self.unmanaged_spent + surprise
        spent = self.spent + surprise
        return replace(self, spent=spent, unmanaged_spent=unmanaged_spent, last_cost=cost)

    @property
    def after_a_pause(self) -> int:
        """What would be written again if the cache expired now, when a cut costs nothing."""
        return min(self.size, self.kept or self.size)


@dataclass(frozen=True)
class Outlook:
    """The cuts that are in sight after a request."""

    cut_at_next_turn: bool = False  # one would be due if the user spoke now
    nears_threshold: bool = False
    cold_cut_saves: float = 0  # if the cache expired now
    earned: float = 0  # how many times its price a cut has earned

    def nearness(self, *, at_a_turn: bool) -> float:
        """How much of the way to a cut the next request has come, from 0 to 1."""
        if at_a_turn and self.cut_at_next_turn:
            return 1
        return min(1, self.earned if at_a_turn else self.earned / _PATIENCE)


@dataclass(frozen=True)
class CutTiming:
    """The request at hand, before any cut. In each method, `kept` is the size after a cut."""

    account: CostAccount
    model: Model  # under the lifetime that the view is cached for
    client_model: Model  # under the one that the client asks for
    budget: Budget
    size: int
    log_size: int
    cold: bool  # nothing of the history is in the cache
    head_price: float  # of a token of the head when the history is cold
    cold_for_client_alone: bool
    user_spoke: bool  # the request starts a turn
    looked_up: bool  # the request only fetches something that was hidden
    client_threshold: int  # above this size, the client alone would compact
    fee: float  # what a cut costs beyond the request itself: a note that is yet to be paid for

    def reason(self, kept: int, *, planned: bool = False) -> Reason | None:
        """The reason to cut now; None is not to. Unless `planned`, `kept` is a guess."""
        gain = self.size - kept
        if self.size > self.budget.limit and gain > 0:
            return Reason.OVERFLOW
        if not self._is_enough(gain):
            return None
        if self.size >= self.budget.trigger:
            return Reason.THRESHOLD
        if self.cold and gain * self.model.write > self._whole_fee(kept):
            return Reason.COLD
        if self.user_spoke and self._nears_threshold:
            return Reason.GROWTH
        if not self.cold and self._pays(kept, planned=planned):
            return Reason.PAYS
        return None

    def outlook(self, account: CostAccount, kept: int) -> Outlook:
        """The cuts that are in sight once a view has gone out with this account."""
        gain = account.size - kept
        if not self._is_enough(gain):
            return Outlook()
        then = replace(self, account=account, size=account.size, cold=False, user_spoke=True)
        return Outlook(
            cut_at_next_turn=then.reason(kept) is not None,
            nears_threshold=then._nears_threshold,
            cold_cut_saves=gain * self.model.write,
            earned=account.rent / then._price(kept),
        )

    def advance(self, size: int, kept: int, *, cut: bool) -> CostAccount:
        """The account once a view of this size has gone out."""
        before = self.account
        growth = 0.8 * before.growth + 0.2 * max(0, self.size - before.size)
        rent = before.rent + max(0, size - kept) * self.model.read
        unmanaged_size, unmanaged_cost = self._client_alone()
        cost = self._cost_of_view(size, cut=cut)
        return CostAccount(
            size=size,
            log_size=self.log_size,
            kept=kept,
            growth=growth if before.size else 0,
            rent=0 if cut else rent,
            spent=before.spent + cost,
            unmanaged_size=unmanaged_size,
            unmanaged_spent=before.unmanaged_spent + unmanaged_cost,
            last_cost=cost,
            is_outgrown=before.is_outgrown or before.unmanaged_size > self.client_threshold,
        )

    def _is_enough(self, gain: int) -> bool:
        return gain >= max(self.budget.least_gain, 1)

    @property
    def _nears_threshold(self) -> bool:
        room = self.budget.trigger - self.budget.head
        ahead = min(_REQUESTS_AHEAD * self.account.growth, _EARLIEST * room)
        return self.size + ahead >= self.budget.trigger

    def _whole_fee(self, kept: int) -> float:
        """The cost of a cut beyond its request: lost requests, and a note if the cache is warm."""
        lost_request = kept * self.model.read + LOST_OUTPUT * self.model.output
        note = 0 if self.cold else self.fee
        lost = LOST_AT_A_TURN if self.user_spoke else LOST_IN_MID_TURN
        return note + lost * lost_request

    def _price(self, kept: int) -> float:
        """What a cut costs: its fee, and to write what would have been read."""
        rewriting = self._cost_of_view(kept, cut=True) - self._cost_of_view(self.size, cut=False)
        return max(1, rewriting + (self.size - kept) * self.model.read + self._whole_fee(kept))

    def _pays(self, kept: int, *, planned: bool) -> bool:
        """Whether the rent has reached the price, and the guard allows the cut."""
        rent = self.account.rent + (self.size - kept) * self.model.read
        earned = rent / self._price(kept)
        needed = 1.0 if self.user_spoke else _PATIENCE
        if planned:
            needed *= _ONCE_PLANNED
        if earned < needed:
            return False
        risk = min(_MOST_RISK, max(_LEAST_RISK, _RISK_PER_PRICE * earned))
        return self._whole_fee(kept) <= self.advance(kept, kept, cut=True).room(risk)

    def _cost_of_view(self, size: int, *, cut: bool) -> float:
        """The cost of sending a view of this size. After a cut, only its head is in the cache."""
        if self.cold:
            head = min(size, self.budget.head)
            return self._cost(size, 0, self.model) + head * (self.head_price - self.model.write)
        cached = self.budget.head if cut else self.account.size
        return self._cost(size, cached, self.model)

    def _client_alone(self) -> tuple[int, float]:
        """The size and the cost of the request that the client would have sent by itself."""
        model = self.client_model
        before = self.account.unmanaged_size
        grown = self.log_size - self.account.log_size
        if self.looked_up:
            return before, 0
        if before > self.client_threshold:
            size = self.budget.head + _CLIENT_SUMMARY + max(0, grown)
            compaction = self._cost(before, before, model) + _CLIENT_SUMMARY * self.model.output
            return size, compaction + self._cost(size, self.budget.head, model)
        size = max(0, before + grown)
        cached = 0 if self.cold_for_client_alone else before
        return size, self._cost(size, cached, model)

    def _cost(self, size: int, cached: int, model: Model) -> float:
        """The cost of a prompt. The budget has the long-context tier's start in our tokens."""
        is_long = size > (self.budget.dearer_above or size)
        tier = self.model.dearer_by if is_long else 1
        return tier * model.plain_input_cost(usage_of(size, cached))
