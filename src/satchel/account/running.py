"""What follows a process's receipts as they are made: their running total, and telemetry."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

from satchel.account.tally import Tallies, Tally
from satchel.base.errors import SatchelError
from satchel.base.settings import Settings
from satchel.store import Erased, Receipt

_MOST_LATEST = 100
Watcher = Callable[[Receipt, str, str], None]
"""Takes each receipt, with the name of its wire and its provider."""


@dataclass(frozen=True)
class Savings:
    """Totals of the recorded requests. The unmanaged figures are estimates."""

    requests: int
    cuts: int
    failures: int
    unpriced: int
    """Requests to models with no known price, which the dollars leave out."""
    tokens: int
    unmanaged_tokens: int
    dollars: float
    unmanaged_dollars: float
    dollars_saved_at_best: float = 0
    """If the agent loses no request after a cut. `dollars_saved` allows for one to three."""
    dollars_saved_at_worst: float = 0
    """If it loses six."""

    @property
    def tokens_saved(self) -> int:
        return self.unmanaged_tokens - self.tokens

    @property
    def dollars_saved(self) -> float:
        """Net of cache writes and notes. A loss is negative."""
        return self.unmanaged_dollars - self.dollars


class RunningTotal:
    """Adds receipts to the same tallies that the reports use. Threads can share it."""

    def __init__(self) -> None:
        self.tallies = Tallies()
        self._lock = threading.Lock()
        self.failures = 0
        self.left_unmanaged = 0  # requests that the trial left alone, and which so saved nothing
        # For the user's most recent conversations, the receipt of the last step.
        self.latest: dict[str, Receipt] = {}

    def add(self, receipt: Receipt) -> None:
        is_control = receipt.observed and receipt.trace.in_trial
        if is_control:
            receipt = replace(receipt, observed=False, cut="", estimated=receipt.billed)
        tally = Tally([receipt], is_observed=receipt.observed)
        with self._lock:
            (self.tallies.observed if receipt.observed else self.tallies.managed).add(tally)
            self.left_unmanaged += is_control
            if receipt.is_users_step:
                self.latest.pop(receipt.conversation, None)
                self.latest[receipt.conversation] = receipt
            if len(self.latest) > _MOST_LATEST:
                del self.latest[next(iter(self.latest))]

    def fail(self) -> None:
        with self._lock:
            self.failures += 1

    def forget(self, erased: Erased) -> None:
        with self._lock:
            self.latest = {id_: last for id_, last in self.latest.items() if id_ not in erased}

    @property
    def savings(self) -> Savings:
        """The total so far. Its tokens compare the same requests, so they allow for none lost."""
        with self._lock:
            tally = self.tallies.main
            managed, unmanaged = tally.sides()
            best, best_unmanaged = tally.sides("best")
            worst, worst_unmanaged = tally.sides("worst")
            return Savings(
                requests=tally.receipts - tally.keep_alives,
                cuts=tally.cuts,
                failures=self.failures,
                unpriced=tally.receipts - tally.priced,
                tokens=best["tokens"],
                unmanaged_tokens=best_unmanaged["tokens"],
                dollars=managed["dollars"],
                unmanaged_dollars=unmanaged["dollars"],
                dollars_saved_at_best=best_unmanaged["dollars"] - best["dollars"],
                dollars_saved_at_worst=worst_unmanaged["dollars"] - worst["dollars"],
            )


def watcher_for(settings: Settings) -> Watcher | None:
    """What passes receipts to telemetry. None, with nothing imported, unless that is asked for."""
    if not settings.telemetry.opentelemetry:
        return None
    try:
        from satchel.account.telemetry import Telemetry
    except ModuleNotFoundError:
        raise SatchelError("`opentelemetry = true` needs Satchel's extra `telemetry`") from None
    return Telemetry().take
