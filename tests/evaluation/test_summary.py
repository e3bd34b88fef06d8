import pytest

from satchel.agent.evaluation import intervals, summary
from satchel.agent.evaluation.meter import Meter
from satchel.agent.evaluation.study import Trial


def pairs(runs, passed_on, passed_off, dollars=1.0):
    def trial(at, managed, passed):
        tokens = (500 if managed else 900) + at % 3 * (1 + managed)
        side = "on" if managed else "off"
        return Trial("t", at, side, passed, [], "", Meter(9, tokens, dollars, 50, [], 0))

    return [(trial(n, True, n < passed_on), trial(n, False, n < passed_off)) for n in range(runs)]


def test_the_intervals_are_those_of_the_textbooks():
    def ends(estimate):
        return pytest.approx((estimate.low, estimate.high), abs=0.005)

    assert ends(intervals.rate(81, 263)) == (0.255, 0.366)
    assert ends(intervals.rate_difference(9, 3, 10)) == (0.171, 0.809)
    assert ends(intervals.mean([1, 2, 3, 4, 5])) == (1.037, 4.963)
    assert intervals.mean([1]).low is None


@pytest.mark.parametrize(
    ("sample", "finding"),
    [
        ((1, 1, 0), "too small to tell"),
        ((18, 18, 18), "too small to tell"),
        ((18, 5, 17), "FEWER runs"),
        ((60, 60, 60), "at most 6 points lower"),
        ((0, 0, 0), "nothing to compare"),
    ],
)
def test_it_says_what_the_sample_can_tell(sample, finding):
    assert finding in summary.findings(pairs(*sample))[0]


def test_it_says_what_was_not_measured():
    assert summary.findings(pairs(6, 6, 6, dollars=None))[1:] == [
        "It shows no sure difference in: requests, peak context.",
        "A model had no known price, so dollars are left out.",
        "6 of 6 managed runs had no cut, and say nothing of cuts.",
    ]
