"""On a subscription: the saving on the fitted meter and at list prices, and the own fit."""

import random
from dataclasses import replace

import pytest
from cli.test_replay import transcript
from report.receipts import START, receipt, store

from satchel.account import Tallies, figures_of, headline, receipt_for, side_of, with_splits
from satchel.base import models
from satchel.base.conversation import ConversationId
from satchel.base.models import HOUR, PlanLimit, Usage
from satchel.base.settings import Settings
from satchel.report.account import Account
from satchel.store import Trace

MODEL = models.describe("claude-opus-5-6", Settings()).with_cache(HOUR)


def on_plan(billed, estimated, observed):
    trace = Trace(step=3, categories={"head": 9_000}, added=500, on_plan=True)
    made = receipt_for(START, "shop", ConversationId("one"), MODEL, billed, trace)
    made = replace(made, observed=observed, estimated=side_of(estimated, MODEL))
    return with_splits(made, MODEL, billed)


def usage(read, written):
    return Usage(read + written, read, written, output=100)


@pytest.mark.parametrize("observed", [True, False])
@pytest.mark.parametrize(
    ("ours", "alone"),
    [
        (usage(30_000, 500), usage(200_000, 500)),
        (usage(9_000, 20_000), usage(200_000, 500)),
        (usage(0, 30_000), usage(0, 200_000)),
        (usage(30_000, 500), usage(30_000, 500)),
    ],
)
def test_the_meter_weighs_a_read_at_a_hundredth_and_a_write_at_one(ours, alone, observed):
    made = on_plan(alone, ours, True) if observed else on_plan(ours, alone, False)
    found = figures_of(Tallies([made]))
    metered = [0.01 * each.read + each.written + 100 * MODEL.output for each in (ours, alone)]
    assert found["quota"] == pytest.approx(
        {"meter": 1 - metered[0] / metered[1], "list_prices": found["saved_share"]["dollars"]},
        rel=0.01,
    )


def test_a_loss_on_either_measure_comes_first():
    found = figures_of(Tallies([on_plan(usage(9_000, 4_000), usage(200_000, 500), False)]))
    assert headline(found) == "Lost 53.0% (fitted meter) or saved 22.2% (list prices) of plan usage"


def test_beside_a_key_the_plan_s_part_gets_its_own_range(satchel):
    store(on_plan(usage(30_000, 500), usage(200_000, 500), False), receipt(conversation="key"))
    out = " ".join(satchel("stats").out.split())
    assert out.startswith("Saved about $")
    assert "The part on a subscription saved 56.7% (fitted meter) to 73.9% (list prices)" in out


def test_a_replay_that_would_have_cost_more_says_so_on_a_plan(satchel, tmp_path):
    out = satchel("replay", transcript(tmp_path / "a.jsonl", 5), "--login", "plan").out
    assert out.startswith("Could have lost")
    assert "could save" not in out
    assert "% of tokens" not in out


def readings(slots, weight, seed=1, *, varies=True):
    """Two conversations that draw on one limit, which is told in whole percent and resets."""
    pick = random.Random(seed)
    used = 0
    for slot in range(slots):
        used = used if slot % 10 else 0
        resets_at = START + (slot // 10 + 1) * 5 * HOUR
        for at, name in enumerate(("one", "two")):
            read = pick.randint(0, 4 * 10**6) if varies else 10**6
            fresh = pick.randint(0, 10**5) if varies else 10**5
            used += (weight * read + fresh) / 10**7 * 2
            yield receipt(
                tokens=read + fresh,
                unmanaged_tokens=2 * read + fresh,
                cache_read=read,
                time=START + slot * HOUR / 2 + at,
                conversation=name,
                on_plan=True,
                client="claude-code",
                plan_limits=(PlanLimit("5h", round(used, 2), resets_at),),
            )


def fits(receipts):
    return Account([Tallies.of_all(receipts)]).report()["own_meters"]


@pytest.mark.parametrize("weight", [0.01, 0.05])
def test_the_interval_of_the_user_s_own_weight_mostly_holds_the_truth(weight):
    intervals = [fits(readings(40, weight, seed))[0]["interval"] for seed in range(40)]
    assert sum(low <= weight <= high for low, high in intervals) >= 36
    assert max(high - low for low, high in intervals) < weight + 0.01


def test_there_is_no_fit_on_few_readings_or_on_readings_all_alike():
    assert fits(readings(20, 0.01)) == fits(readings(60, 0.01, varies=False)) == []


def test_stats_gives_the_fit_unless_it_sees_only_a_part_of_what_drew_on_the_limit(satchel):
    store(*readings(30, 0.05))
    (fit,) = satchel("stats", "--json").json["own_meters"]
    low, high = fit["saved_share_interval"]
    assert 0 < low < fit["saved_share"] < high < 0.5
    assert "By 27 readings of your own 5h limit" in " ".join(satchel("stats").out.split())
    assert satchel("stats", "--json", "--conversation", "one").json["own_meters"] == []
