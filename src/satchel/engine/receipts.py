"""Receipts, and their running total."""

import threading
from dataclasses import dataclass, field, replace

from satchel.conversation import ConversationId
from satchel.engine.checkpoints import Checkpoint
from satchel.engine.situation import Situation
from satchel.models import Model, Usage
from satchel.store.interface import Receipt
from satchel.store.trace import Trace

_SAFE_TO_RESUME = 0.9  # of the window


def receipt(
    situation: Situation, checkpoint: Checkpoint, usage: Usage, project: str, trace: Trace
) -> Receipt:
    """One side is the provider's own figure; the other differs by what the meter reckons."""
    model, meter, ratio = situation.model, checkpoint.meter, checkpoint.ratio or 1
    side = trace.side or trace.summary
    hidden = 0 if side else round((meter.unmanaged_size - meter.size) * ratio)
    saving = 0 if side else checkpoint.saving * ratio
    if checkpoint.cold and not checkpoint.cut and 2 * usage.read > usage.prompt:
        saving = min(saving, hidden * model.read)  # the cache had outlived its promise
    observed = situation.settings.context.mode == "observe"
    cost = model.cost(usage)
    return Receipt(
        time=situation.request.now,
        project=project,
        conversation=ConversationId(checkpoint.conversation),
        model=model.name,
        observed=observed,
        cut="" if side else checkpoint.cut,
        tokens=max(0, usage.prompt - hidden) if observed else usage.prompt,
        unmanaged_tokens=usage.prompt if observed else max(0, usage.prompt + hidden),
        cache_read=usage.read,
        cache_written=usage.written,
        output=usage.output,
        cost=cost - saving if observed else cost,
        unmanaged_cost=cost if observed else cost + saving,
        dollars_per_million=model.dollars_per_million,
        trace=trace,
    )


def errand_receipt(situation: Situation, model: Model, usage: Usage, project: str) -> Receipt:
    """A summary call, which the client alone would not have made."""
    blank = Checkpoint(conversation=situation.conversation)
    made = receipt(replace(situation, model=model), blank, usage, project, Trace(summary=True))
    return replace(made, unmanaged_tokens=0, unmanaged_cost=0)


@dataclass
class Totals:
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

    def note_history(self, situation: Situation, checkpoint: Checkpoint) -> None:
        label = situation.request.label
        tokens = round(checkpoint.meter.log_size * (checkpoint.ratio or 1))
        if label and situation.log.reading.has_tools:
            with self._lock:
                self.outgrown[label] = tokens
                if tokens <= _SAFE_TO_RESUME * situation.model.window:
                    del self.outgrown[label]

    def forget_histories(self) -> None:
        with self._lock:
            self.outgrown.clear()

    def fail(self) -> None:
        with self._lock:
            self.failures += 1
