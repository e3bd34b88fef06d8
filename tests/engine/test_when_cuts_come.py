from datetime import UTC, datetime
from itertools import pairwise

import pytest
from support.chat import WIRE_NAMES, Chat, archived, numbered, settings_of, source

from satchel.base.cuts import Reason


def bill(chat, read=0.1):
    return sum(
        seen.cached * read + (seen.tokens - seen.cached) * 1.25 for seen in chat.provider.seen
    )


def test_cuts_pay_and_no_stopping_point_loses_much():
    managed = Chat().user("Work.")
    alone = Chat(settings=settings_of(mode="observe")).user("Work alone.")
    ratios = []
    for step in range(1, 111):
        for chat in (managed, alone):
            chat.work(lines=80) if step % 10 else chat.task(0)
        ratios.append(bill(managed) / bill(alone))
    assert set(managed.cuts) == {Reason.PAYS}
    assert max(ratios[3:]) <= 1.10
    assert ratios[-1] < 0.7


def test_a_cheaper_cache_means_later_cuts():
    firsts = []
    for price in (1.25, 0.5):
        model = {"alias": "claude-opus-4-5", "cache_read_price": price}
        chat = Chat(model="mine", settings=settings_of(models={"mine": model}))
        chat.user(f"At {price}.")
        firsts.append(next(n for n in range(30) if chat.task(2)))
    assert firsts[0] < firsts[1]


@pytest.mark.parametrize(("ttl", "cuts"), [(None, [Reason.COLD]), ("1h", [])])
def test_a_cut_comes_when_the_cache_has_expired_anyway(ttl, cuts):
    chat = Chat().user("Work.")
    chat.extra = {"cache_control": {"type": "ephemeral", "ttl": ttl}} if ttl else {}
    chat.work(20).now += 400
    chat.send()
    assert chat.cuts == cuts


def test_max_context_tokens_forces_a_cut_in_a_large_window():
    chat = Chat(model="claude-opus-5-6", settings=settings_of(max_context_tokens=20_000))
    chat.user("Work.").work(30)
    assert max(seen.tokens for seen in chat.provider.seen) < 20_000


def test_fast_growth_brings_the_cut_forward_to_the_user_s_turn():
    chat = Chat(settings=settings_of(window=40_000)).user("Work.")
    while not chat.task(1):
        pass
    assert chat.cuts == [Reason.GROWTH]


def test_a_cut_gets_far_below_the_trigger_and_no_second_follows():
    chat = Chat(settings=settings_of(window=10_000), window=9_500).user("Work.").work(60, lines=25)
    drops = [(a.tokens, b.tokens) for a, b in pairwise(chat.provider.seen) if not b.extends(a)]
    assert drops
    assert all(after < 0.6 * 7_125 for _, after in drops)
    assert len(drops) <= 60 // 5
    assert (chat.provider.refused, chat.notices) == ([], [])


def test_usage_from_before_a_cut_does_not_cause_another():
    chat = Chat(settings=settings_of(window=24_000)).user("Work.").work(5)
    chat.engine.record = lambda *_: None
    chat.work_until_cuts(1).run("ls", "a").send()
    assert len(chat.cuts) == 1


