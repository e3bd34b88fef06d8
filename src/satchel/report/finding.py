"""What a diagnosis reads, and what it gives."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from satchel.account import Tallies, thread
from satchel.base import models
from satchel.base.settings import Settings
from satchel.store import Page, Receipt, Reports

_NAMED = 5


@dataclass(frozen=True)
class Finding:
    kind: str
    where: str  # a conversation, a project or a file
    cause: str
    remedy: str
    tokens: int = 0  # about how many are at stake; the largest are shown first
    project: str = ""  # of the conversation; for a transcript, its file


@dataclass(frozen=True)
class Case:
    """One conversation."""

    id: str
    receipts: list[Receipt]
    reports: Reports
    settings: Settings

    @cached_property
    def requests(self) -> list[Receipt]:
        return thread(self.receipts)

    @cached_property
    def tallies(self) -> Tallies:
        return Tallies(self.receipts)

    def finding(self, kind: str, cause: str, remedy: str, tokens: float) -> Finding:
        return Finding(kind, self.id, cause, remedy, round(tokens), self.receipts[0].project)

    def number(self, request: Receipt) -> int:
        """The request's number as the dashboard counts, whatever period is being looked at."""
        return self._whole.index(request) + 1

    def page(self, id_: str) -> Page | None:
        return self.reports.page(self.id, id_)

    def model(self, receipt: Receipt) -> models.Model:
        return models.describe(receipt.model, self.settings, receipt.time)

    @cached_property
    def _whole(self) -> list[Receipt]:
        # Whether a model's requests are numbered depends on all of them, so ours are added.
        whole = self.reports.receipts(self.id)
        numbered = {(r.time, r.trace.page) for r in (*thread(whole), *self.requests)}
        return [receipt for receipt in whole if (receipt.time, receipt.trace.page) in numbered]


def amount(cost: float, receipt: Receipt) -> str:
    """A cost, in dollars where the receipt's model has a price."""
    if not receipt.dollars_per_million:
        return f"{cost:,.0f} input tokens"
    money = receipt.dollars(cost)
    return f"${money:,.2f}" if money >= 0.1 else f"${money:.3f}"


def shares(tokens: Counter[str]) -> str:
    """The largest few, each with its share of the whole."""
    largest = [(name, size / tokens.total()) for name, size in tokens.most_common(_NAMED)]
    named = [f"{name} {share:.0%}" for name, share in largest if share >= min(0.01, largest[0][1])]
    others = len(tokens) - len(named)
    return ", ".join(named) + (f" and {others} more" if others else "")
