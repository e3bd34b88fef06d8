"""The one account: that every report shows the same, and what it says."""

import json
import random
import re
import subprocess
import time
from contextlib import closing
from dataclasses import replace

import pytest
from cli.test_replay import transcript
from report.receipts import START, receipt, store
from support.chat import Chat, settings_of
from support.serving import HTTP

from satchel.account import Tallies, closing_line
from satchel.base import paths
from satchel.base.settings import Settings
from satchel.engine import open_engine
from satchel.formats.wire import plan_limits
from satchel.report import trial
from satchel.store import CutFigures, Database, Selection

DAY = 86_400


def causes(report, side):
    return {row["name"]: row[side] for row in report["by_cause"]}


def test_stats_the_dashboard_and_the_run_s_line_agree_with_subagents_included(satchel, dashboard):
    chat = Chat(settings=settings_of(window=20_000), label="one").user("Work.").work_until_cuts(1)
    helper = Chat(label="one/helper").user("Look.")
    helper.engine = chat.engine
    helper.work(3)
    chat.work(2)
    report, totals = satchel("stats", "--json").json, chat.engine.totals.savings
    overview = HTTP.get(f"{dashboard.url}conversations").json()
    opened = HTTP.get(f"{dashboard.url}conversation?id=one").json()
    for key in ("total", "words", "by_cause", "by_tool", "advice"):
        assert report[key] == overview[key] == opened["account"][key]
    total, last = report["total"], opened["timeline"][-1]
    assert [row["billed_dollars"] for row in overview["conversations"]] == [total["billed_dollars"]]
    for side, running, own in (
        ("with", last["bill"], totals.dollars),
        ("without", last["unmanaged_bill"], totals.unmanaged_dollars),
    ):
        same = [running, own, sum(causes(report, side).values())]
        assert same == pytest.approx([total[side]["dollars"]] * 3, abs=1e-4)
    ends = [total[f"saved_at_{end}"]["dollars"] for end in ("worst", "best")]
    assert ends == pytest.approx(
        [totals.dollars_saved_at_worst, totals.dollars_saved_at_best], abs=1e-4
    )
    assert "after each cut, the saving is" in closing_line(chat.engine.totals)
    assert satchel("stats").out.startswith(report["words"]["headline"])
    assert all(sum(each["categories"]) == each["tokens"] for each in opened["timeline"])


def test_the_dashboard_s_period_counts_only_the_requests_in_it(satchel, dashboard):
    store(*(receipt(n, time=time.time() - age * DAY) for n, age in enumerate([9, 3, 0])))
    for period, requests in (("", 3), ("7d", 2), ("24h", 1), ("", 3)):
        total = HTTP.get(f"{dashboard.url}conversations?period={period}").json()["total"]
        assert total == satchel("stats", "--json", "--since", period).json["total"]
        assert total["requests"] == requests


def test_the_bill_is_split_by_what_caused_it(satchel):
    chat = Chat(label="one", settings=settings_of(clear_at_least=50_000)).user("Work.").work(8)
    steady = causes(satchel("stats", "--json").json, "with")
    assert set(steady) == {"output", "head", "history", "new"}
    read = sum(seen.cached for seen in chat.provider.seen)
    assert steady["history"] == pytest.approx(read * 0.5e-6, rel=0.1)
    chat.system += " The time is 12:00."
    chat.work()
    chat.now += DAY
    chat.provider.cache.clear()
    chat.work()
    report = satchel("stats", "--json").json
    assert min(causes(report, "with")[name] for name in ("changes", "pauses")) > steady["history"]
    (tool,) = report["by_tool"]
    assert tool["name"] == "Read"
    assert 0.75 < tool["with"] / report["total"]["with"]["dollars"] < 1
    worths = [each["dollars"] for each in report["advice"]]
    assert (len(worths), worths[0]) == (3, pytest.approx(tool["with"] / 2, abs=1e-5))
    assert worths == sorted(worths, reverse=True)


@pytest.mark.parametrize(("user_spoke", "lost"), [(True, 1), (False, 3)])
@pytest.mark.parametrize(("observed", "each"), [(True, 0.055), (False, 0.505)])
def test_the_allowance_goes_on_the_estimate_and_never_on_the_bill(
    satchel, observed, each, user_spoke, lost
):
    sides = {"cost": 1e6, "unmanaged_tokens": 1_000_000, "unmanaged_cost": 2e6}
    cut = {"cut": "it pays", "cut_figures": CutFigures(1_000_000, 0.1, 1_000)}
    store(receipt(5, 100_000, observed=observed, user_spoke=user_spoke, **sides, **cut))
    report = satchel("stats", "--json").json
    total = report["total"]
    saved = [total[name]["dollars"] for name in ("saved_at_worst", "saved", "saved_at_best")]
    assert saved == pytest.approx([5 - 6 * each, 5 - lost * each, 5])
    assert total["billed_dollars"] == (10 if observed else 5)
    assert report["words"]["headline"].startswith("Could have saved" if observed else "Saved")


