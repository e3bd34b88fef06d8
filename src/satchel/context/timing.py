"""When to cut.

Dead weight pays rent, its size times the read price, on every request. A cut pays once, to write
what it keeps. Cutting when the rent paid has reached that price is the cheapest rhythm for a run
of unknown length. Costs are in units of one fresh input token.
"""

from dataclasses import dataclass, replace
from enum import StrEnum

from satchel.context.budget import Budget
from satchel.models import Model

# No cut for profit takes the bill above this multiple of the unmanaged one. The promise is 1.10;
# the rest is left for look-ups.
_BILL_GUARD = 1.08
_REQUESTS_AHEAD = 2
_EARLIEST = 0.2  # growth brings a cut forward by at most this share of the way to the trigger
# Where a cut voids thinking, it comes sooner if the user has just spoken and later if not.
_AT_A_PAUSE, _IN_MID_THOUGHT = 0.7, 1.1
# The bill hardly depends on the exact moment, so a plan that nearly pays is not made twice.
_ONCE_PLANNED = 0.6
# The unmanaged client compacts at this share of the window, down to a summary of this size.
_CLIENT_COMPACTS_AT, _CLIENT_SUMMARY = 0.8, 2_000


class Reason(StrEnum):
    ASKED = "the user asked"
    PAYS = "it pays"
    COLD = "the cache had expired"
    GROWTH = "growth would soon reach the threshold"
    THRESHOLD = "the threshold was reached"
    OVERFLOW = "the request did not fit"


@dataclass(frozen=True)
class Meter:
    """A conversation's running account, as of its last request."""

    size: int = 0  # of the view
    log_size: int = 0
    kept: int = 0  # the view that the last plan for a cut came to
    growth: float = 0
    rent: float = 0
    spent: float = 0
    unmanaged_size: int = 0
    unmanaged_spent: float = 0


@dataclass(frozen=True)
class Moment:
    """The request at hand, before any cut."""

    meter: Meter
    model: Model
    budget: Budget
    size: int
    log_size: int
    cold: bool  # nothing of the history is in the cache
    user_spoke: bool
    looked_up: bool  # the request only fetches something that was hidden
    window: int
    fee: float  # what a cut costs beyond the request itself: a summary call

    def reason(self, kept: int, planned: bool = False) -> Reason | None:
        """Why to cut down to this size now, if at all. Until it is planned, the size is a guess."""
        gain, budget = self.size - kept, self.budget
        if self.size > budget.limit and gain > 0:
            return Reason.OVERFLOW
        if gain < max(budget.least_gain, 1):
            return None
        if self.size >= budget.trigger:
            return Reason.THRESHOLD
        ahead = min(_REQUESTS_AHEAD * self.meter.growth, _EARLIEST * (budget.trigger - budget.head))
        if self.size + ahead >= budget.trigger:
            return Reason.GROWTH
        if self.cold and gain * self.model.write > self.fee:
            return Reason.COLD
        price = (
            self._cost(kept, cut=True) - self._cost(self.size) + gain * self.model.read + self.fee
        )
        price *= _ONCE_PLANNED if planned else 1
        if self.model.binds_thinking:
            price *= _AT_A_PAUSE if self.user_spoke else _IN_MID_THOUGHT
        if self.meter.rent + gain * self.model.read < price:
            return None
        after = self.advance(kept, kept, cut=True)
        return (
            Reason.PAYS if after.spent + self.fee <= _BILL_GUARD * after.unmanaged_spent else None
        )

    def advance(self, size: int, kept: int, cut: bool) -> Meter:
        """The account once a view of this size has gone out."""
        meter = self.meter
        grown = self.log_size - meter.log_size
        unmanaged_size, unmanaged_cost = self._unmanaged(grown)
        return replace(
            meter,
            size=size,
            log_size=self.log_size,
            kept=kept,
            growth=0.8 * meter.growth + 0.2 * max(0, self.size - meter.size) if meter.size else 0,
            rent=0 if cut else meter.rent + max(0, size - kept) * self.model.read,
            spent=meter.spent + self._cost(size, cut),
            unmanaged_size=unmanaged_size,
            unmanaged_spent=meter.unmanaged_spent + unmanaged_cost,
        )

    def _cost(self, size: int, cut: bool = False) -> float:
        cached = 0 if self.cold else self.budget.head if cut else self.meter.size
        return self._price(size, cached)

    def _unmanaged(self, grown: int) -> tuple[int, float]:
        before = self.meter.unmanaged_size
        if self.looked_up:
            return before, 0
        if before > _CLIENT_COMPACTS_AT * self.window:
            size = self.budget.head + _CLIENT_SUMMARY + max(0, grown)
            summary = self._price(before, before) + _CLIENT_SUMMARY * self.model.output
            return size, summary + self._price(size, self.budget.head)
        size = max(0, before + grown)
        return size, self._price(size, 0 if self.cold else before)

    def _price(self, size: int, cached: int) -> float:
        cached = min(size, cached)
        return cached * self.model.read + (size - cached) * self.model.write
