"""The one account that `stats`, `replay`, the dashboard and a replay's file all show."""

from collections.abc import Iterable
from dataclasses import asdict

from satchel.account import (
    Tallies,
    details,
    figures_of,
    grouped,
    headline,
    own_fit,
    own_fits,
    plan_limit,
    saving,
    split_of,
)
from satchel.report import trial
from satchel.report.advice import advice
from satchel.report.records import family, repository
from satchel.text.jsonio import Json


class Account:
    """The total of some conversations, each of which comes with its subagents."""

    def __init__(self, conversations: Iterable[Tallies] = ()) -> None:
        families = grouped(conversations, lambda each: each.latest and family(each.latest))
        sums = [Tallies.sum(members) for members in families.values()]
        self.total = Tallies.sum(sums)
        self._drawn = [each for each in sums if trial.has_drawn(each)]

    def add(self, other: "Account") -> None:
        self.total.add(other.total)
        self._drawn += other._drawn

    def report(self, *, is_all: bool = True) -> Json:
        """The total, its split and what follows from it; and under `words`, that in sentences.

        A plan's meter is fitted only if this `is_all` that went through Satchel in its period.
        """
        total = figures_of(self.total)
        compared = trial.comparison(self._drawn)
        readings = self.total.readings
        latest = {key[:2]: readings[key] for key in sorted(readings)}
        limits = [
            {"client": client, "time": at, **asdict(limit)}
            for (client, _), (at, limit) in latest.items()
        ]
        fits = list(own_fits(readings, self.total.spent, self.total.main.quota)) if is_all else []
        is_empty = not self.total.receipts
        return {
            "total": total,
            **split_of(self.total.main),
            "advice": advice(self.total),
            "plan_limits": limits,
            "own_meters": fits,
            "trial": compared,
            "words": {
                "headline": "" if is_empty else headline(total),
                "details": [] if is_empty else list(details(total)),
                "plan_limits": [*map(own_fit, fits), *map(plan_limit, limits)],
                "trial": list(trial.sentences(compared)) if compared else [],
            },
        }


def row(name: str, tallies: Tallies) -> Json:
    """A group in a list."""
    found = figures_of(tallies)
    return {"name": name, "last_used": tallies.last_used, "saving": saving(found), **found}


def conversation_row(name: str, tallies: Tallies, title: str) -> Json:
    latest = tallies.latest
    assert latest
    about = {"branch": latest.trace.branch, "project": repository(latest), "model": latest.model}
    return row(name, tallies) | about | {"title": title, "receipts": tallies.receipts}
