"""The rules at the top of timing.py, as properties that hold whatever its numbers are."""

from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from satchel.base.models import Model
from satchel.context.budget import Budget
from satchel.context.timing import CostAccount, CutTiming, Reason, Stage

BUDGET = Budget(190_000, 150_000, head=10_000, room=180_000, shared=0.9, least_gain=10_000)
MODEL = Model("m")
KEPT = 30_000
MUCH = 10**9


def moment(size=100_000, rent=0, spent=0, stage=Stage.BETWEEN_TASKS, steps=10, cold=False, fee=0):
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
        stage=stage,
        turn_steps=steps,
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
    stage=st.sampled_from(Stage),
    steps=st.integers(0, 400),
    cold=st.booleans(),
    fee=thousands(30),
)
EASIER = {
    "more rent": lambda t, more: with_account(t, rent=t.account.rent + more),
    "faster growth": lambda t, more: with_account(t, growth=t.account.growth + more),
    "a smaller bill": lambda t, less: with_account(t, spent=t.account.spent - less),
    "a smaller fee": lambda t, less: replace(t, fee=max(0, t.fee - less)),
    "a longer turn": lambda t, more: replace(t, turn_steps=t.turn_steps + more),
    "the user's turn": lambda t, _: replace(t, stage=Stage.BETWEEN_TASKS),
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
        assert timing.advance(KEPT, KEPT, cut=True).room_to_spend >= timing.fee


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
        ({"rent": MUCH, "stage": Stage.IN_THE_MIDDLE}, Reason.PAYS),
        ({"rent": MUCH, "spent": MUCH}, None),
        ({"cold": True}, Reason.COLD),
        ({"size": BUDGET.trigger - 1}, Reason.GROWTH),
        ({"size": BUDGET.trigger - 1, "stage": Stage.IN_THE_MIDDLE}, None),
    ],
)
def test_each_reason_can_come(given, expected):
    assert moment(**given).reason(KEPT) == expected


def test_a_cut_waits_longer_inside_a_turn_than_for_the_user():
    def least_rent(stage):
        rents = range(0, MUCH, 1_000)
        return next(rent for rent in rents if moment(rent=rent, stage=stage).reason(KEPT))

    assert least_rent(Stage.BETWEEN_TASKS) < least_rent(Stage.IN_THE_MIDDLE)
