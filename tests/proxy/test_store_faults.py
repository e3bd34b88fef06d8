"""The request goes, whatever happens to the store, the engine or the process."""

import errno
import json
import random
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import pairwise

import httpx2
import pytest
from support import api_replies, api_rules
from support.chat import WIRE_NAMES, archived, broken_pointers, numbered, settings_of, source
from support.serving import Caller, Process, in_thread

from satchel.store import migrations

SMALL = ("--set", "context_window=20000", "--set", "max_output_tokens=500")


@contextmanager
def archive_is_full(proxy, home, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.replace", full)  # the last step of writing a file
        yield


@contextmanager
def store_is_read_only(proxy, home, monkeypatch):
    proxy.engine.store.close()
    connect = sqlite3.connect
    with monkeypatch.context() as patch:
        patch.setattr(
            sqlite3,
            "connect",
            lambda path, *a, **k: connect(f"file:{path}?mode=ro", *a, uri=True, **k),
        )
        yield
    proxy.engine.store.close()


@contextmanager
def store_is_locked(proxy, home, monkeypatch):
    with closing(sqlite3.connect(home / "satchel.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        yield


@contextmanager
def engine_has_a_bug(proxy, home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("satchel.context.cut.plan.expected_size", lambda *_: 1 / 0)
        yield


@pytest.mark.parametrize(
    "fault", [archive_is_full, store_is_read_only, store_is_locked, engine_has_a_bug]
)
def test_the_edits_stay_nothing_new_is_hidden_and_one_notice_says_so(
    proxy, provider, home, monkeypatch, fault
):
    provider.binds_thinking = True
    caller = Caller(proxy.url, model="claude-opus-5-6").work(9)
    before = provider.seen[-1]
    assert "<satchel-state>" in before.text
    with fault(proxy, home, monkeypatch):
        caller.work(8)
    assert provider.seen[-1].extends(before)
    assert len(proxy.notices) == 1
    caller.work(1)
    assert provider.seen[-1].tokens < provider.seen[-2].tokens / 2
    assert provider.refused == []
    assert broken_pointers(provider.seen[-1].text) == []
    assert not list(home.glob("archive/*/.*"))


@pytest.mark.breaks_the_cache("the retry follows a refusal")
def test_a_recovery_that_could_not_be_stored_still_holds_for_the_retry(
    proxy, provider, home, monkeypatch
):
    caller = Caller(proxy.url, model="claude-opus-5-6").work(2)
    caller.post()
    refusal = api_replies.error("messages", api_rules.BOUND)
    provider.faults.append(lambda handler, *_: handler.send_json(400, refusal))
    with store_is_read_only(proxy, home, monkeypatch):
        caller.post()
    caller.post()
    assert provider.seen[-1].raw == provider.seen[-2].raw != provider.seen[-3].raw


def test_a_bug_is_logged_and_counted(proxy, home, monkeypatch, caplog):
    monkeypatch.setattr("satchel.engine.notices.logger.propagate", True)
    with engine_has_a_bug(proxy, home, monkeypatch):
        Caller(proxy.url).work(3)
    assert (proxy.engine.totals.failures, proxy.engine.store.failures()) == (3, 3)
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("offset", [0, 4_096])
@pytest.mark.breaks_the_cache("the edits are lost with the store")
def test_a_damaged_store_is_set_aside_whole(provider, home, offset):
    with in_thread(provider.url, settings_of(window=20_000)) as proxy:
        caller = Caller(proxy.url).work(9)
    file = home / "satchel.db"
    damaged = file.read_bytes()[:offset].ljust(file.stat().st_size, b"\xa5")
    file.write_bytes(damaged)
    with in_thread(provider.url, settings_of(window=20_000)) as proxy:
        caller.url = proxy.url
        caller.work(2)
    assert ["set aside" in notice for notice in proxy.notices] == [True]
    assert damaged in [path.read_bytes() for path in home.glob("satchel.db.damaged-*")]
    assert "<satchel-state>" in provider.seen[-1].text


def test_a_store_from_a_later_release_is_left_alone(provider, home):
    home.mkdir()
    with closing(sqlite3.connect(home / "satchel.db")) as db:
        db.execute(f"PRAGMA user_version = {migrations.FORMAT + 1}")
    before = (home / "satchel.db").read_bytes()
    with in_thread(provider.url) as proxy:
        Caller(proxy.url).work(2)
    assert ["upgrade Satchel" in notice for notice in proxy.notices] == [True]
    assert (home / "satchel.db").read_bytes() == before


def test_after_kill_9_at_any_moment_the_same_history_gets_the_same_view(provider):
    chance, views = random.Random(3), {}
    caller = Caller("", model="claude-opus-5-6")
    provider.binds_thinking = True
    for _ in range(4):
        with Process(provider.url, *SMALL) as process, suppress(httpx2.TransportError):
            caller.url = process.url
            caller.work(2)
            threading.Timer(chance.uniform(0, 0.15), process.popen.kill).start()
            while True:
                caller.post()
                caller.work()
    assert "<satchel-state>" in provider.seen[-1].text
    for seen in provider.seen:
        assert views.setdefault(seen.headers["x-next"], seen.raw) == seen.raw
        assert broken_pointers(seen.text) == []
    assert provider.refused == []


def test_50_conversations_through_two_processes_on_one_store(provider, home):
    flags = ("--set", "context_window=6000", "--set", "max_output_tokens=500")
    with Process(provider.url, *flags) as one, Process(provider.url, *flags) as two:

        def converse(number):
            caller = Caller(one.url, WIRE_NAMES[number % 3], name=f"talk{number}x")
            for step in range(9):
                caller.url = (one.url, two.url)[(number + step) % 2]
                caller.work(lines=40)

        with ThreadPoolExecutor(50) as pool:
            list(pool.map(converse, range(50)))
        assert (one.kill(), two.kill()) == ("", "")
    assert provider.refused == []
    stored = archived()
    with closing(sqlite3.connect(home / "satchel.db")) as db:
        cuts = dict(db.execute("SELECT conversation, sum(cut != '') FROM receipts GROUP BY 1"))
    for number in range(50):
        name = f"talk{number}x"
        own = [seen for seen in provider.seen if seen.headers["x-session-id"] == name]
        assert 1 <= sum(not b.extends(a) for a, b in pairwise(own)) == cuts[name]
        assert own[-1].text.count("talk") == own[-1].text.count(name)
        assert all(numbered(source(f"{name}_{n}", 40)) in own[-1].text + stored for n in range(8))


def test_two_processes_that_race_on_one_request_send_one_view(provider):
    other = (*SMALL, "--set", "working_set_tokens=100")
    with Process(provider.url, *SMALL) as one, Process(provider.url, *other) as two:
        caller, twin = Caller(one.url), Caller(two.url)
        with ThreadPoolExecutor(2) as pool:
            for _ in range(14):
                twin.messages, twin.steps = caller.messages, caller.steps
                reply, _ = pool.map(Caller.post, (caller, twin))
                assert provider.seen[-1].raw == provider.seen[-2].raw
                caller.advance(reply.json())


def test_a_slow_request_does_not_hold_up_another(proxy, monkeypatch):
    entered, release, read = threading.Event(), threading.Event(), proxy.engine._loader.log_of

    def slow_if_large(request):
        if "large" in str(request.body["messages"]):
            entered.set()
            assert release.wait(10)
        return read(request)

    monkeypatch.setattr(proxy.engine._loader, "log_of", slow_if_large)
    with ThreadPoolExecutor(1) as pool:
        large = pool.submit(Caller(proxy.url, name="large").post)
        assert entered.wait(10)
        assert "message_stop" in Caller(proxy.url).post(stream=True).text
        assert not large.done()
        release.set()
    assert json.loads(large.result().text)["type"] == "message"
