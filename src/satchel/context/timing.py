"""When to cut.

History that a cut would hide costs its size times the read price on every request; the sum of that
is called `rent` here. A cut pays once, to write what it keeps. To cut when the rent is near that
price is cheapest for a run of unknown length. Costs are in units of one fresh input token.
"""

import re
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from functools import partial

from satchel.base.models import Model
from satchel.context.budget import Budget
from satchel.context.items import Step

# No cut for profit, and no second keep-alive, takes the bill above this multiple of the unmanaged
# one. The promise is 1.10; the rest is left for look-ups.
_BILL_GUARD = 1.08
_REQUESTS_AHEAD = 2
_EARLIEST = 0.2  # growth brings a cut forward by at most this share of the way to the trigger
# A cut that has been planned is taken at this share of its price, and not planned again later.
# The bill hardly depends on the exact moment.
_ONCE_PLANNED = 0.45
_CLIENT_SUMMARY = 2_000  # tokens that the client alone compacts to


class Reason(StrEnum):
    ASKED = "the user asked"
    PAYS = "it pays"
    COLD = "the cache had expired"
    GROWTH = "growth would soon reach the threshold"
    THRESHOLD = "the threshold was reached"
    OVERFLOW = "the request did not fit"


class Stage(Enum):
    """Where the work stands when a request comes."""

    BETWEEN_TASKS = auto()  # the user has just spoken
    PIECE_DONE = auto()  # the agent has committed, ticked off a to-do, or seen its checks pass
    IN_THE_MIDDLE = auto()


# For each stage: the requests that an agent is taken to lose in finding its feet after a cut, and
# how many times its price a cut must have earned. So most cuts wait for the user's turn.
_LOST_REQUESTS = {Stage.BETWEEN_TASKS: 1, Stage.PIECE_DONE: 2, Stage.IN_THE_MIDDLE: 3}
_PATIENCE = {Stage.BETWEEN_TASKS: 1, Stage.PIECE_DONE: 2, Stage.IN_THE_MIDDLE: 3}
# The longer a turn has run past so many steps, the less point there is in waiting for its end.
_USUAL_TURN = 80
_LOST_OUTPUT = 150  # tokens of each such request
_COMMITS = re.compile(r"git (?:-[Cc] \S+ )*commit\b")


def stage_after(step: Step) -> Stage:
    if step.words:
        return Stage.BETWEEN_TASKS
    for exchange in step.exchanges:
        action = exchange.action
        ticks_off = any(entry.status == "completed" for entry in action.to_do)
        commits = any(map(_COMMITS.match, action.commands))
        ends_a_piece = ticks_off or commits or bool(action.checks)
        if ends_a_piece and not (exchange.outcome.failed or exchange.outcome.running):
            return Stage.PIECE_DONE
    return Stage.IN_THE_MIDDLE if step.has_calls else Stage.PIECE_DONE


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

    @property
    def room_to_spend(self) -> float:
        """What may yet be staked on a later saving."""
        return _BILL_GUARD * self.unmanaged_spent - self.spent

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


@dataclass(frozen=True)
class CutTiming:
    """The request at hand, before any cut."""

    account: CostAccount
    model: Model  # under the lifetime that the view is cached for
    client_model: Model  # under the one that the client asks for
    budget: Budget
    size: int
    log_size: int
    cold: bool  # nothing of the history is in the cache
    head_price: float  # of a token of the head when the history is cold
    cold_for_client_alone: bool
    stage: Stage
    turn_steps: int  # since the user last spoke
    looked_up: bool  # the request only fetches something that was hidden
    client_threshold: int  # above this size, the client alone would compact
    fee: float  # what a cut costs beyond the request itself: a note that is yet to be paid for

    def reason(self, kept: int, *, planned: bool = False) -> Reason | None:
        """Why to cut down to this size now; None is not to. Unless `planned`, it is a guess."""
        gain, budget = self.size - kept, self.budget
        if self.size > budget.limit and gain > 0:
            return Reason.OVERFLOW
        if gain < max(budget.least_gain, 1):
            return None
        if self.size >= budget.trigger:
            return Reason.THRESHOLD
        lost = kept * self.model.read + _LOST_OUTPUT * self.model.output
        fee = (0 if self.cold else self.fee) + _LOST_REQUESTS[self.stage] * lost
        if self.cold and gain * self.model.write > fee:
            return Reason.COLD
        if self.stage is not Stage.IN_THE_MIDDLE and self._nears_threshold:
            return Reason.GROWTH
        price = self._cost(kept, cut=True) - self._cost(self.size) + gain * self.model.read + fee
        patience = _PATIENCE[self.stage] * _USUAL_TURN / max(_USUAL_TURN, self.turn_steps)
        price *= max(1, patience) * (_ONCE_PLANNED if planned else 1)
        if self.cold or self.account.rent + gain * self.model.read < price:
            return None
        after = self.advance(kept, kept, cut=True)
        return Reason.PAYS if fee <= after.room_to_spend else None

    def outlook(self, account: CostAccount, kept: int) -> Outlook:
        """What follows once a view has gone out with this account, if a cut would keep so much."""
        gain = account.size - kept
        if gain < max(self.budget.least_gain, 1):
            return Outlook()
        then = replace(
            self, account=account, size=account.size, cold=False, stage=Stage.BETWEEN_TASKS
        )
        return Outlook(
            cut_at_next_turn=then.reason(kept) is not None,
            nears_threshold=then._nears_threshold,
            cold_cut_saves=gain * self.model.write,
        )

    @property
    def _nears_threshold(self) -> bool:
        room = self.budget.trigger - self.budget.head
        ahead = min(_REQUESTS_AHEAD * self.account.growth, _EARLIEST * room)
        return self.size + ahead >= self.budget.trigger

    def advance(self, size: int, kept: int, *, cut: bool) -> CostAccount:
        """The account once a view of this size has gone out."""
        account = self.account
        grown = self.log_size - account.log_size
        unmanaged_size, unmanaged_cost = self._unmanaged(grown)
        return replace(
            account,
            size=size,
            log_size=self.log_size,
            kept=kept,
            growth=0.8 * account.growth + 0.2 * max(0, self.size - account.size)
            if account.size
            else 0,
            rent=0 if cut else account.rent + max(0, size - kept) * self.model.read,
            spent=account.spent + self._cost(size, cut=cut),
            unmanaged_size=unmanaged_size,
            unmanaged_spent=account.unmanaged_spent + unmanaged_cost,
        )

    def _cost(self, size: int, *, cut: bool = False) -> float:
        if self.cold:
            head = min(size, self.budget.head)
            return self._price(size, cached=0) + head * (self.head_price - self.model.write)
        return self._price(size, cached=self.budget.head if cut else self.account.size)

    def _unmanaged(self, grown: int) -> tuple[int, float]:
        before, price = self.account.unmanaged_size, partial(self._price, model=self.client_model)
        if self.looked_up:
            return before, 0
        if before > self.client_threshold:
            size = self.budget.head + _CLIENT_SUMMARY + max(0, grown)
            summary = price(before, before) + _CLIENT_SUMMARY * self.model.output
            return size, summary + price(size, self.budget.head)
        size = max(0, before + grown)
        return size, price(size, 0 if self.cold_for_client_alone else before)

    def _price(self, size: int, cached: int, model: Model | None = None) -> float:
        cached, model = min(size, cached), model or self.model
        tier = self.model.dearer_by if size > (self.budget.dearer_above or size) else 1
        return tier * (cached * model.read + (size - cached) * model.write)
