"""Requests for the model's note, as each door sends them."""

import asyncio
import select
import threading
import time

import pytest
from support.api_replies import Reply
from support.doors import reads_the_next_file
from support.notes import NOTE, asks_for_a_note

from satchel.base import paths
from satchel.doors.relay import relay


@pytest.fixture
def start(open_door, provider):
    provider.script = lambda seen: (
        Reply(NOTE) if asks_for_a_note(seen) else reads_the_next_file(seen)
    )
    return lambda **context: open_door(max_context_tokens=24_000, **context).caller()


def work_until(caller, is_so):
    """Each step leaves a moment, in which a door with an event loop runs its timers."""
    for _ in range(60):
        if is_so():
            return
        caller.work()
        getattr(caller.door, "run", asyncio.run)(asyncio.sleep(0.02))
    raise AssertionError("it never came to that")


def wait_until(caller, is_so):
    deadline = time.monotonic() + 20
    while not is_so():
        assert time.monotonic() < deadline
        getattr(caller.door, "run", asyncio.run)(asyncio.sleep(0.02))


def is_stored():
    return any(b"Keep one ledger" in file.read_bytes() for file in paths.home().glob("*.db*"))


def test_requests_go_on_beside_a_note_and_the_cut_follows_it(start, provider):
    has_begun, may_end = threading.Event(), threading.Event()

    def slowly(handler, seen, events):
        has_begun.set()
        may_end.wait(30)
        handler.send_events(events)

    provider.next_fault = lambda seen: asks_for_a_note(seen) and slowly
    caller = start(summary_model="same")
    work_until(caller, has_begun.is_set)
    caller.work(5)
    assert caller.door.totals.cuts == 0
    may_end.set()
    wait_until(caller, is_stored)
    assert caller.work().door.totals.cuts == 1
    assert (sum(map(asks_for_a_note, provider.seen)), provider.refused) == (1, [])


def test_notes_are_the_default_except_in_the_library(start, provider, kind):
    caller = start(summary_model=None)
    work_until(caller, lambda: caller.door.totals.cuts)
    assert any(map(asks_for_a_note, provider.seen)) is (kind in ("proxy", "agent"))


@pytest.mark.parametrize("kind", ["proxy", "sync"])
@pytest.mark.parametrize(
    "login", [{"authorization": "Bearer sk-ant-oat01-dummy"}, {"chatgpt-account-id": "one"}]
)
def test_on_a_subscription_none_is_asked_for(start, provider, login):
    caller = start(summary_model="same")
    while not caller.door.totals.cuts:
        caller.options = {"headers": caller.headers | login}
        caller.work()
    assert not any(map(asks_for_a_note, provider.seen))


@pytest.mark.parametrize("silent", ["from the start", "after the head", "never, but endless"])
def test_a_note_has_a_time_limit(start, provider, monkeypatch, silent):
    def stall(handler, seen, events):
        if silent != "from the start":
            handler.send_events(events[:1], finish=False)
        while not select.select([handler.connection], [], [], 0.02)[0]:
            if silent == "never, but endless":
                handler.wfile.write(b"3\r\n:\n\n\r\n")

    monkeypatch.setattr(relay, "OWN_CALL_SECONDS", 0.1)
    provider.next_fault = lambda seen: asks_for_a_note(seen) and stall
    caller = start(summary_model="same")
    work_until(caller, lambda: caller.door.totals.cuts)
    assert any("note failed" in notice for notice in caller.door.notices)
    assert not is_stored()


@pytest.mark.parametrize("kind", ["proxy", "sync", "async"])
def test_a_note_does_not_take_the_caller_s_idempotency_key(start, provider):
    caller = start(summary_model="same")
    while not any(map(asks_for_a_note, provider.seen)):
        caller.options = {"headers": caller.headers | {"idempotency-key": "once"}}
        caller.work()
    assert all(("idempotency-key" in s.headers) != asks_for_a_note(s) for s in provider.seen)
