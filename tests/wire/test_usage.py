"""What a reply is billed for, and how long a request's cache lives."""

import genai_prices
import pytest

from satchel.account import receipt_for
from satchel.base import models
from satchel.base.models import HOUR, Usage
from satchel.base.settings import Settings
from satchel.formats.wire import WIRES, ReplyState
from satchel.store import Trace


def usage_in(wire, *events):
    progress = ReplyState()
    for event in events:
        WIRES[wire].note(progress, event)
    return progress.usage


def dollars(wire, name, *events, on_plan=False):
    model, usage = models.describe(name, Settings()), usage_in(wire, *events)
    receipt = receipt_for(0, "shop", "one", model, usage, Trace(on_plan=on_plan))
    return receipt.dollars(receipt.billed.cost)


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
        ("gpt-5.5", {}, HOUR / 2, 1),
        ("gpt-5-mini", {}, 600, 1),
        ("gpt-5.1-codex-mini", {}, HOUR / 2, 1),
        ("gpt-5.5", {"prompt_cache_options": {"ttl": "30m"}}, HOUR / 2, 1),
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


def counts(fresh, read=None, **others):
    return {"input_tokens": fresh, "cache_read_input_tokens": read} | others


@pytest.mark.parametrize(
    ("first", "last"),
    [
        (counts(20_000), counts(200, 19_800)),
        (counts(20_050), counts(200, 19_800)),
        (counts(20_000, 0), counts(None, 19_800)),
        (counts(200), counts(None, 19_800)),
        (counts(0), counts(200, 19_800)),
        (counts(200, 19_800), counts(200)),
        (counts(200, 19_800), counts(0, 0)),
        (counts(200, 19_800), {}),
    ],
)
def test_a_messages_stream_may_give_the_cached_share_first_or_last(first, last):
    start = {"type": "message_start", "message": {"usage": first}}
    end = {"type": "message_delta", "usage": last | {"output_tokens": 7}}
    assert usage_in("messages", start, end) == Usage(20_000, read=19_800, output=7)


CHAT = {"prompt_tokens": 1_000, "completion_tokens": 50}


@pytest.mark.parametrize(
    "events",
    [
        [{"choices": [{"usage": CHAT | {"cached_tokens": 900}}]}],
        [{"x_groq": {"usage": CHAT | {"prompt_tokens_details": {"cached_tokens": 900}}}}],
        [{"usage": CHAT | {"cache_read_input_tokens": 900}}, {"usage": dict.fromkeys(CHAT, 0)}],
        [{"usage": CHAT}, {"usage": {"prompt_tokens_details": {"cached_tokens": 900}}}],
        [{"usage": CHAT | {"prompt_tokens": 100, "cached_tokens": 900, "total_tokens": 1_050}}],
        [{"usage": CHAT | {"completion_tokens": 5, "cached_tokens": 900, "total_tokens": 1_050}}],
    ],
)
def test_chat_s_figures_are_found_in_any_place_and_order(events):
    assert usage_in("chat", *events) == Usage(1_000, read=900, output=50)


@pytest.mark.parametrize("wire", list(WIRES))
@pytest.mark.parametrize("name", ["claude-opus-4-5", "house-7"])
@pytest.mark.parametrize(
    ("stated", "charge"),
    [
        ({"cost": 0.25, "cost_details": {"upstream_inference_cost": 0.25}}, 0.25),
        ({"cost": 0.05, "is_byok": True, "cost_details": {"upstream_inference_cost": 1}}, 1.05),
        ({"cost": {"total_cost": 0.25}}, 0.25),
        ({"cost_in_usd_ticks": 2_500_000_000}, 0.25),
        ({"cost": 0}, 0),
    ],
)
def test_a_stated_charge_is_the_bill(wire, name, stated, charge):
    reply = {"usage": CHAT | {"input_tokens": 1_000} | stated}
    assert dollars(wire, name, reply) == pytest.approx(charge)


@pytest.mark.parametrize(("cost", "on_plan"), [(-1, False), ("a", False), (1e99, False), (0, True)])
def test_list_prices_stand_where_the_charge_is_no_amount_or_a_plan_s(cost, on_plan):
    reply = {"usage": {"input_tokens": 1_000, "cost": cost}}
    assert dollars("messages", "claude-opus-4-5", reply, on_plan=on_plan) == 0.005


@pytest.mark.parametrize(
    ("name", "provider", "is_priced"),
    [
        ("deepseek-r1:32b", "", False),
        ("deepseek-r1:latest", "https://llm.example.com", False),
        ("deepseek-r1", "http://localhost:11434", False),
        ("gpt-oss-120b", "http://192.168.1.5:8000", False),
        ("gpt-oss-120b", "http://[::1]:8000", False),
        ("gpt-oss-120b", "https://api.groq.com", True),
        ("deepseek-v4-pro", "http://127.0.0.1:4000", True),
        ("us.anthropic.claude-opus-4-5-20251101-v1:0", "http://127.0.0.1:4000", True),
    ],
)
def test_a_local_server_has_no_price_but_the_user_s(name, provider, is_priced):
    model = models.describe(name, Settings(), provider=provider)
    assert (model.dollars_per_million is not None) == is_priced
    own = Settings(models={name: {"input_price": 0.5}})
    assert models.describe(name, own, provider=provider).dollars_per_million == 0.5
