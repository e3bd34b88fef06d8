"""The guard's promise: all that Satchel stakes leaves a bill within 5% of the client's own."""

import random

import pytest
from support.chat import Chat, settings_of
from support.timed import KEY, Timed

from satchel.account.habits import NEVER
from satchel.base.cuts import Reason
from satchel.base.models import DAY
from satchel.store import Selection

GUIDE = 500  # what Satchel's lines in the system prompt cost a short conversation
# With the first the model stakes the most, and here every stake is lost.
PASTS = [[400, 800, 1_500, 3_000] * 25, [400, NEVER] * 10, []]


def bills(chat):
    receipts = chat.engine.store.select(Selection())
    return sum(r.managed.cost for r in receipts), sum(r.unmanaged.cost for r in receipts)


@pytest.mark.parametrize("seed", range(4))
def test_one_long_turn_is_within_it_wherever_it_ends(seed):
    pick = random.Random(seed)
    recent = pick.choice([2_500, 20_000, 40_000])  # a large one makes a cut dear
    chat = Timed(past=pick.choice(PASTS), context={"recent_tokens": recent})
    chat.work()
    while not chat.prepared.cut:
        chat.read(f"file{len(chat.messages)}", pick.randrange(20, 300)).pause(5)
        call = chat.due
        staked = 0
        while call:  # what would go if the user left now
            cost = call.model.cost(call.likely_usage(chat.seen.tokens))
            staked += cost if call.is_note else cost * call.most
            call = call.following
        managed, alone = bills(chat)
        assert managed + staked <= 1.05 * alone + GUIDE


@pytest.mark.parametrize("steps", [200, 25])
def test_cuts_go_on_paying_long_after_the_client_alone_would_have_compacted(steps):
    chat = Chat(model="claude-opus-4-5", settings=settings_of()).user("Go.")
    for _ in range(200 // steps):
        chat.work(steps).answer().user("Go on.")
    managed, alone = bills(chat)
    assert chat.prepared.decision.checkpoint.account.is_outgrown
    assert (set(chat.cuts), managed < 0.7 * alone) == ({Reason.PAYS}, True)


def batch(pick, past, most_steps):
    """Conversations that share a cached head, and the number of calls of Satchel's own."""
    last = Timed(past=past).answer()
    own = 0
    for number in range(30):
        chat = Timed(KEY | {"x-claude-code-session-id": f"c{number}"}, past=past)
        chat.provider, chat.now = last.provider, last.now
        chat.user(f"Question {number}.")
        for step in range(pick.randrange(most_steps)):
            chat.read(f"file{number}_{step}", pick.randrange(5, 100))
        own += len(chat.answer().pause(DAY).sent)
        last = chat
    return last, own


@pytest.mark.parametrize("seed", range(3))
def test_many_short_conversations_are_within_it(seed):
    chat, _ = batch(random.Random(seed), PASTS[seed], most_steps=5)
    managed, alone = bills(chat)
    assert managed <= 1.05 * alone + GUIDE


@pytest.mark.parametrize("past", [[], PASTS[0]])
def test_conversations_of_one_request_that_share_a_head_get_no_keep_alive(past):
    assert batch(random.Random(0), past, most_steps=1)[1] == 0
