"""No conversation gets stuck, whatever a gateway's words, and no lesson outlives its cause."""

import json

import pytest
from support.chat import WIRE_NAMES, Chat, archived, settings_of

from satchel.base.models import HOUR
from satchel.formats.wire.refusals import Cause, cause_of, stated_window

each_wire = pytest.mark.parametrize("wire", WIRE_NAMES)


def above(tokens, words, status=400):
    return lambda seen: seen.tokens > tokens and (status, words)


@pytest.mark.parametrize(
    ("words", "window"),
    [
        ("Input length 13000 exceeds the maximum allowed input length of 12000 tokens", 12_000),
        ("capability_rejected: prompt_too_long", None),
        ("Your input exceeds the context window of this model", None),
        ("input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000", 200_000),
        ("Input tokens exceed the configured limit of 272000 tokens", 272_000),
    ],
)
def test_overflows_are_known_by_their_words(words, window):
    assert (cause_of(words, 400), stated_window(words)) == (Cause.TOO_LONG, window)


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (401, "Bad request."),
        (429, "Rate limit exceeded"),
        (503, "Bad gateway"),
        (400, "Your credit balance is too low"),
        (400, "The prompt triggered the content management policy"),
        (400, "Unsupported parameter: 'temperature'"),
    ],
)
def test_other_errors_get_no_second_try(status, words):
    assert cause_of(words, status) is None


@each_wire
@pytest.mark.parametrize("words", ["E1042", "The payload is too big for this deployment"])
def test_a_limit_in_unknown_words_is_learned_at_the_second_refusal(wire, words):
    chat = Chat(wire, thinks=wire == "chat").user("Never touch billing/.")
    chat.refuses = above(12_000, words)
    chat.work(40)
    assert chat.provider.refused == [words] * 2
    assert "Never touch billing/." in chat.seen.text


def test_a_long_history_meets_a_small_limit():
    chat = Chat().user("Go.").work(30)
    chat.refuses = above(2_500, "No.")
    chat.work(4)
    assert chat.seen.tokens <= 2_500


@pytest.mark.parametrize(("refusals", "pause"), [(1, 0), (2, HOUR)])
def test_odd_refusals_leave_no_lasting_ceiling(refusals, pause):
    chat = Chat().user("Go.")
    for _ in range(refusals):
        chat.refuses = above(chat.work(6).seen.tokens, "prompt is too long")
        chat.work()
        chat.refuses = lambda seen: None
    assert len(chat.cuts) == refusals
    chat.now += pause
    chat.work(14)
    assert len(chat.cuts) == refusals


@pytest.mark.parametrize("words", ["Invalid `signature` in `thinking` block", "Bad request."])
def test_void_thinking_is_left_out_whatever_the_words(words, monkeypatch):
    monkeypatch.setattr("support.api_rules.BOUND", words)
    chat = Chat(model="house-model", settings=settings_of(16_000), binds_thinking=True)
    chat.user("Go.").work_until_cuts(2).work(2)
    assert chat.provider.refused == [words] * 2
    assert '"thinking"' in json.dumps(chat.seen.body)  # new thinking stays


def test_a_specification_that_is_larger_than_the_window_is_made_to_fit():
    rules = [f"The service must answer request {n} within {n * 7} ms of it." for n in range(600)]
    chat = Chat("chat", settings=settings_of(8_192), window=8_192).user("\n".join(rules))
    chat.work(3, lines=20)
    assert not chat.provider.refused
    assert rules[0] in chat.seen.text
    assert "\n".join(rules) in archived()
