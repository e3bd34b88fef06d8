import re
import time

import pytest
import typer
from cli.test_replay import transcript
from report.receipts import receipt, store
from support.chat import POINTER, Chat, settings_of, source

from satchel.base.settings import Settings
from satchel.cli.app import app
from satchel.launch.status import Status
from satchel.store.trace import Arrival

LOG = "".join(f"Downloading part {n}\n" for n in range(400))


@pytest.fixture
def findings(satchel):
    def of_kind(kind, *args):
        found = satchel("doctor", "--json", *(args or ("--since", "2020-01-01"))).json["findings"]
        return [f"{f['where']}: {f['cause']} {f['remedy']}" for f in found if f["kind"] == kind]

    return of_kind


def test_ordinary_work_gets_no_finding(satchel):
    Chat().user("Work.").work(22, lines=30).answer()
    done = satchel("doctor", "--since", "2020-01-01")
    assert done.status == 0
    assert "23 request(s) in 1 conversation(s) (--since 2020-01-01): nothing to report" in done.out


def test_by_default_it_reads_the_last_week(satchel):
    store(receipt(time=time.time() - 8 * 86_400), receipt(time=time.time(), conversation="new"))
    assert satchel("doctor", "--json").json["requests"] == 1


def test_a_jump_names_its_tool_and_request(findings):
    Chat().user("Work.").run("ls", "a.py").read("big", lines=900).answer()
    (found,) = findings("jump")
    assert "Read added 1" in found and "at request 3" in found and "a range of lines" in found


@pytest.mark.parametrize("mode", ["manage", "observe"])
def test_a_flood_is_a_jump_only_if_it_reached_the_model(findings, mode):
    Chat(settings=settings_of(mode=mode)).user("Work.").run("pip install x", LOG * 8).answer()
    found = findings("jump")
    assert ["Managed by Satchel" in text for text in found] == [True] * (mode == "observe")


def with_a_clock(chat, steps):
    for n in range(steps):
        chat.system = f"You are a coding agent.\nThe time is 10:{n:02}:00.\nBe brief."
        chat.work()


@pytest.mark.parametrize("wire", ["messages", "responses"])
def test_a_timestamp_that_breaks_the_cache_is_quoted(findings, wire):
    with_a_clock(Chat(wire).user("Work."), 5)
    (found,) = findings("cache")
    assert "from 'The time is 10:03:00.' to 'The time is 10:04:00.'" in found
    assert "looks like a timestamp" in found


def test_a_timestamp_in_a_leading_system_message_is_quoted(findings):
    chat = Chat("chat", settings=settings_of(window=20_000)).user("Work.")
    with_a_clock(chat, 14)
    (found,) = findings("cache")
    assert "to 'The time is 10:" in found


def test_tools_in_a_new_order_are_named(findings):
    chat = Chat(settings=settings_of(mode="observe")).user("Work.")
    for n in range(5):
        chat.extra["tools"] = [{"name": name, "input_schema": {}} for name in ("Read", "Bash")]
        chat.extra["tools"].sort(key=lambda tool: tool["name"], reverse=n % 2)
        chat.work()
    assert ["same tools came in another order" in text for text in findings("cache")] == [True]


def test_with_no_views_kept_a_changed_head_is_still_found(findings):
    settings = Settings.model_validate({"store": {"keep_views": False}})
    with_a_clock(Chat(settings=settings).user("Work."), 5)
    assert ["no longer kept" in text for text in findings("cache")] == [True]


def test_cuts_and_pauses_are_no_cache_fault(findings):
    chat = Chat(settings=settings_of(window=20_000)).user("Work.").work_until_cuts(3)
    for _ in range(4):
        chat.now += 1_000
        chat.provider.cache.clear()
        chat.work()
    assert findings("cache") == []


def test_misses_with_no_change_on_record_blame_no_bytes(findings):
    chat = Chat().user("Work.").work(3)
    for _ in range(3):
        chat.provider.cache.clear()
        chat.work()
    assert ["3 of 6" in t and "Nothing on record" in t for t in findings("cache")] == [True]


