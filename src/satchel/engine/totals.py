"""The running total of an engine's receipts."""

import threading
from dataclasses import dataclass, field, replace

from satchel.store import Erased, Receipt, allowance_for

_MOST_LATEST = 100


@dataclass
class Totals:
    """Since the engine started. Dollars leave out models that have no price.

    The side that is an estimate allows for requests lost after a cut, as in the reports.
    """

    requests: int = 0
    keep_alives: int = 0
    notes: int = 0  # they count as requests too
    cuts: int = 0
    failures: int = 0
    unpriced: int = 0
    tokens: int = 0
    unmanaged_tokens: int = 0
    dollars: float = 0
    unmanaged_dollars: float = 0
    # For the user's most recent conversations, the receipt of the last step.
    latest: dict[str, Receipt] = field(default_factory=dict)
    # The saving with no request lost after a cut, and with the most that are allowed for.
    dollars_saved_at_best: float = 0
    dollars_saved_at_worst: float = 0
    tokens_saved_at_best: int = 0
    tokens_saved_at_worst: int = 0
    on_plan: int = 0  # requests on a subscription
    left_unmanaged: int = 0  # requests that the trial left alone, and which so saved nothing
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def add(self, receipt: Receipt) -> None:
        is_control = receipt.observed and receipt.trace.in_trial
        if is_control:
            receipt = replace(receipt, cut="", tokens=receipt.sent_tokens, cost=receipt.billed_cost)
        with self._lock:
            if receipt.trace.keep_alive:
                self.keep_alives += 1
            else:
                self.requests += 1
            if receipt.trace.history and not receipt.conversation.agent:
                self._note_latest(receipt)
            self.notes += 1 if receipt.trace.summary else 0
            self.cuts += 1 if receipt.cut else 0
            self.unpriced += 0 if receipt.dollars_per_million else 1
            self.on_plan += 1 if receipt.trace.on_plan else 0
            self.left_unmanaged += 1 if is_control else 0
            self._add_amounts(receipt)

    def forget(self, erased: Erased) -> None:
        with self._lock:
            self.latest = {id_: last for id_, last in self.latest.items() if id_ not in erased}

    def _note_latest(self, receipt: Receipt) -> None:
        self.latest.pop(receipt.conversation, None)
        self.latest[receipt.conversation] = receipt
        if len(self.latest) > _MOST_LATEST:
            del self.latest[next(iter(self.latest))]

    def _add_amounts(self, receipt: Receipt) -> None:
        lost, tokens_each, dollars_each, at_worst = allowance_for(receipt)
        more, fewer = (lost, 0) if receipt.observed else (0, lost)
        other = receipt.trace.other_input
        self.tokens += receipt.tokens + other + more * tokens_each
        self.unmanaged_tokens += receipt.unmanaged_tokens + other - fewer * tokens_each
        self.dollars += receipt.dollars(receipt.cost) + more * dollars_each
        self.unmanaged_dollars += receipt.dollars(receipt.unmanaged_cost) - fewer * dollars_each
        tokens = receipt.unmanaged_tokens - receipt.tokens
        dollars = receipt.dollars(receipt.unmanaged_cost - receipt.cost)
        self.tokens_saved_at_best += tokens
        self.tokens_saved_at_worst += tokens - at_worst * tokens_each
        self.dollars_saved_at_best += dollars
        self.dollars_saved_at_worst += dollars - at_worst * dollars_each

    def fail(self) -> None:
        with self._lock:
            self.failures += 1