def test_a_subscription_is_shown_as_a_range_with_its_limits(satchel):
    anthropic = "anthropic-ratelimit-unified-"
    headers = {f"{anthropic}5h-utilization": "0.42", f"{anthropic}5h-reset": "1800003600"}
    headers |= {f"{anthropic}7d-utilization": "nan", "x-codex-primary-used-percent": "7.0"}
    limits = plan_limits(headers | {"x-codex-primary-window-minutes": "10080"})
    store(receipt(0, on_plan=True, plan_limits=(replace(limits[0], used=0.1),)))
    store(
        receipt(1, unmanaged_tokens=7_000, unmanaged_cost=2_500, on_plan=True, plan_limits=limits)
    )
    found = satchel("stats", "--json").json["plan_limits"]
    assert [(each["window"], each["used"], each["resets_at"]) for each in found] == [
        ("5h", 0.42, 1_800_003_600),
        ("7d", 0.07, None),
    ]
    out = " ".join(satchel("stats").out.split())
    assert out.startswith("Saved 42.9% (list prices) to 75.0% (fitted meter) of plan usage")
    assert all(part in out for part in ("list prices that you do not pay", "was 42% used"))


def test_a_title_request_is_billed_and_is_neither_a_turn_nor_the_title(satchel):
    chat, asking = Chat(label="one").user("Mend the\n  cart, 全部."), Chat(label="one")
    chat.work(2).send()
    chat.send()
    asking.extra = {"tools": []}
    asking.user("Write a title for this.").send()
    (found,) = satchel("stats", "--by", "conversation", "--json").json["groups"]
    assert (found["turns"], found["requests"], found["title"]) == (1, 4, "Mend the cart, 全部.")
    assert found["with"]["tokens"] == sum(s.tokens for s in (*chat.provider.seen, asking.seen))
    assert "Mend the cart" in satchel("stats", "--by", "conversation").out
    assert "Mend the cart" in satchel("gc", "--list").out
    satchel("gc", "--conversation", "one")
    assert b"Mend the cart" not in (paths.home() / "satchel.db").read_bytes()


def test_a_title_expires_with_the_text_and_is_in_no_receipt(satchel, home):
    Chat(label="one").user("Mend the cart.").work(2)
    with closing(Database(home)) as db:
        assert "Mend" not in repr(db.select(Selection()))
        db.expire(before=START + DAY, originals=[])
    (found,) = satchel("stats", "--by", "conversation", "--json").json["groups"]
    assert (found["title"], found["requests"]) == ("", 2)


def test_a_worktree_goes_under_its_repository_with_its_branch(satchel, tmp_path):
    main, linked = tmp_path / "shop", tmp_path / "shop-fix"
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", "-C", main]
    main.mkdir()
    for words in ("init -b trunk", "commit --allow-empty -m a", f"worktree add -b fix {linked}"):
        subprocess.run([*git, *words.split()], check=True, capture_output=True)
    for root in (main, linked):
        chat = Chat(label=root.name)
        chat.engine = open_engine(Settings(), root.resolve(), print)
        chat.user("Work.").work()
    (project,) = satchel("stats", "--json").json["groups"]
    assert (project["name"], project["requests"]) == (paths.project_id(main.resolve()), 2)
    found = satchel("stats", "--json", "--by", "conversation", "--project", main).json["groups"]
    assert {each["name"]: each["branch"] for each in found} == {"shop": "trunk", "shop-fix": "fix"}


def test_one_history_with_no_id_is_one_conversation_whatever_the_client_sends_back(satchel):
    chat = Chat(client="generic")
    for n in range(10):
        chat.user(f"Question {n}.").send()
        chat.user(f"The answer {n}, as the client has kept it.", role="assistant")
    total = satchel("stats", "--json").json["total"]
    assert (total["conversations"], total["turns"]) == (1, 10)


def test_cuts_in_several_conversations_or_on_request_raise_no_warning(satchel):
    reasons = ["it pays", "the user asked", "it pays", "the user asked"]
    store(*(receipt(n, conversation=c, cut=why) for c in "abc" for n, why in enumerate(reasons)))
    total = satchel("stats", "--json").json["total"]
    assert (total["cuts"], total["cuts_per_hour"], total["warnings"]) == (12, 2, [])


def test_doctor_has_a_cause_for_every_warning(satchel):
    for n in range(20):
        store(receipt(n, 1_000 + 3_000 * n, time=900 * n, cache_read=0, cut="it pays"))
    assert len(satchel("stats", "--json").json["total"]["warnings"]) == 3
    command = re.search(r"`satchel (doctor[^`]*)`\s+gives", satchel("stats").out)[1]
    kinds = {each["kind"] for each in satchel(*command.split(), "--json").json["findings"]}
    assert kinds == {"growth", "cache hits", "cuts"}