@pytest.mark.parametrize(("pause", "fires"), [(0, True), (2_000, False)])
def test_three_cuts_in_an_hour_name_what_floods_the_window(findings, pause, fires):
    chat = Chat("chat", settings=settings_of(window=20_000)).user("Work.")
    for _ in range(3):
        chat.work_until_cuts(1).now += pause
    assert ["3 cuts came" in t and "Read 100%" in t for t in findings("cuts")] == [True] * fires


def test_cuts_that_the_user_asked_for_are_no_fault(findings):
    store(*(receipt(n, cut="the user asked") for n in range(4)))
    assert findings("cuts") == []


@pytest.mark.parametrize(("steps", "fires"), [(6, True), (3, False)])
def test_subagents_above_their_share(findings, steps, fires):
    Chat(label="main").user("Lead.").work(3)
    Chat(label="main/scout").user("Search.").work(steps)
    found = findings("subagents")
    assert [t.startswith("main: 1 sub") and "scout 100%" in t for t in found] == [True] * fires


@pytest.mark.parametrize("called", [False, True])
def test_a_large_tool_that_is_never_called(findings, called):
    chat = Chat(client="generic").user("Work.")
    manual = {"name": "mcp__wiki", "description": source("wiki", 200), "input_schema": {}}
    chat.extra["tools"] = [{"name": "Read", "input_schema": {}}, manual]
    if called:
        chat.step(("mcp__wiki", {}, "A page."))
    chat.work(20, lines=3)
    assert ["mcp__wiki 100%" in t for t in findings("unused tools")] == [True] * (not called)


@pytest.mark.parametrize(("lines", "fires"), [(120, True), (90, False)])
def test_a_memory_file_over_its_limit(findings, project, home, lines, fires):
    (project / "api").mkdir()
    (project / "api/.agent-memory.md").write_text("".join(f"- Fact {n}\n" for n in range(lines)))
    found = findings("memory")
    assert ["api/.agent" in t and "100 lines" in t and "tidy" in t for t in found] == [True] * fires
    assert not home.exists()


@pytest.mark.parametrize(("whole", "fires"), [(True, True), (False, False)])
def test_results_that_are_fetched_back_at_a_loss(findings, whole, fires):
    chat = Chat().user("Work.").read("cart", lines=600)
    for n in range(3):
        chat.run(f"pip install x{n}", f"{n}\n{LOG}").run("ls", "a.py")
        path = POINTER.findall(chat.seen.text)[-1][0]
        chat.step(("Read", {"file_path": path}, LOG if whole else "Downloading part 7"))
    chat.answer()
    found = findings("look-ups")
    assert ["3 times" in t and 'never_clear = ["Bash"]' in t for t in found] == [True] * fires


@pytest.mark.parametrize(("saving", "fires"), [(1_000, True), (9_000, False)])
def test_look_ups_that_eat_a_conversation_s_saving(findings, saving, fires):
    store(receipt(0, unmanaged_cost=1_000 + saving))
    store(*(receipt(n, look_up=True, unmanaged_cost=0) for n in (1, 2, 3)))
    assert ["3 look-ups" in text for text in findings("look-ups")] == [True] * fires


def test_it_reads_transcripts_and_their_subagents_and_stores_nothing(findings, tmp_path, home):
    (tmp_path / "logs/s/subagents").mkdir(parents=True)
    transcript(tmp_path / "logs/s.jsonl", 3)
    transcript(tmp_path / "logs/s/subagents/agent-a1.jsonl", 8)
    assert ["agent-a1 100%" in text for text in findings("subagents", tmp_path / "logs")] == [True]
    assert findings("subagents", tmp_path / "logs/s/subagents") == []
    assert not home.exists()


def test_a_tool_s_name_cannot_steer_the_terminal(satchel):
    store(receipt(arrivals=(Arrival("[bold]x\x1b]0;title\x07", 20_000, 20_000),)))
    out = satchel("doctor", "--since", "2020-01-01").out
    assert "[bold]x]0;title added 20,000" in out
    assert "\x1b" not in out


