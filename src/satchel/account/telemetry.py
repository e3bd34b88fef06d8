"""Spans and metrics for the user's own collector, through the OpenTelemetry API.

They are made from receipts, which hold no conversation text. This module is imported only where
telemetry is asked for, and the user's SDK decides where they go.
"""

import threading
import time
from collections import deque
from importlib.metadata import version
from urllib.parse import urlsplit

from opentelemetry import metrics, trace

from satchel.account.tally import Tallies
from satchel.base.lru_cache import LruCache
from satchel.store import Receipt

Attributes = dict[str, str | int | float | bool | list[str]]
_MOST_HELD = 20_000  # receipts, over all conversations
_MOST_IN_A_CONVERSATION = 200  # the early figures are of its latest, with its subagents'
_COUNTS = ("input_tokens", "output_tokens", "cache_read.input_tokens", "cache_write.input_tokens")
_TOKEN_BOUNDS = [4**power for power in range(14)]  # as the GenAI conventions advise
_SHARE_BOUNDS = [tenths / 10 for tenths in range(1, 10)]
_EARLY_FIGURES: dict[str, tuple[str, list[float]]] = {
    "slope": ("{token}", [0, 250, 500, 1_000, 2_000, 4_000, 8_000]),
    "cache_hit_rate": ("1", _SHARE_BOUNDS),
    "cuts_per_hour": ("{cut}/h", [0, 1, 2, 3, 5, 10]),
    "subagent_share": ("1", _SHARE_BOUNDS),
}
# Part of a host's name, and the conventions' name for that provider.
_PROVIDERS = {
    "amazonaws.com": "aws.bedrock",
    "api.aws": "aws.bedrock",
    "aiplatform": "gcp.vertex_ai",
    "openai.azure.com": "azure.ai.openai",
    "azure.com": "azure.ai.inference",
    "deepseek.com": "deepseek",
}


class Telemetry:
    def __init__(self) -> None:
        self._tracer = trace.get_tracer("satchel", version("satchel"))
        meter = metrics.get_meter("satchel", version("satchel"))
        self._usage = meter.create_histogram(
            "gen_ai.client.token.usage",
            "{token}",
            "Number of input and output tokens used.",
            explicit_bucket_boundaries_advisory=_TOKEN_BOUNDS,
        )
        self._counts = {
            name: meter.create_counter(f"gen_ai.client.inference.usage.{name}", "{token}")
            for name in _COUNTS
        }
        self._tokens = meter.create_counter("satchel.tokens", "{token}", "Input, on each side.")
        self._dollars = meter.create_counter("satchel.cost", "USD", "At list prices, on each side.")
        self._cuts = meter.create_counter("satchel.cuts", "{cut}")
        self._warnings = meter.create_counter(
            "satchel.early_warnings", "{request}", "Requests made while a warning was raised."
        )
        self._early = {
            name: meter.create_histogram(
                f"satchel.{name}", unit, explicit_bucket_boundaries_advisory=bounds
            )
            for name, (unit, bounds) in _EARLY_FIGURES.items()
        }
        self._recent: LruCache[deque[Receipt]] = LruCache(_MOST_HELD)  # by conversation
        self._lock = threading.Lock()

    def take(self, receipt: Receipt, wire: str, provider: str) -> None:
        """`provider` is the URL that the request went to; empty if that is not known."""
        labels = _labels(receipt, wire, provider)
        self._usage.record(receipt.billed.tokens, labels | {"gen_ai.token.type": "input"})
        self._usage.record(receipt.output, labels | {"gen_ai.token.type": "output"})
        attributes: Attributes = {
            **labels,
            "gen_ai.conversation.id": str(receipt.conversation),
            "gen_ai.usage.cache_creation.input_tokens": receipt.cache_written,  # its older name
        }
        counts = (receipt.billed.tokens, receipt.output, receipt.cache_read, receipt.cache_written)
        for name, count in zip(_COUNTS, counts, strict=True):
            attributes[f"gen_ai.usage.{name}"] = count
            self._counts[name].add(count, labels | {"gen_ai.token.modality": "unknown"})
        sides = {"with": receipt.managed, "without": receipt.unmanaged}
        for side, (tokens, cost) in sides.items():
            self._tokens.add(tokens + receipt.trace.other_input, labels | {"satchel.side": side})
            attributes[f"satchel.tokens.{side}"] = tokens + receipt.trace.other_input
            if receipt.dollars_per_million is not None:
                self._dollars.add(receipt.dollars(cost), labels | {"satchel.side": side})
                attributes[f"satchel.cost.{side}"] = receipt.dollars(cost)
        if receipt.cut:
            reason: Attributes = {"satchel.cut.reason": str(receipt.cut)}
            attributes |= reason
            self._cuts.add(1, labels | reason)
        attributes |= self._early_warnings(receipt, labels)
        start = min(int(receipt.time * 1e9), time.time_ns())
        self._tracer.start_span(
            f"chat {receipt.model}", None, trace.SpanKind.CLIENT, attributes, start_time=start
        ).end()

    def _early_warnings(self, receipt: Receipt, labels: Attributes) -> Attributes:
        root = receipt.conversation.root
        with self._lock:
            recent = self._recent.get(root) or deque(maxlen=_MOST_IN_A_CONVERSATION)
            recent.append(receipt)
            receipts = list(self._recent.put(root, recent, len(recent)))
        tally = Tallies.of_all(r for r in receipts if r.observed == receipt.observed).main
        attributes = Attributes()
        for name, figure in tally.early_figures.items():
            if figure is not None:
                self._early[name].record(max(0, figure), labels)  # a histogram takes no negative
                attributes[f"satchel.{name}"] = figure
        for name in tally.warnings:
            self._warnings.add(1, labels | {"satchel.warning": name})
        return attributes | {"satchel.early_warnings": tally.warnings}


def _labels(receipt: Receipt, wire: str, provider: str) -> Attributes:
    """The attributes that have few values, and so suit a metric."""
    url = urlsplit(provider)
    host = url.hostname or ""
    port = url.port or (80 if url.scheme == "http" else 443)
    by_host = (name for part, name in _PROVIDERS.items() if part in host)
    by_wire = "anthropic" if wire == "messages" else "openai"
    is_own = {"keep_alive": receipt.trace.keep_alive, "summary": receipt.trace.summary}
    labels: Attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": next(by_host, by_wire),
        "gen_ai.request.model": receipt.model,
        "satchel.observed": receipt.observed,
        "satchel.request": next((kind for kind in is_own if is_own[kind]), "client"),
    }
    return labels | {"server.address": host, "server.port": port} if host else labels
