"""What a reply is billed for, and how long a request's cache lives."""

import genai_prices
import pytest

from satchel.base import models
from satchel.base.models import DAY, HOUR, Usage
from satchel.base.settings import Settings
from satchel.formats.wire import WIRES, ReplyState


def dollars(wire, name, *events):
    progress, model = ReplyState(), models.describe(name, Settings())
    for event in events:
        WIRES[wire].note(progress, event)
    return model.dollars(model.cost(progress.usage))


def listed(name, terms=None, **counts):
    price = genai_prices.calc_price(genai_prices.Usage(**counts), name, price_context=terms)
    return float(price.total_price)


def test_a_compaction_and_earlier_rounds_are_billed():
    kinds = ("compaction", "message", "message")
    rounds = [{"type": kind, "input_tokens": 100_000, "output_tokens": 10} for kind in kinds]
    reply = {"usage": {"input_tokens": 200_000, "output_tokens": 20, "iterations": rounds}}
    expected = listed("claude-opus-4-5", input_tokens=300_000, output_tokens=30)
    assert dollars("messages", "claude-opus-4-5", reply) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("terms", "factor"), [({}, 1), ({"speed": "fast"}, 2), ({"inference_geo": "us"}, 1.1)]
)
def test_the_terms_in_a_stream_s_first_event_hold_to_its_end(terms, factor):
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 1_000} | terms}}
    end = {"type": "message_delta", "usage": {"output_tokens": 500}}
    expected = factor * listed("claude-opus-5-6", input_tokens=1_000, output_tokens=500)
    assert dollars("messages", "claude-opus-5-6", start, end) == pytest.approx(expected)


@pytest.mark.parametrize(("name", "price"), [("claude-opus-4-5", 1 + 0.125), ("gpt-5.5", 0.6)])
def test_cache_writes_are_priced_by_their_lifetime_where_writes_have_a_fee(name, price):
    split = {"ephemeral_1h_input_tokens": 100_000, "ephemeral_5m_input_tokens": 20_000}
    reply = {"usage": {"cache_creation_input_tokens": 120_000, "cache_creation": split}}
    assert dollars("messages", name, reply) == pytest.approx(price)


@pytest.mark.parametrize("tier", ["default", "flex", "priority"])
@pytest.mark.parametrize(
    ("wire", "names"),
    [
        ("responses", ("input_tokens", "output_tokens")),
        ("chat", ("prompt_tokens", "completion_tokens")),
    ],
)
def test_openai_s_service_tier_sets_the_price(wire, names, tier):
    reply = {"service_tier": tier, "usage": dict(zip(names, (1_000, 500), strict=True))}
    expected = listed("gpt-5.5", {"service_tier": tier}, input_tokens=1_000, output_tokens=500)
    assert dollars(wire, "gpt-5.5", reply) == pytest.approx(expected)


@pytest.mark.parametrize(("wire", "field"), [("responses", "input"), ("chat", "messages")])
@pytest.mark.parametrize(
    ("name", "asked", "lifetime", "write"),
    [
        ("gpt-5.6-sol", {}, HOUR / 2, 1.25),
        ("gpt-5.6-sol", {"prompt_cache_options": {"ttl": "12h"}}, 12 * HOUR, 2.5),
        ("gpt-5.6-sol", {"prompt_cache_retention": "24h"}, HOUR / 2, 1.25),
        ("gpt-5.5", {}, DAY, 1),
        ("gpt-5.5", {"prompt_cache_options": {"ttl": "30m"}}, DAY, 1),
        ("gpt-5.1", {"prompt_cache_retention": "in_memory"}, 600, 1),
    ],
)
def test_openai_s_cache_lives_as_the_model_and_the_request_say(
    wire, field, name, asked, lifetime, write
):
    parsed = WIRES[wire].read({"model": name, field: [{"role": "user", "content": "a"}]} | asked)
    model = models.describe(name, Settings()).with_cache(parsed.cache_lifetime)
    assert (model.cache_lifetime, model.write) == (lifetime, write)


def test_chat_reads_claude_s_cache_mark():
    part = {"type": "text", "text": "a", "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    body = {"model": "claude-opus-4-5", "messages": [{"role": "user", "content": [part]}]}
    assert WIRES["chat"].read(body).cache_lifetime == HOUR


def test_a_round_on_a_model_with_no_price_costs_what_the_asked_one_does():
    model = models.describe("claude-opus-4-5", Settings())
    assert model.cost(Usage(10, other_rounds=(Usage(5, model="house-7"),))) == 15
