"""The one account that `stats`, `replay`, the dashboard and a replay's file all show."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict

from satchel.account import Tallies, details, figures_of, grouped, headline, plan_limit, split_of
from satchel.base.errors import SatchelError
from satchel.report import trial
from satchel.report.advice import advice
from satchel.report.records import family, repository
from satchel.store import Receipt
from satchel.text.jsonio import Json

_PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}


class Account:
    """Takes in a conversation at a time. Unless it `lists` them, it keeps only the trial's."""

    def __init__(self, *, lists: bool = True) -> None:
        self.total = Tallies()
        self._lists = lists
        self.families: dict[str, Tallies] = defaultdict(Tallies)  # each with its subagents

    @classmethod
    def of(cls, conversations: Iterable[Tallies]) -> "Account":
        account = cls()
        for conversation in conversations:
            account.add(conversation)
        return account

    def add(self, conversation: Tallies) -> None:
        assert conversation.latest
        self.total.add(conversation)
        is_in_trial = conversation.managed.in_trial or conversation.observed.in_trial
        if self._lists or is_in_trial:
            self.families[family(conversation.latest)].add(conversation)

    def report(self) -> Json:
        """The total, its split and what follows from it; and under `words`, that in sentences."""
        total = figures_of(self.total)
        compared = trial.comparison(self.families.values())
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


def grouped_account(
    conversations: Iterable[list[Receipt]], by: str
) -> tuple[Account, dict[str, Tallies]]:
    """The account, and its groups by name."""
    key = _group_key(by)
    account = Account(lists=by == "conversation")
    groups: dict[str, Tallies] = defaultdict(Tallies)
    for receipts in conversations:
        whole = Tallies.of(receipts)
        account.add(whole)
        if by == "conversation":
            continue
        for name, part in grouped(receipts, key).items():
            groups[name].add(whole if len(part) == len(receipts) else Tallies.of(part))
    return account, account.families if by == "conversation" else groups


def row(name: str, tallies: Tallies) -> Json:
    """A group in a list."""
    return {"name": name, "last_used": tallies.last_used, **figures_of(tallies)}


def conversation_row(name: str, tallies: Tallies, title: str) -> Json:
    latest = tallies.latest
    assert latest
    about = {"branch": latest.trace.branch, "project": repository(latest), "model": latest.model}
    return row(name, tallies) | about | {"title": title, "receipts": tallies.receipts}


def _group_key(by: str) -> Callable[[Receipt], str]:
    if by in _PERIODS:
        return lambda receipt: time.strftime(_PERIODS[by], time.localtime(receipt.time))
    if by == "project":
        return repository
    if by == "conversation":
        return family
    raise SatchelError(f"--by {by}: choose from project, conversation, {', '.join(_PERIODS)}")
