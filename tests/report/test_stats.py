import sqlite3
import time
from contextlib import closing

import pytest
from report.receipts import START, receipt, store
from support.chat import Chat, settings_of

from satchel.base import paths
from satchel.base.models import PlanLimit
from satchel.report import sums
from satchel.report.timeline import timeline
from satchel.store import Database

DAY = 86_400


def test_with_no_store_no_report_makes_one(satchel, home):
    assert "No requests yet" in satchel("stats").out
    assert satchel("stats", "--json").json["total"]["requests"] == 0
    assert "none yet" in satchel("doctor").out
    assert not home.exists()


def test_the_totals_are_the_provider_s_tokens_and_the_engine_s_own_tally(satchel):
    chat = Chat(settings=settings_of(window=20_000)).user("Work.").work_until_cuts(2)
    chat.answer().user("More.").work(2)
    total, tally = satchel("stats", "--json").json["total"], chat.engine.totals.savings
    seen = chat.provider.seen
    assert total["with"] == {
        "tokens": sum(request.tokens for request in seen),
        "peak": max(request.tokens for request in seen),
        "dollars": pytest.approx(tally.dollars, abs=1e-5),
    }
    assert total["without"]["dollars"] == pytest.approx(tally.unmanaged_dollars, abs=1e-5)
    assert (total["requests"], total["turns"], total["cuts"]) == (len(seen), 2, len(chat.cuts))
    hits = sum(request.cached for request in seen) / total["with"]["tokens"]
    assert total["cache_hit_rate"] == pytest.approx(hits, abs=1e-4)


def test_a_note_can_turn_a_saving_into_a_loss_and_it_shows(satchel):
    store(receipt(tokens=800_000, unmanaged_tokens=1_000_000, unmanaged_cost=1_000_000))
    assert "~5.00 → 4.00" in satchel("stats").out
    only_ours = {"unmanaged_tokens": 0, "unmanaged_cost": 0, "categories": {}}
    store(receipt(tokens=300_000, summary=True, **only_ours))
    total = satchel("stats", "--json").json["total"]
    assert (total["saved_share"]["dollars"], total["summaries"], total["requests"]) == (-0.1, 1, 1)
    assert "LOSS ~10.0%" in satchel("stats").out


def test_when_observing_the_other_side_is_the_estimate(satchel):
    store(receipt(tokens=400_000, unmanaged_tokens=800_000, unmanaged_cost=800_000, observed=True))
    total = satchel("stats", "--json").json["total"]
    assert (total["estimated"], total["cache_hit_rate"]) == (["with"], 0.5)
    assert " 4.00 → ~2.00" in satchel("stats").out


def test_a_model_with_no_price_gets_tokens_and_is_left_out_of_dollars(satchel):
    store(receipt(unmanaged_tokens=2_000, dollars_per_million=None))
    assert all(part in satchel("stats").out for part in ("no price", "~50.0% of tokens"))
    store(receipt(tokens=200_000, conversation="two"))
    assert satchel("stats", "--json").json["total"]["with"]["dollars"] == 1
    assert "Dollars leave out 1 request" in satchel("stats").out


def test_the_four_early_warnings(satchel):
    cuts = {5: "it pays", 10: "it pays", 15: "it pays"}
    store(*(receipt(n, 1_000 + 3_000 * n, cache_read=0, cut=cuts.get(n, "")) for n in range(20)))
    store(receipt(tokens=2_360_000, conversation="one/helper", cache_read=295_000))
    store(*(receipt(n, 1_000 + 100 * n, conversation="calm") for n in range(20)))
    groups = satchel("stats", "--by", "conversation", "--json").json["groups"]
    found = {group["name"]: group for group in groups}
    early = {"slope": 3_000, "cache_hit_rate": 0.1, "cuts_per_hour": 3, "subagent_share": 0.8}
    assert {name: found["one"][name] for name in found["one"]["warnings"]} == early
    assert (found["calm"]["slope"], found["calm"]["warnings"]) == (100, [])
    assert "! +3,000" in satchel("stats", "--by", "conversation").out


def test_cuts_an_hour_are_those_of_the_busiest_hour(satchel):
    times = [START + 600 * n + DAY * (n > 6) for n in range(13)]
    store(*(receipt(n, time=at, cut="it pays" * (n % 4 == 0)) for n, at in enumerate(times)))
    assert satchel("stats", "--json").json["total"]["cuts_per_hour"] == 2


def test_time_to_first_token(satchel):
    store(*(receipt(n, first_token_seconds=wait) for n, wait in enumerate([1, 2, 9, None])))
    total = satchel("stats", "--json").json["total"]
    assert total["first_token_seconds"] == {"median": 2, "p95": 9}


def test_a_one_off_question_to_another_model_is_billed_and_not_counted(satchel):
    store(receipt(0), receipt(0, model="claude-haiku-4-5", user_spoke=True), receipt(1))
    total = satchel("stats", "--json").json["total"]
    assert (total["requests"], total["turns"], total["with"]["tokens"]) == (2, 0, 3_000)


