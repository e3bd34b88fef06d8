"""The page's data for a period: the account, its projects, and the conversations to list."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

from satchel.account import Tallies, figures_of, grouped
from satchel.report.account import Account, conversation_row, row
from satchel.report.records import title_of
from satchel.store import Reports
from satchel.text.jsonio import Json

MOST_LISTED = 200
_Size = Callable[[Tallies], Any]
ORDERS: dict[str, _Size] = {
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
            conversations = [each for each in self._sums.values() if each.receipts]
            by_project = grouped(conversations, lambda each: each.latest.repository)
            by_family = grouped(conversations, lambda each: each.latest.family)
            projects = _summed(by_project, ORDERS["dearest"])
            families = _summed(by_family, ORDERS.get(order, ORDERS["newest"]))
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
            about = (name, title, latest.branch, latest.repository, latest.model)
            if words in " ".join(about).lower():
                if len(rows) == most:
                    return {"conversations": rows, "has_more": True}
                rows.append(conversation_row(name, found, title))
        return {"conversations": rows, "has_more": False}


def _summed(groups: dict[str, list[Tallies]], size: _Size) -> list[tuple[str, Tallies]]:
    """Each group's name and sum, the largest first."""
    sums = [(name, Tallies.sum(members)) for name, members in groups.items()]
    return sorted(sums, key=lambda pair: size(pair[1]), reverse=True)
