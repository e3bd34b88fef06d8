"""95% intervals that hold up in small samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, sqrt
from statistics import fmean, stdev

_Z = 1.96
# Student's t by degrees of freedom. Between two entries the wider is used.
_T = {1: 12.71, 2: 4.3, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 8: 2.31, 11: 2.2, 17: 2.11, 30: 2.04}


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None = None  # None where one run is all there is
    high: float | None = None

    @property
    def differs_from_zero(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


def rate(passed: int, runs: int) -> Estimate:
    return Estimate(passed / runs, *_wilson(passed, runs))


def rate_difference(first: int, second: int, runs: int) -> Estimate:
    """Newcombe's interval, from the two Wilson intervals."""
    a, b = first / runs, second / runs
    (a_low, a_high), (b_low, b_high) = _wilson(first, runs), _wilson(second, runs)
    return Estimate(
        a - b, a - b - hypot(a - a_low, b_high - b), a - b + hypot(a_high - a, b - b_low)
    )


def mean(values: Sequence[float]) -> Estimate:
    if len(values) < 2:
        return Estimate(values[0])
    t = _T[max(freedom for freedom in _T if freedom < len(values))]
    middle, margin = fmean(values), t * stdev(values) / sqrt(len(values))
    return Estimate(middle, middle - margin, middle + margin)


def _wilson(passed: int, runs: int) -> tuple[float, float]:
    middle = (passed + _Z**2 / 2) / (runs + _Z**2)
    margin = _Z * sqrt(passed * (runs - passed) / runs + _Z**2 / 4) / (runs + _Z**2)
    return max(0, middle - margin), min(1, middle + margin)