def test_selecting_and_grouping(satchel, project):
    now, here = time.time(), paths.project_id(project.resolve())
    store(
        receipt(time=now - 40 * DAY, conversation="old"),
        receipt(time=now - 60, conversation="abc", project=here),
        receipt(time=now - 30, conversation="abc/helper", project=here),
        receipt(time=now, conversation="abd"),
    )

    def requests(*args):
        return satchel("stats", "--json", *args).json["total"]["requests"]

    old_day = time.strftime("%Y-%m-%d", time.localtime(now - 40 * DAY))
    assert [requests("--since", "7d"), requests("--until", old_day)] == [3, 1]
    assert [requests("--project", "."), requests("--conversation", "abc")] == [2, 2]
    assert [requests("--conversation", "o"), requests("--conversation", "abc/h")] == [1, 1]
    assert satchel("stats", "--by", "day", "--json").json["groups"][-1]["name"] == old_day
    assert "2 conversations start with 'ab'" in satchel("stats", "--conversation", "ab").err


@pytest.mark.parametrize(
    "args",
    [
        ("stats", "--by", "colour"),
        ("stats", "--since", "yesterday"),
        ("stats", "--until", "2026-13-01"),
        ("stats", "--conversation", "\udcff"),
        ("stats", "--project", "nowhere"),
        ("doctor", "--since", "-3d"),
        ("doctor", "--project", ".", "a.jsonl"),
    ],
)
def test_bad_input_gets_one_line(satchel, args):
    done = satchel(*args)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)


def test_a_name_cannot_steer_the_terminal(satchel):
    store(receipt(conversation="[red]a\x1b[2J\x9b\n\r"))
    out = satchel("stats", "--by", "conversation").out
    assert "[red]a[2J" in out
    assert not {"\x1b", "\x9b", "\r"} & set(out)
    assert max(map(len, out.split("\n"))) <= 80


def test_what_was_saved_and_what_could_have_been_are_kept_apart(satchel):
    could = {"unmanaged_tokens": 2_000, "unmanaged_cost": 2_000, "observed": True}
    store(*(receipt(n, **could) for n in range(82)), receipt(conversation="hi"))
    total = satchel("stats", "--json").json["total"]
    assert (total["requests"], total["saved_share"]["dollars"]) == (1, 0)
    assert (total["observed"]["requests"], total["observed"]["saved_share"]["dollars"]) == (82, 0.5)
    out = satchel("stats").out
    assert all(part in out for part in ("~0.0%", "↳ observed", "could save ~50.0%"))
    assert max(map(len, out.split("\n"))) <= 80


def test_the_running_bill_of_a_managed_conversation_saves_nothing_by_observing():
    both = [receipt(0, unmanaged_cost=3_000, observed=True), receipt(1, unmanaged_cost=2_000)]
    last = timeline("one", both, str)["timeline"][-1]
    assert (last["bill"], last["unmanaged_bill"]) == (0.02, 0.025)


@pytest.mark.parametrize("pause", [0, DAY])
@pytest.mark.parametrize("steps", [1, 12])
def test_observing_a_conversation_that_was_cut_gives_amounts_that_can_be_true(steps, pause):
    chat = Chat(settings=settings_of(window=24_000)).user("Work.").work_until_cuts(2)
    chat.restart(settings_of(window=24_000, mode="observe"))
    chat.now += pause
    tally = chat.work(steps).engine.totals.savings
    assert tally.requests == steps
    assert (
        0.5
        < 1 - tally.dollars_saved_at_best / tally.unmanaged_dollars
        < (1.01 if steps == 1 else 1.5)
    )


def test_other_rounds_count_as_tokens_and_not_in_the_peak(satchel):
    store(receipt(other_input=5_000))
    sent = satchel("stats", "--json").json["total"]["with"]
    assert (sent["tokens"], sent["peak"]) == (6_000, 1_000)


@pytest.mark.parametrize("by", sums.GROUPINGS)
def test_kept_sums_give_the_same_report_and_only_a_changed_week_is_read(satchel, monkeypatch, by):
    limits = {"on_plan": True, "plan_limits": (PlanLimit("5h", 0.1, None),)}
    Chat(settings=settings_of(window=20_000), label="new").user("Work.").work_until_cuts(1)
    store(
        *(receipt(n, time=START - (30 - n) * DAY, conversation="old", **limits) for n in range(3))
    )
    fresh = satchel("stats", "--json", "--by", by).json
    monkeypatch.setattr(sums, "LEAST_KEPT", 1)
    satchel("stats", "--by", by)
    read, receipts = [], Database.receipts
    monkeypatch.setattr(Database, "receipts", lambda db, id_: read.append(id_) or receipts(db, id_))
    assert (satchel("stats", "--json", "--by", by).json, read) == (fresh, [])
    store(receipt(conversation="new/helper"))
    total = satchel("stats", "--json", "--by", by).json["total"]
    assert total["requests"] == fresh["total"]["requests"] + 1
    assert set(read) == {"new", "new/helper"}
    since = time.strftime("%Y-%m-%d", time.localtime(START - 29 * DAY))
    later = satchel("stats", "--json", "--by", by, "--since", since).json["total"]
    assert later["requests"] == total["requests"] - 1


@pytest.mark.parametrize("damaged", [b"\x80\x04", b"[{}, {}]"])
def test_kept_sums_may_be_damaged_and_go_with_an_erasure(satchel, home, monkeypatch, damaged):
    monkeypatch.setattr(sums, "LEAST_KEPT", 1)
    store(receipt(conversation="kestrel"), receipt(conversation="other"))
    fresh = satchel("stats", "--json", "--by", "conversation").json
    with closing(sqlite3.connect(home / "satchel.db")) as db, db:
        assert db.execute("UPDATE sums SET value = ?", [damaged]).rowcount == 1
    assert satchel("stats", "--json", "--by", "conversation").json == fresh
    satchel("gc", "--conversation", "kestrel")
    assert b"kestrel" not in (home / "satchel.db").read_bytes()
