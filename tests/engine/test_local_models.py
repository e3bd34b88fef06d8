"""Strict chat templates, and servers that cut a prompt short in silence."""

import base64
import random

import pytest
from support.api_rules import template_faults
from support.chat import WIRE_NAMES, Chat, settings_of
from support.provider import tokens_in

from satchel.base import paths
from satchel.formats.wire import Cause, cause_of

OLLAMA = "http://localhost:11434"
WINDOW = 16_384


def strict(wire, model, **context):
    chat = Chat(wire, model, settings_of(7_000, **context), client="generic", thinks=False)
    chat.provider.strict_template = True
    return chat.user("Work.")


def long_day(chat, seed=0):
    """Turns of all lengths, with closing replies so long that cuts have to leave some out."""
    pick = random.Random(seed).choice
    for turn in range(12):
        chat.work(pick([0, 1, 4]), pick([20, 120]))
        chat.answer(f"Turn {turn} is done. " * pick([1, 150])).user(f"Now for task {turn}.")
    return chat


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_no_view_is_refused_by_devstral_s_template(wire, seed):
    chat = long_day(strict(wire, "Devstral-Small-2"), seed)
    assert len(chat.cuts) > 2
    assert chat.provider.refused == []


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_a_strict_template_under_any_name_is_learned_from_one_refusal(wire):
    chat = strict(wire, "house").work_until_cuts(1)
    chat.restart()
    long_day(chat)
    assert len(chat.provider.refused) == 1


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_a_request_for_a_note_is_valid_too(wire):
    chat = strict(wire, "devstral", summary_model="same")
    chat.door = {"allows_notes": True, "on_plan": False}
    calls = (chat.work(lines=40).call for _ in range(30))
    note = next(call for call in calls if call and call.is_note)
    assert template_faults(wire, note.body) == []


def test_other_models_get_no_reply_of_satchel_s():
    chat = Chat("chat", "qwen3-coder", settings_of(7_000)).user("Work.").work_until_cuts(1)
    assert [message["role"] for message in chat.seen.body["messages"][-2:]] == ["tool", "user"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("Unexpected role 'user' after role 'tool'", Cause.ORDER_OF_ROLES),
        ("Jinja Exception: System message must be at the beginning.", Cause.ORDER_OF_ROLES),
        ("the prompt is longer than the context length currently available", Cause.TOO_LONG),
    ],
)
def test_a_local_server_s_refusals_are_understood(words, cause):
    assert cause_of(words, 400) is cause


def halves(seen):
    return seen.tokens if seen.tokens <= WINDOW else WINDOW // 2 + 2


def drops_old_messages(seen):
    tokens = seen.tokens
    for piece in seen.pieces[2:]:
        tokens -= tokens_in(piece) if tokens > WINDOW else 0
    return tokens


def served(counts, wire="chat", provider=OLLAMA, model="house:20b", seed=0):
    chat = Chat(wire, model, settings_of(), client="generic", thinks=False).user("Work.")
    chat.door = {"provider": provider}
    chat.provider.counts = counts
    pick = random.Random(seed).choice
    for _ in range(45):
        chat.work(lines=pick([5, 40, 120]))
    return chat


def alarms(chat):
    return [notice for notice in chat.notices if "cuts long prompts" in notice]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("counts", [halves, drops_old_messages])
@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_the_window_is_learned_from_silent_truncation(wire, counts, seed):
    chat = served(counts, wire, seed=seed)
    assert 2 <= sum(seen.tokens > WINDOW for seen in chat.provider.seen) <= 4
    assert 0.85 * WINDOW < chat.prepared.state.model.window <= WINDOW
    assert len(alarms(chat)) == 1


COUNTS_OTHERWISE = {
    "only what is not cached": lambda seen: seen.tokens - seen.cached,
    "all but a cached head": lambda seen: seen.tokens - 3_000 * (seen.tokens > 6_000),
    "a better tokenizer": lambda seen: int(0.55 * seen.tokens),
    "one odd count": lambda seen: 5_000 if len(seen.pieces) == 42 else seen.tokens,
    "a placeholder": lambda seen: 100,
}


@pytest.mark.parametrize("counts", COUNTS_OTHERWISE.values(), ids=COUNTS_OTHERWISE)
def test_a_gateway_that_counts_otherwise_raises_no_alarm(counts):
    assert alarms(served(counts)) == []


@pytest.mark.parametrize(
    "hosted",
    [
        {"provider": "https://api.example.com"},
        {"provider": ""},
        {"provider": "http://localhost:4000", "model": "claude-opus-5-6"},
    ],
)
def test_no_count_of_a_hosted_model_raises_an_alarm(hosted):
    assert alarms(served(halves, **hosted)) == []


@pytest.mark.parametrize("field", ["images", "content"])
def test_an_image_in_a_chat_reply_is_archived_with_its_step(field):
    image = b"\x89PNG drawn by the model"
    url = f"data:image/png;base64,{base64.b64encode(image).decode()}"
    chat = Chat("chat", settings=settings_of(7_000)).user("Draw.").work()
    chat.messages[1][field] = [{"type": "image_url", "image_url": {"url": url}}]
    assert url not in chat.work_until_cuts(2).seen.text
    (file,) = (paths.home() / "archive").glob("*/*.png")
    assert file.read_bytes() == image
