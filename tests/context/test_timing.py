"""The rules at the top of timing.py, as properties that hold whatever its numbers are."""

from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from satchel.base.cuts import Reason
from satchel.base.models import Model
from satchel.context.budget import Budget
from satchel.context.timing import CostAccount, CutTiming

BUDGET = Budget(190_000, 150_000, head=10_000, room=180_000, shared=0.9, least_gain=10_000)
MODEL = Model("m")
KEPT = 30_000
MUCH = 10**9


def moment(size=100_000, rent=0, spent=0, user_spoke=True, cold=False, fee=0):
    return CutTiming(
        account=CostAccount(size, size, 0, 2_000, rent, spent, size, unmanaged_spent=500_000),
        model=MODEL,
        client_model=MODEL,
        budget=BUDGET,
        size=size,
        log_size=size,
        cold=cold,
        head_price=MODEL.write,
        cold_for_client_alone=cold,
        user_spoke=user_spoke,
        looked_up=False,
        client_threshold=MUCH,
        fee=fee,
    )


def with_account(timing, **changes):
    return replace(timing, account=replace(timing.account, **changes))


def thousands(most):
    return st.integers(0, most).map(lambda number: 1_000 * number)


AMOUNTS = thousands(300)
MOMENTS = st.builds(
    moment,
    size=thousands(170).map(lambda gain: KEPT + gain),
    rent=AMOUNTS,
    spent=thousands(600),
    user_spoke=st.booleans(),
    cold=st.booleans(),
    fee=thousands(30),
)
EASIER = {
    "more rent": lambda t, more: with_account(t, rent=t.account.rent + more),
    "faster growth": lambda t, more: with_account(t, growth=t.account.growth + more),
    "a smaller bill": lambda t, less: with_account(t, spent=t.account.spent - less),
    "a smaller fee": lambda t, less: replace(t, fee=max(0, t.fee - less)),
    "the user's turn": lambda t, _: replace(t, user_spoke=True),
}


@pytest.mark.parametrize("change", EASIER)
@given(MOMENTS, AMOUNTS)
@example(moment(rent=MUCH), 1_000)
def test_this_never_delays_a_cut(change, timing, amount):
    if timing.reason(KEPT):
        assert EASIER[change](timing, amount).reason(KEPT)


@given(MOMENTS)
def test_a_cut_that_was_due_is_still_due_once_it_is_planned(timing):
    if timing.reason(KEPT):
        assert timing.reason(KEPT, planned=True)


@given(MOMENTS, thousands(200))
def test_the_limit_the_least_gain_and_the_trigger_come_before_any_price(timing, kept):
    reason, gain = timing.reason(kept), timing.size - kept
    if timing.size > BUDGET.limit and gain > 0:
        assert reason is Reason.OVERFLOW
    elif gain < BUDGET.least_gain:
        assert reason is None
    else:
        assert (reason is Reason.THRESHOLD) == (timing.size >= BUDGET.trigger)


@given(MOMENTS)
def test_no_cut_for_profit_takes_the_bill_past_the_guard(timing):
    if timing.reason(KEPT) is Reason.PAYS:
        assert timing.advance(KEPT, KEPT, cut=True).room(0.05) >= timing.fee


@given(MOMENTS, AMOUNTS)
def test_the_guard_refuses_no_cut_once_the_client_alone_would_have_compacted(timing, more):
    timing = replace(timing, client_threshold=KEPT - 1)
    dearer = with_account(timing, spent=timing.account.spent + more)
    assert dearer.reason(KEPT) == with_account(timing, spent=-MUCH).reason(KEPT)


@given(MOMENTS)
def test_a_view_that_hides_nothing_costs_what_the_client_alone_does(timing):
    before, after = timing.account, timing.advance(timing.size, KEPT, cut=False)
    unmanaged = after.unmanaged_spent - before.unmanaged_spent
    assert after.spent - before.spent == pytest.approx(unmanaged)
    assert after.rent >= before.rent
    assert timing.advance(KEPT, KEPT, cut=True).rent == 0


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, None),
        ({"rent": MUCH, "user_spoke": False}, Reason.PAYS),
        ({"rent": MUCH, "spent": MUCH}, None),
        ({"cold": True}, Reason.COLD),
        ({"size": BUDGET.trigger - 1}, Reason.GROWTH),
        ({"size": BUDGET.trigger - 1, "user_spoke": False}, None),
    ],
)
def test_each_reason_can_come(given, expected):
    assert moment(**given).reason(KEPT) == expected


def test_a_cut_waits_longer_inside_a_turn_than_for_the_user():
    def least_rent(user_spoke):
        rents = range(0, MUCH, 1_000)
        return next(rent for rent in rents if moment(rent=rent, user_spoke=user_spoke).reason(KEPT))

    assert least_rent(user_spoke=True) < least_rent(user_spoke=False)