@pytest.mark.breaks_the_cache("conversations on both sides share one history, and so its edits")
def test_the_trial_leaves_its_share_alone_and_says_when_there_are_too_few(satchel):
    settings, untouched = settings_of(trial_share=0.5), []
    for n in range(12):
        chat = Chat(settings=settings, label=f"c{n}").user("Work.")
        untouched.append(not chat.prepare().changed)
        chat.work(2).label += "/helper"
        assert chat.prepare().state.observes == untouched[-1]
    store(receipt(3, conversation="began before", in_trial=True, user_spoke=True))
    counts = satchel("stats", "--json").json["trial"]["conversations"]
    assert counts == {"managed": untouched.count(False), "unmanaged": untouched.count(True)}
    assert min(counts.values()) > 2
    assert "too few to compare" in " ".join(satchel("stats").out.split())


def test_a_subagent_outside_the_trial_takes_its_conversation_out_of_every_report(
    satchel, dashboard
):
    for name in ("whole", "mixed"):
        store(receipt(conversation=name, in_trial=True, user_spoke=True))
    store(receipt(conversation="mixed/helper"))
    reports = [satchel("stats", "--json", "--by", by).json for by in ("project", "conversation")]
    for report in (*reports, HTTP.get(f"{dashboard.url}conversations").json()):
        assert report["trial"]["conversations"] == {"managed": 1, "unmanaged": 0}


def test_the_trial_compares_what_was_billed_for_each_message(satchel):
    for n in range(20):
        sides = {"cost": 1e5 + 1e3 * n, "unmanaged_cost": 2e5 + 1e3 * n, "observed": n % 2}
        store(receipt(conversation=f"c{n}", in_trial=True, user_spoke=True, **sides))
    found = satchel("stats", "--json").json["trial"]["per_message"]["dollars"]
    assert (found["managed"], found["unmanaged"]) == pytest.approx((0.545, 1.05))
    assert found["interval"][0] < found["change"] == -0.481 < found["interval"][1] < 0
    assert "Requests: 1.0 managed, 1.0 unmanaged; +0%" in satchel("stats").out


def test_the_trial_s_interval_holds_the_truth_about_nineteen_times_in_twenty():
    pick = random.Random(1)

    opening = receipt(in_trial=True, user_spoke=True)

    def conversation(observed):
        tallies = Tallies([replace(opening, observed=observed)])
        tallies.main.turns = pick.randint(1, 20)
        tallies.main.billed.dollars = tallies.main.turns * pick.lognormvariate(0, 0.7)
        return tallies

    trials = ([*map(conversation, [False, True] * 12)] for _ in range(300))
    intervals = [trial.comparison(each)["per_message"]["dollars"]["interval"] for each in trials]
    assert 275 < sum(low <= 0 <= high for low, high in intervals) < 298


def test_a_file_counts_once_as_read_again_after_a_cut_hid_it(satchel):
    chat = Chat(settings=settings_of(window=20_000)).user("Work.").work(2).read("mod2")
    chat.work_until_cuts(2).read("mod1").read("mod1").read("new").send()
    assert satchel("stats", "--json").json["total"]["files_read_again"] == 1


def test_what_a_cut_hid_is_on_record_with_its_size():
    chat = Chat(settings=settings_of(window=20_000), label="one").user("Work.").work_until_cuts(1)
    cut = chat.engine.store.select(Selection())[-1]
    entries = chat.engine.store.page("one", cut.trace.page).entries
    lost = [entry.whole_tokens - entry.tokens for entry in entries if entry.why]
    added = sum(entry.tokens for entry in entries if entry.role == "satchel")
    assert min(lost) > 0
    fall = cut.trace.cut_figures.tokens_before - cut.billed.tokens
    assert (sum(lost) - added) * cut.trace.ratio == pytest.approx(fall, rel=0.02)


def test_a_replay_lists_the_dearest_first_by_whole_names_over_a_period(satchel, tmp_path):
    names = [f"rollout-2026-01-31T10-00-00-0199a213-81c0-7800-{n}.jsonl" for n in range(3)]
    files = [transcript(tmp_path / name, 2 + n, gap=DAY + n) for n, name in enumerate(names)]
    for n, file in enumerate(files):
        lines = [
            json.loads(line)
            for line in file.read_text().replace('"id": "m', f'"id": "{n}').splitlines()
        ]
        own = {"sessionId": f"s{n}", "gitBranch": "trunk"}
        file.write_text("".join(json.dumps(line | own) + "\n" for line in lines))
    table = satchel("replay", *files).out.partition("\nRun")[2]
    assert sorted(names, key=table.index) == names[::-1]
    assert all(part in table for part in ("trunk", "Read it all"))
    assert "Read it all" not in satchel("replay", *files, "--json").out
    day = time.strftime("%Y-%m-%d", time.localtime(START))
    before, whole = (satchel("replay", *files, "--json", "--until", end) for end in (day, ""))
    assert (before.json["total"]["requests"], whole.json["total"]["requests"]) == (3, 9)
