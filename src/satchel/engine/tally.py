"""Receipts, and their running total."""

import threading
from dataclasses import dataclass, field

from satchel.engine.checkpoints import Checkpoint
from satchel.engine.decision import Situation
from satchel.models import Usage
from satchel.store.interface import Receipt

_SAFE_TO_RESUME = 0.9  # of the window


def receipt(
    situation: Situation,
    checkpoint: Checkpoint,
    usage: Usage,
    ratio: float,
    project: str,
    side: bool,
) -> Receipt:
    """One side is the provider's own figure; the other differs from it by what the meter reckons."""
    model, meter = situation.model, checkpoint.meter
    hidden = 0 if side else round((meter.unmanaged_size - meter.size) * ratio)
    saving = checkpoint.saving * ratio
    if checkpoint.cold and not checkpoint.cut and 2 * usage.read > usage.prompt:
        saving = min(saving, hidden * model.read)  # the cache had outlived its promise
    observed = situation.settings.context.mode == "observe"
    cost = model.cost(usage)
    return Receipt(
        time=situation.now,
        project=project,
        conversation=checkpoint.conversation,
        model=model.name,
        observed=observed,
        cut=checkpoint.cut,
        tokens=max(0, usage.prompt - hidden) if observed else usage.prompt,
        unmanaged_tokens=usage.prompt if observed else max(0, usage.prompt + hidden),
        cache_read=usage.read,
        cache_written=usage.written,
        output=usage.output,
        cost=cost - saving if observed else cost,
        unmanaged_cost=cost if observed else cost + saving,
        dollars_per_million=model.dollars_per_million,
    )


@dataclass
class Tally:
    """Since the engine started. Dollars leave out models that have no price."""

    requests: int = 0
    cuts: int = 0
    failures: int = 0
    unpriced: int = 0
    tokens: int = 0
    unmanaged_tokens: int = 0
    dollars: float = 0
    unmanaged_dollars: float = 0
    # The labelled conversations whose whole history is past the window, with its size.
    outgrown: dict[str, int] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def add(self, receipt: Receipt) -> None:
        price = (receipt.dollars_per_million or 0) / 1e6
        with self._lock:
            self.requests += 1
            self.cuts += bool(receipt.cut)
            self.unpriced += not price
            self.tokens += receipt.tokens
            self.unmanaged_tokens += receipt.unmanaged_tokens
            self.dollars += receipt.cost * price
            self.unmanaged_dollars += receipt.unmanaged_cost * price

    def note_history(self, label: str, tokens: int, window: int) -> None:
        with self._lock:
            if label and tokens > _SAFE_TO_RESUME * window:
                self.outgrown[label] = tokens
            else:
                self.outgrown.pop(label, None)

    def fail(self) -> None:
        with self._lock:
            self.failures += 1
