"""Spans and metrics, as the real OpenTelemetry SDK collects them."""

import subprocess
import sys

import pytest
from library.errand import SMALL, TASK, Loop
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import Tracer, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from support.provider import Provider
from support.serving import KEY, Caller, reads_a_file

from satchel import Satchel, SatchelError, Settings
from satchel.account import Tallies, figures_of
from satchel.base import settings
from satchel.doors.relay import Upstream
from satchel.engine import open_engine
from satchel.service.server import server_on
from satchel.store import Selection

ON = SMALL | {"telemetry": {"opentelemetry": True}}


class Collector:
    def __init__(self):
        self.exporter, self.reader = InMemorySpanExporter(), InMemoryMetricReader()
        self.tracing, self.metering = TracerProvider(), MeterProvider([self.reader])
        self.tracing.add_span_processor(SimpleSpanProcessor(self.exporter))

    @property
    def spans(self):
        return self.exporter.get_finished_spans()

    def points(self, name, label=None, value=None):
        (scope,) = self.reader.get_metrics_data().resource_metrics[0].scope_metrics
        found = (p for m in scope.metrics if m.name == name for p in m.data.data_points)
        return [point for point in found if point.attributes.get(label) == value]


@pytest.fixture
def collector(monkeypatch):
    """The API lets a process set its providers only once, so each test stands its own in."""
    monkeypatch.delenv("OTEL_SDK_DISABLED", raising=False)
    collector = Collector()
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", collector.tracing)
    monkeypatch.setattr(metrics._internal, "_METER_PROVIDER", collector.metering)
    return collector


def test_tokens_dollars_cuts_and_warnings_are_those_of_the_reports(collector, home):
    satchel = Satchel(ON, home=home).conversation("c")
    with collector.tracing.get_tracer("agent").start_as_current_span("task") as task:
        Loop(satchel).hide("kestrel-7").hide("kestrel-8", "b").hide("kestrel-9", "c")
    savings, (*spans, _) = satchel.savings, collector.spans
    assert [span.parent.span_id for span in spans] == [task.context.span_id] * savings.requests
    assert (spans[0].name, spans[0].kind) == ("chat claude-opus-4-5", trace.SpanKind.CLIENT)
    assert sum(span.attributes["gen_ai.usage.input_tokens"] for span in spans) == savings.tokens
    (usage,) = collector.points("gen_ai.client.token.usage", "gen_ai.token.type", "input")
    assert (usage.sum, usage.attributes["gen_ai.provider.name"]) == (savings.tokens, "anthropic")
    for name in ("input_tokens", "cache_write.input_tokens"):
        (counted,) = collector.points(f"gen_ai.client.inference.usage.{name}")
        assert counted.value == sum(span.attributes[f"gen_ai.usage.{name}"] for span in spans) > 0
    alone = savings.dollars + savings.dollars_saved_at_best
    for side, dollars in (("with", savings.dollars), ("without", alone)):
        (cost,) = collector.points("satchel.cost", "satchel.side", side)
        assert cost.value == pytest.approx(dollars)
    assert sum(point.value for point in collector.points("satchel.cuts")) == savings.cuts >= 3
    reported, last = (
        figures_of(Tallies.of_all(satchel._engine.store.select(Selection()))),
        spans[-1].attributes,
    )
    for name in ("slope", "cache_hit_rate", "cuts_per_hour", "subagent_share"):
        assert last[f"satchel.{name}"] == reported[name]
        assert collector.points(f"satchel.{name}")
    assert list(last["satchel.early_warnings"]) == reported["warnings"]
    assert collector.points("satchel.early_warnings", "satchel.warning", "cuts_per_hour")
    everything = [span.to_json() for span in spans] + [
        collector.reader.get_metrics_data().to_json()
    ]
    for content in ("kestrel", TASK, "notes", "Read", "coding agent", str(home)):
        assert content not in "".join(everything)


def test_the_proxy_names_the_host_and_nothing_else_of_the_request(collector):
    with Provider(reads_a_file) as provider:
        engine = open_engine(Settings(**ON), None, print)
        server = server_on(0, engine, Upstream(provider.url, {}))
        with server.in_background():
            Caller(server.url, "chat", "house-model").work()
    (span,) = collector.spans
    assert span.attributes["server.address"] == "127.0.0.1"
    assert f":{span.attributes['server.port']}" in provider.url
    assert "satchel.cost.with" not in span.attributes  # the model has no price
    assert KEY not in span.to_json()


def test_a_collector_that_fails_loses_no_receipt(collector, home, monkeypatch):
    monkeypatch.setattr(Tracer, "start_span", lambda *_, **__: 1 / 0)
    notices = []
    satchel = Satchel(ON, home=home, notify=notices.append)
    Loop(satchel).step("a", "text").step("b", "text")
    assert notices == ["telemetry failed (ZeroDivisionError)"]
    assert len(satchel._engine.store.select(Selection())) == 2


def test_it_is_off_unless_asked_for(collector):
    Loop(Satchel(SMALL)).step("a", "text")
    assert (collector.spans, collector.reader.get_metrics_data()) == ((), None)


def test_neither_extra_is_imported_unless_asked_for():
    program = "import sys, satchel, satchel.service.server; satchel.Satchel(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
    assert "satchel.engine" in loaded.split()
    assert not {"opentelemetry", "psycopg", "satchel.account.telemetry"} & set(loaded.split())


def test_a_project_cannot_turn_it_on(tmp_path):
    (tmp_path / "satchel.toml").write_text("[telemetry]\nopentelemetry = true")
    with pytest.raises(SatchelError, match="belongs in"):
        settings.load(tmp_path)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "satchel.account.telemetry", None)
    with pytest.raises(SatchelError, match="extra `telemetry`"):
        Satchel(ON)
