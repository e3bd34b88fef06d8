"""The one account that `stats`, `replay`, the dashboard and a replay's file all show."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict

from satchel.account import Tallies, details, figures_of, headline, plan_limit, split_of
from satchel.report import trial
from satchel.report.advice import advice
from satchel.report.records import family, repository
from satchel.text.jsonio import Json


class Account:
    """Takes in a conversation at a time. Unless it `keeps_all`, it keeps only the trial's."""

    def __init__(self, conversations: Iterable[Tallies] = (), *, keeps_all: bool = True) -> None:
        self.total = Tallies()
        self._keeps_all = keeps_all
        self._families: dict[str, Tallies] = defaultdict(Tallies)  # each with its subagents
        for conversation in conversations:
            self.add(conversation)

    def add(self, conversation: Tallies) -> None:
        self.total.add(conversation)
        if conversation.latest and (self._keeps_all or trial.has_drawn(conversation)):
            self._families[family(conversation.latest)].add(conversation)

    def report(self) -> Json:
        """The total, its split and what follows from it; and under `words`, that in sentences."""
        total = figures_of(self.total)
        compared = trial.comparison(self._families.values())
        limits = [
            {"client": client, "time": at, **asdict(limit)}
            for (client, _), (at, limit) in sorted(self.total.plan_limits.items())
        ]
        is_empty = not self.total.receipts
        return {
            "total": total,
            **split_of(self.total.main),
            "advice": advice(self.total),
            "plan_limits": limits,
            "trial": compared,
            "words": {
                "headline": "" if is_empty else headline(total),
                "details": [] if is_empty else list(details(total)),
                "plan_limits": [plan_limit(limit) for limit in limits],
                "trial": list(trial.sentences(compared)) if compared else [],
            },
        }


def row(name: str, tallies: Tallies) -> Json:
    """A group in a list."""
    return {"name": name, "last_used": tallies.last_used, **figures_of(tallies)}


def conversation_row(name: str, tallies: Tallies, title: str) -> Json:
    latest = tallies.latest
    assert latest
    about = {"branch": latest.trace.branch, "project": repository(latest), "model": latest.model}
    return row(name, tallies) | about | {"title": title, "receipts": tallies.receipts}
