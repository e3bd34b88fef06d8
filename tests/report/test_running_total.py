"""The total that a process keeps is the one that the reports make from its receipts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from report.receipts import receipt

from satchel.account import RunningTotal, Tallies, closing_line, figures_of, headline
from satchel.account.wording import status_line


def total_of(*receipts):
    total = RunningTotal()
    for each in receipts:
        total.add(each)
    return total


SIZES = st.integers(200, 10**6)
REQUESTS = st.fixed_dictionaries(
    {
        "tokens": SIZES,
        "unmanaged_tokens": SIZES,
        "unmanaged_cost": SIZES,
        "cut": st.sampled_from(["", "it pays"]),
        "user_spoke": st.booleans(),
        "on_plan": st.booleans(),
        "dollars_per_million": st.sampled_from([None, 5]),
    }
)


@given(st.lists(REQUESTS, min_size=1, max_size=6), st.booleans())
def test_every_line_has_the_same_unit_and_the_same_saving(requests, observed):
    receipts = [receipt(step, observed=observed, **each) for step, each in enumerate(requests)]
    total, found = total_of(*receipts), figures_of(Tallies(receipts))
    lines = closing_line(total), status_line(receipts), headline(found)
    assert {"$" in line or "a cent" in line for line in lines} == {found["unit"] == "dollars"}
    if all(each["on_plan"] for each in requests):
        assert all("(fitted meter)" in line and "tokens" not in line for line in lines)
    savings = total.savings
    assert savings.dollars_saved == pytest.approx(found["saved"]["dollars"] or 0, abs=1e-5)
    assert savings.tokens_saved == found["saved_at_best"]["tokens"]
    assert savings.dollars_saved_at_worst <= savings.dollars_saved <= savings.dollars_saved_at_best


def test_one_unpriced_request_leaves_the_closing_line_in_dollars_and_is_named():
    priced = receipt(cost=600_000, unmanaged_cost=800_000)
    line = closing_line(total_of(priced, receipt(1, dollars_per_million=None)))
    assert line.startswith("saved about $1.00 (25%)")
    assert "2 requests, 0 cuts, 1 unpriced request." in line


def test_a_difference_of_under_a_cent_is_called_neither_a_saving_nor_a_loss():
    line = closing_line(total_of(receipt(cost=22_200, unmanaged_cost=22_000)))
    assert line == "cost $0.11, about as it would alone; 1 request, 0 cuts."


def test_the_closing_line_counts_in_good_english():
    total = total_of(receipt(cut="it pays"), *[receipt(keep_alive=True)] * 2)
    total.fail()
    assert "; 1 request, 1 cut, 2 keep-alives, 1 failure." in closing_line(total)


def test_a_loss_reads_as_a_loss_and_an_unpriced_model_in_tokens():
    loss = receipt(cost=1e6, unmanaged_cost=8e5, observed=True)
    assert closing_line(total_of(loss)).startswith("could have lost")
    assert "$" not in closing_line(total_of(receipt(dollars_per_million=None)))


def test_a_loss_of_under_a_cent_is_no_news():
    slight = figures_of(Tallies([receipt(cost=900, unmanaged_cost=300)]))
    assert headline(slight) == "Less than a cent either way"


def test_what_the_trial_left_alone_saves_nothing():
    total = total_of(receipt(observed=True, in_trial=True, unmanaged_cost=9e5, cut="it pays"))
    assert (total.savings.dollars_saved, total.savings.cuts) == (0, 0)
    assert closing_line(total).startswith("the trial left")
