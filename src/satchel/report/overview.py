"""The page's data for a period: the account, its projects, and the conversations to list."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from satchel.account import Tallies, figures_of
from satchel.report.account import Account, conversation_row, row
from satchel.report.records import repository, title_of
from satchel.store import Reports
from satchel.text.jsonio import Json

MOST_LISTED = 200
ORDERS: dict[str, Callable[[Tallies], Any]] = {
    "newest": lambda found: found.last_used,
    "dearest": lambda found: (found.billed_dollars, found.billed_tokens),
    "saved": lambda found: [
        figures_of(found)["saved"][unit] or 0 for unit in ("dollars", "tokens")
    ],
}


class Overview:
    """The page asks every second or so; only a conversation that has grown is summed again."""

    def __init__(self, reports: Reports) -> None:
        self._reports = reports
        self._sums: dict[str, Tallies] = {}
        self._last: tuple[object, Json] = (None, {})

    def read(
        self,
        since: float = -math.inf,
        words: str = "",
        order: str = "newest",
        most: int | None = MOST_LISTED,
    ) -> Json:
        """The page's data. `words` filter the list and not the account; `most` limits it."""
        counts: Counter[str] = Counter()
        for found in self._reports.conversations():
            if found.last_used >= since:
                counts[found.id] += found.requests
        asked = (counts, since, words, order, most)
        if self._last[0] != asked:
            conversations = list(self._conversations(counts, since))
            account = Account.of(conversations)
            listed = self._listed(account, words.lower(), order, most)
            self._last = asked, account.report() | {"projects": _projects(conversations)} | listed
        return self._last[1]

    def _conversations(self, counts: Counter[str], since: float) -> Iterator[Tallies]:
        known = self._sums
        sums = {}
        for id_, count in counts.items():
            tallies = known.get(id_)
            if not (tallies and tallies.receipts == count and tallies.first_used >= since):
                receipts = [each for each in self._reports.receipts(id_) if each.time >= since]
                tallies = Tallies.of(receipts) if receipts else None
            if tallies:
                sums[id_] = tallies
                yield tallies
        self._sums = sums

    def _listed(self, account: Account, words: str, order: str, most: int | None) -> Json:
        key = ORDERS.get(order, ORDERS["newest"])
        rows = list[Json]()
        families = account.families
        for name in sorted(families, key=lambda name: key(families[name]), reverse=True):
            latest = families[name].latest
            title = title_of(self._reports, name)
            assert latest
            about = (name, title, latest.trace.branch, repository(latest), latest.model)
            if words in " ".join(about).lower():
                if len(rows) == most:
                    return {"conversations": rows, "has_more": True}
                rows.append(conversation_row(name, families[name], title))
        return {"conversations": rows, "has_more": False}


def _projects(conversations: list[Tallies]) -> list[Json]:
    """A row for each project, the dearest first."""
    projects: dict[str, Tallies] = defaultdict(Tallies)
    for conversation in conversations:
        assert conversation.latest
        projects[repository(conversation.latest)].add(conversation)
    names = sorted(projects, key=lambda name: -projects[name].billed_dollars)
    return [row(name, projects[name]) for name in names]