def checks(done):
    return {check["name"]: (check["status"], check["detail"]) for check in done.json["checks"]}


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"https_proxy": "http://ann:hunter2@a", "HTTPS_PROXY": "b"}, "HTTPS_PROXY differ"),
        ({"HTTPS_PROXY": "socks5://ann:hunter2@a"}, "for claude, the proxy in HTTPS_PROXY"),
        ({"NODE_EXTRA_CA_CERTS": "missing.pem"}, "NODE_EXTRA_CA_CERTS is ignored"),
    ],
)
def test_a_conflict_in_the_network_is_named(satchel, tmp_path, monkeypatch, variables, words):
    (tmp_path / "claude").touch(0o755)
    monkeypatch.setattr("os.environ", {"PATH": str(tmp_path), "HOME": str(tmp_path), **variables})
    status, detail = checks(satchel("doctor", "--json"))["network"]
    assert (status, words in detail, "hunter2" in detail) == ("note", True, False)


def test_clients_are_found_and_not_run_and_what_is_missing_is_no_failure(
    satchel, tmp_path, monkeypatch
):
    (tmp_path / "claude").write_text(f"#!/bin/sh\n: > {tmp_path}/ran\n")
    (tmp_path / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("satchel.agent.obstacle", lambda: "bubblewrap is not installed")
    done = satchel("doctor", "--json")
    assert checks(done)["claude"] == ("ok", str(tmp_path / "claude"))
    assert [checks(done)[name][0] for name in ("codex", "sandbox")] == ["note", "note"]
    assert (done.status, (tmp_path / "ran").exists()) == (0, False)


def test_bad_settings_and_a_damaged_store_fail_and_the_rest_is_still_checked(
    satchel, project, home
):
    (project / "satchel.toml").write_text("[context]\nmod = 'observe'\n")
    home.mkdir(mode=0o700)
    (home / "satchel.db").write_text("not a database " * 100)
    done = satchel("doctor", "--json")
    found = [(c["name"], c["detail"]) for c in done.json["checks"] if c["status"] == "fail"]
    assert (done.status, [name for name, _ in found]) == (1, ["store", "settings"])
    assert "damaged" in found[0][1] and "did you mean context.mode" in found[1][1]


def test_a_home_that_is_a_file_fails(satchel, home):
    home.write_text("")
    assert checks(satchel("doctor", "--json"))["store"][0] == "fail"


def test_the_engine_s_failures_are_told(satchel):
    Chat().user("Work.").answer().engine.store.count_failure()
    assert "failed on 1 request" in checks(satchel("doctor", "--json"))["engine"][1]
    assert "failed on 1 request" in satchel("stats").out


@pytest.mark.parametrize(("seconds", "advises"), [(600, False), (4_000, True)])
def test_minutes_of_history_get_no_advice(satchel, seconds, advises):
    flood = (Arrival("Bash", 20_000, 20_000),)
    now = time.time()
    store(receipt(0, 900_000, time=now - seconds), receipt(1, 900_000, time=now, arrivals=flood))
    assert bool(satchel("doctor", "--json").json["findings"]) == advises
    assert ("too little" in " ".join(satchel("doctor").out.split())) != advises


def test_nor_do_they_in_stats(satchel):
    chat = Chat().user("Work.").work(12)
    assert satchel("stats", "--json").json["advice"] == []
    chat.now += 4_000
    chat.work()
    assert satchel("stats", "--json").json["advice"]


def test_it_includes_the_status_and_its_problems(satchel, monkeypatch):
    assert checks(satchel("doctor", "--json"))["service"] == ("ok", "off")
    found = Status("running", "http://127.0.0.1:1", {"claude": "on", "codex": "off"}, ["lost"])
    monkeypatch.setattr("satchel.report.checks.status", lambda: found)
    done = satchel("doctor")
    assert done.status == 1 and "codex is" not in done.out
    assert all(words in done.out for words in ("claude is on", "running, http", "lost"))


def test_the_help_lists_each_command_once_and_the_daily_ones_first(satchel):
    groups = satchel("--help").out.partition("Every day:")[2]
    names = re.findall(r"(?m)^  (\w+)", groups)
    assert sorted(names) == sorted(typer.main.get_command(app).commands)
    assert names.index("run") < names.index("enable") < names.index("eval")
