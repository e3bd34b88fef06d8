"""The one account that `stats`, `replay`, the dashboard and a replay's file all show."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

from satchel.account import (
    Tallies,
    details,
    figures_of,
    grouped,
    headline,
    own_fits,
    saving,
    split_of,
)
from satchel.report import trial
from satchel.report.advice import advice
from satchel.report.printing import moment
from satchel.text.jsonio import Json

_OWN_FIT = (
    "By {readings} readings of your own {window} limit ({client}), a token from the cache "
    "counts {read_weight:.3f} of a new one (95% interval: {interval[0]:.3f} to "
    "{interval[1]:.3f}). That makes the saving {saved_share:.1%} "
    "({saved_share_interval[0]:.1%} to {saved_share_interval[1]:.1%})."
)


@dataclass(init=False)
class Account:
    """The total of some conversations, each of which comes with its subagents."""

    total: Tallies
    drawn: list[Tallies]  # for the trial

    def __init__(self, conversations: Iterable[Tallies] = ()) -> None:
        families = grouped(conversations, lambda each: each.latest.family)
        sums = [Tallies.sum(members) for members in families.values()]
        self.total = Tallies.sum(sums)
        self.drawn = [each for each in sums if trial.has_drawn(each)]

    def add(self, other: "Account") -> None:
        self.total.add(other.total)
        self.drawn += other.drawn

    def report(self, *, is_all: bool = True) -> Json:
        """The total, its split and what follows from it; and under `words`, that in sentences.

        A plan's meter is fitted only if this `is_all` that went through Satchel in its period.
        """
        total = figures_of(self.total)
        compared = trial.comparison(self.drawn)
        readings = self.total.readings
        in_order = sorted(readings.values(), key=lambda told: told.time)
        latest = {(told.client, told.limit.window): told for told in in_order}
        limits = [
            {"client": client, "time": at, **asdict(limit)}
            for _, (at, client, limit) in sorted(latest.items())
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
                "plan_limits": [*map(_OWN_FIT.format_map, fits), *map(_plan_limit, limits)],
                "trial": list(trial.sentences(compared)) if compared else [],
            },
        }


def _plan_limit(limit: Json) -> str:
    resets = f"; it resets at {moment(limit['resets_at'])}" if limit["resets_at"] else ""
    return (
        f"Your plan's {limit['window']} limit ({limit['client']}) was {limit['used']:.0%} used at "
        f"{moment(limit['time'])}{resets}."
    )


def row(name: str, tallies: Tallies) -> Json:
    """A group in a list."""
    found = figures_of(tallies)
    return {"name": name, "last_used": tallies.last_used, "saving": saving(found), **found}


def conversation_row(name: str, tallies: Tallies, title: str) -> Json:
    latest = tallies.latest
    about = {"branch": latest.branch, "project": latest.repository, "model": latest.model}
    return row(name, tallies) | about | {"title": title, "receipts": tallies.receipts}