def test_reported_usage_corrects_the_count(monkeypatch):
    monkeypatch.setattr("support.provider.tokens_in", lambda piece: len(piece) * 2 // 3)
    chat = Chat(settings=settings_of(window=30_000), window=29_500).user("Work.").work(30, lines=60)
    assert chat.provider.refused == []
    assert chat.cuts


def test_a_head_past_the_trigger_is_named_once_and_causes_no_loop():
    chat = Chat(settings=settings_of(window=20_000), window=20_000)
    chat.system = source("system", 1_000)
    chat.user("Work.").work(30, lines=10)
    assert len(chat.notices) == 1
    assert "system prompt and tools alone" in chat.notices[0]
    assert len(chat.cuts) <= 6


def test_instructions_that_leave_no_room_are_named_once_and_stay_whole():
    paste = "# AGENTS.md instructions\n" + source("pasted", 900)
    chat = Chat(settings=settings_of(window=20_000), window=20_000, client="codex")
    chat.user(paste).work(20, lines=20)
    assert paste in chat.seen.text
    assert len(chat.notices) == 1
    assert "your messages" in chat.notices[0]


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_cuts_work_inside_one_turn_of_300_steps(wire):
    chat = Chat(wire, settings=settings_of(window=12_000), window=11_500).user("The one message.")
    chat.work(300, lines=8)
    assert "The one message." in chat.seen.text
    assert len(chat.cuts) > 5
    assert chat.provider.refused == []


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_one_result_larger_than_the_window_is_shortened_to_fit(wire):
    chat = Chat(wire, settings=settings_of(window=12_000), window=11_500).user("Work.")
    text = numbered(source("huge", 3_000))
    chat.step(("Read", {"file_path": "/huge.py", "offset": 1, "limit": 3_000}, text)).send()
    assert chat.provider.refused == []
    assert text[:500] in chat.seen.text
    assert "NOT shown" in chat.seen.text
    assert text in archived()


def test_a_message_larger_than_the_window_keeps_its_ends():
    paste = f"Explain this:\n{source('paste', 3_000)}\nAnd be brief."
    chat = Chat(settings=settings_of(window=12_000), window=11_500).user(paste).work(2, lines=10)
    assert chat.provider.refused == []
    assert all(end in chat.seen.text for end in ("Explain this:", "And be brief."))
    assert paste in archived()


@pytest.mark.parametrize("same_log", [False, True])
def test_a_model_with_a_smaller_window_gets_a_view_that_fits(same_log):
    chat = Chat(settings=settings_of(models={"small": {"context_window": 16_000}})).user("Work.")
    chat.work(18)
    if same_log:
        chat.send()
    chat.model, chat.provider.window = "small", 15_500
    chat.send()
    assert chat.provider.refused == []


def test_a_log_that_matches_nothing_is_cut_to_fit():
    chat = Chat(settings=settings_of(mode="observe")).user("Work.").work(30)
    chat.restart(settings_of(window=20_000))
    chat.provider.window = 19_500
    chat.send()
    assert chat.provider.refused == []


def test_observing_changes_nothing_and_records_what_would_have_been_saved(home):
    chat = Chat(settings=settings_of(mode="observe")).user("Work.")
    for _ in range(7):
        chat.task(10, lines=80)
    chat.send()
    tally = chat.engine.totals.savings
    assert chat.seen.body == chat.body()
    assert tally.unmanaged_tokens == sum(seen.tokens for seen in chat.provider.seen)
    assert tally.dollars < 0.95 * tally.unmanaged_dollars
    assert not (home / "archive").exists()


def test_observing_keeps_the_edits_that_were_made_before():
    chat = Chat(settings=settings_of(window=24_000)).user("Work.").work_until_cuts(1)
    before = chat.seen
    chat.restart(settings_of(window=24_000, mode="observe"))
    assert chat.work(12).seen.extends(before)


def test_the_saving_is_close_to_what_the_provider_bills():
    managed = Chat().user("Work.")
    alone = Chat(settings=settings_of(mode="observe")).user("Work alone.")
    for chat in [managed, alone] * 7:
        chat.task(10, lines=80)
    tally = managed.engine.totals.savings
    assert tally.unmanaged_dollars - tally.dollars == pytest.approx(
        (bill(alone) - bill(managed)) * 5 / 1e6, rel=0.15
    )


def test_lossless_hides_only_repeats_and_replaced_copies_and_says_when_it_is_full():
    chat = Chat(settings=settings_of(window=30_000, mode="lossless")).user("Review.")
    old, log = numbered(source("old")), "\n".join(f"Downloading {n}" for n in range(400))
    chat.step(("Read", {"file_path": "/src/new.py"}, old)).run("pip install", log)
    chat.step(("Edit", {"file_path": "/src/new.py", "old_string": "a", "new_string": "b"}, "ok"))
    chat.read("new").read("twice").read("twice").read("twice").work(12)
    text = chat.seen.text
    assert old not in text
    assert text.count(numbered(source("twice"))) == 1
    assert log in text
    assert all(
        numbered(source(name)) in text for name in ("new", *(f"mod{n}" for n in range(1, 12)))
    )
    assert ["cannot hold" in notice for notice in chat.notices] == [True]


def test_an_unknown_model_gets_one_notice_and_no_dollars():
    chat = Chat("chat", "house-model-7").user("Work.").work(3)
    assert ["house-model-7" in notice for notice in chat.notices] == [True]
    assert (chat.engine.totals.savings.unpriced, chat.engine.totals.savings.dollars) == (3, 0)


def test_a_request_is_priced_at_its_own_hour():
    chat, prices = Chat("chat").user("Work."), []
    midnight = datetime(2026, 12, 1, tzinfo=UTC).timestamp()
    for hour in (2, 12):
        chat.now = midnight + hour * 3_600
        prices.append(chat.prepare().state.model.dollars_per_million)
    assert prices[0] > prices[1]  # DeepSeek charges more at its peak hours


def test_the_user_s_window_beats_one_that_a_server_once_named():
    chat = Chat("chat", "local", window=8_192).user("Work.").work(8)
    assert chat.prepare().state.model.window == 8_192
    chat.restart(settings_of(models={"local": {"context_window": 131_072}}))
    assert chat.work(1, 6).prepare().state.model.window == 131_072
    chat.restart(settings_of())
    chat.now += 2 * 86_400
    assert chat.prepare().state.model.window == 128_000


def test_a_cut_that_is_sent_twice_counts_once():
    chat = Chat(label="one").user("Go.").work(12)
    chat.cut_now()
    chat.send()
    assert chat.seen.pieces == chat.provider.seen[-2].pieces
    assert chat.engine.totals.savings.cuts == 1


def test_cuts_that_follow_closely_lose_at_most_half_of_the_requests():
    chat = Chat(label="one").user("Go.").work(8)
    for _ in range(8):
        chat.work(2).cut_now()
    receipts, tally = chat.engine.store.receipts("one"), chat.engine.totals.tallies.main
    _, unmanaged = tally.sides(tally.lost)
    assert unmanaged["tokens"] > sum(receipt.estimated.tokens for receipt in receipts) / 2
