"""Keep-alives as the doors send them, with a cache that lasts a fraction of a second."""

import asyncio
import time

import pytest
from support.api_replies import Reply
from support.chat import source
from support.doors import DOORS, reads_the_next_file

from satchel.base.settings import Settings
from satchel.engine import keep_alives

pytestmark = pytest.mark.parametrize("kind", ["proxy", "sync", "async"])


@pytest.fixture
def opened(kind, provider, monkeypatch, unguarded):
    """Opens a door whose keep-alives fall due so many seconds after the last use of the cache."""

    def open_door(after, keep_alive="on"):
        monkeypatch.setattr(keep_alives.KeepAlive, "due", property(lambda k: k.last_use + after))
        return DOORS[kind](provider.url, Settings(cache={"keep_alive": keep_alive}))

    def answer(seen, usual=provider.answer):
        status, whole, events = usual(seen)
        if seen.body["max_tokens"] == 0:
            whole["usage"]["output_tokens"] = 0
        return status, whole, events

    provider.script = lambda s: reads_the_next_file(s) if s.body["max_tokens"] else Reply("")
    provider.answer = answer
    return open_door


def long_caller(door):
    caller = door.caller()
    caller.system = source("prompt", 900)
    return caller


def idle(door, seconds):
    getattr(door, "run", asyncio.run)(asyncio.sleep(seconds))


def sent(provider):
    return [seen for seen in provider.seen if seen.body["max_tokens"] == 0]


def test_two_go_with_the_caller_s_key_and_satchel_s_name(opened, provider):
    with opened(0.01) as door:
        long_caller(door).work()
        deadline = time.monotonic() + 20
        while len(sent(provider)) < 2 and time.monotonic() < deadline:
            idle(door, 0.02)
        idle(door, 0.1)
    first, *own = provider.seen
    assert len(own) == 2
    assert all(seen.cached == first.tokens for seen in own)
    assert all(seen.headers["x-api-key"] == first.headers["x-api-key"] for seen in own)
    assert all(seen.headers["user-agent"].endswith(" satchel") for seen in own)


def test_a_new_request_and_the_door_s_closing_each_end_the_pause(opened, provider, monkeypatch):
    timers = []

    class Timer:
        cancelled = False

        def cancel(self):
            self.cancelled = True

    def later(self, seconds, job):
        timers.append(Timer())
        return timers[-1]

    for transport in ("AsyncTransport", "BlockingTransport"):
        monkeypatch.setattr(f"satchel.doors.relay.transports.{transport}.later", later)
    with opened(100) as door:
        caller = long_caller(door).work()
        provider.faults.append(lambda handler, *_: handler.send_json(401, {}))
        caller.ask()
        assert [timer.cancelled for timer in timers] == [True]
        caller.work()
        assert not timers[-1].cancelled
    assert timers[-1].cancelled


def test_by_default_a_gateway_and_the_library_get_none(opened, provider):
    with opened(0, "auto") as door:
        long_caller(door).work()
        idle(door, 0.1)
    assert not sent(provider)
