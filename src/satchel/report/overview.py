"""The page's data for a period: the account, its projects, and the conversations to list."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from satchel.account import Tallies, figures_of
from satchel.report.account import Account, conversation_row, row
from satchel.report.records import family, repository, title_of
from satchel.store import Receipt, Reports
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
            self._sums = {id_: self._sum(id_, count, since) for id_, count in counts.items()}
            conversations = self._sums.values()
            projects = _summed(conversations, repository, lambda found: found.billed_dollars)
            families = _summed(conversations, family, ORDERS.get(order, ORDERS["newest"]))
            data = Account(conversations).report()
            data["projects"] = [row(name, found) for name, found in projects]
            self._last = asked, data | self._listed(families, words.lower(), most)
        return self._last[1]

    def _sum(self, id_: str, count: int, since: float) -> Tallies:
        known = self._sums.get(id_)
        if known and known.receipts == count and known.first_used >= since:
            return known
        return Tallies([each for each in self._reports.receipts(id_) if each.time >= since])

    def _listed(self, families: list[tuple[str, Tallies]], words: str, most: int | None) -> Json:
        rows = list[Json]()
        for name, found in families:
            latest = found.latest
            title = title_of(self._reports, name)
            assert latest
            about = (name, title, latest.trace.branch, repository(latest), latest.model)
            if words in " ".join(about).lower():
                if len(rows) == most:
                    return {"conversations": rows, "has_more": True}
                rows.append(conversation_row(name, found, title))
        return {"conversations": rows, "has_more": False}


def _summed(
    conversations: Iterable[Tallies], name: Callable[[Receipt], str], size: Callable[[Tallies], Any]
) -> list[tuple[str, Tallies]]:
    """The sums by the name of each conversation's latest request, the largest first."""
    sums: dict[str, Tallies] = defaultdict(Tallies)
    for conversation in conversations:
        if conversation.latest:
            sums[name(conversation.latest)].add(conversation)
    return sorted(sums.items(), key=lambda pair: size(pair[1]), reverse=True)
