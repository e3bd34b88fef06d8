import pytest

from satchel.base.models import Model
from satchel.context.budget import Budget
from satchel.context.timing import CostAccount, CutTiming, Reason, Stage

BUDGET = Budget(190_000, 150_000, head=10_000, room=180_000, shared=0.9, least_gain=10_000)


def reason(
    size=100_000, rent=0, stage=Stage.BETWEEN_TASKS, spent=500_000, turn_steps=10, cold=False
):
    account = CostAccount(size, size, 0, 2_000, rent, spent, size, unmanaged_spent=500_000)
    timing = CutTiming(
        account=account,
        model=Model("m"),
        client_model=Model("m"),
        budget=BUDGET,
        size=size,
        log_size=size,
        cold=cold,
        head_price=1.25,
        cold_for_client_alone=cold,
        stage=stage,
        turn_steps=turn_steps,
        looked_up=False,
        client_threshold=10**6,
        fee=0,
    )
    return timing.reason(30_000)


@pytest.mark.parametrize(
    ("moment", "expected"),
    [
        ({}, None),
        ({"rent": 30_000}, Reason.PAYS),
        ({"rent": 30_000, "spent": 540_000}, None),
        ({"rent": 30_000, "stage": Stage.PIECE_DONE}, None),
        ({"rent": 150_000, "stage": Stage.PIECE_DONE}, Reason.PAYS),
        ({"rent": 80_000, "stage": Stage.IN_THE_MIDDLE}, None),
        ({"rent": 80_000, "stage": Stage.IN_THE_MIDDLE, "turn_steps": 300}, Reason.PAYS),
        ({"cold": True}, Reason.COLD),
        ({"cold": True, "size": 35_000}, None),
        ({"size": 147_000}, Reason.GROWTH),
        ({"size": 147_000, "stage": Stage.IN_THE_MIDDLE}, None),
        ({"size": 150_000, "stage": Stage.IN_THE_MIDDLE}, Reason.THRESHOLD),
        ({"size": 191_000}, Reason.OVERFLOW),
    ],
)
def test_why_a_cut_comes(moment, expected):
    assert reason(**moment) == expected
