"""What the provider can do wrong. Each test runs through the proxy, the library and the agent."""

import threading

import pytest
from support import api_replies
from support.chat import WIRE_NAMES
from support.provider import Handler

from satchel.doors.relay import relay, reply

each_wire = pytest.mark.parametrize("wire", WIRE_NAMES)
TOO_LONG = api_replies.error("messages", "prompt is too long")
TOO_LONG_IN_A_STREAM = {
    "type": "response.failed",
    "response": {"status": "failed", "error": {"code": "context_length_exceeded", "message": "No"}},
}


def answers(status, body):
    return lambda handler, *_: handler.send_json(status, body)


def refuses_in_the_stream(handler, seen, events):
    handler.send_events([events[0], TOO_LONG_IN_A_STREAM])


def went_again(door):
    return any("went again" in notice for notice in door.notices)


@each_wire
def test_too_long_gets_a_deeper_cut_and_the_lesson_is_kept(open_door, provider, wire):
    provider.window = 14_000
    with open_door() as door:
        caller = door.caller(wire)
        while not provider.refused:
            assert caller.ask() == ""
            caller.work()
        assert went_again(door)
    restarted = open_door().caller(wire)
    restarted.messages, restarted.steps = caller.messages, caller.steps
    restarted.work(24)
    # This refusal names no window on Responses, so there the lesson takes two.
    assert provider.refused == ["too long"] * (2 if wire == "responses" else 1)


def test_a_window_that_the_provider_named_holds_for_new_conversations(open_door, provider):
    provider.window = 14_000
    door = open_door()
    door.caller(name="first").work(9)
    door.caller(name="second").work(9)
    assert provider.refused == ["too long"]


@pytest.mark.parametrize(
    "fault",
    [
        refuses_in_the_stream,
        answers(400, api_replies.too_long("responses", 0, 0)),
        answers(413, ""),
    ],
    ids=["in the stream", "400", "413"],
)
def test_too_long_is_overcome_unseen(open_door, provider, monkeypatch, fault):
    monkeypatch.setattr(reply, "HOLD_SECONDS", 30)
    door = open_door()
    caller = door.caller("responses").work(8)
    provider.faults.append(fault)
    assert caller.ask() == ""
    assert provider.seen[-1].tokens < 0.6 * provider.seen[-2].tokens
    assert any("went again after a deeper cut" in notice for notice in door.notices)
    assert door.totals.requests == 9


def test_a_refusal_after_the_hold_makes_the_caller_s_retry_smaller(
    open_door, provider, kind, monkeypatch
):
    released, hold_opening = threading.Event(), reply.RelayedReply.hold_opening

    async def hold_and_tell(self):
        await hold_opening(self)
        released.set()

    def late(events):
        yield events[0]
        released.wait(20)
        yield TOO_LONG_IN_A_STREAM

    door = open_door()
    caller = door.caller("responses").work(8)
    monkeypatch.setattr(reply, "HOLD_SECONDS", 0)
    monkeypatch.setattr(reply.RelayedReply, "hold_opening", hold_and_tell)
    provider.faults.append(lambda handler, _, events: handler.send_events(late(events)))
    if kind != "agent":  # which retries by itself
        assert "context_length_exceeded" in caller.ask()
    assert caller.ask() == ""
    assert len(provider.seen) == 10
    assert provider.seen[-1].tokens < 0.6 * provider.seen[-2].tokens
    assert not went_again(door)


def test_a_second_refusal_is_overcome_too(open_door, provider):
    caller = open_door().caller().work(16)
    provider.faults.extend([answers(400, TOO_LONG)] * 2)
    assert caller.ask() == ""
    first, second, third = list(provider.seen)[16:]
    assert first.tokens > second.tokens > third.tokens


@pytest.mark.parametrize("words", ["prompt is too long", "Bad request."])
def test_a_refusal_that_no_view_cures_is_the_caller_s_and_changes_nothing(door, provider, words):
    caller = door.caller().work(5)
    before = provider.seen[-1]
    provider.next_fault = lambda seen: answers(400, api_replies.error("messages", words))
    assert words in caller.ask()
    assert len(provider.seen) <= 5 + relay.MOST_SENDS
    del provider.next_fault
    assert caller.ask() == ""
    assert provider.seen[-1].extends(before)
    assert not went_again(door)


@each_wire
def test_a_refusal_in_unknown_words_is_overcome(open_door, provider, wire):
    caller = open_door().caller(wire).work(8)
    provider.faults.append(answers(422, "请求无法处理"))
    assert caller.ask() == ""
    assert provider.seen[-1].tokens < provider.seen[-2].tokens


def test_a_request_that_cannot_be_cut_is_sent_once(door, provider):
    provider.window = 10
    assert "prompt is too long" in door.caller().ask()
    assert provider.refused == ["too long"]
    assert not went_again(door)


def test_void_thinking_gets_a_retry_without_it_and_the_lesson_is_kept(door, provider):
    provider.binds_thinking = True  # though this model is not known to
    door.caller(model="house-model").work(25)
    assert door.totals.cuts > 2
    assert len(provider.refused) == 1
    assert "bound to a different conversation" in provider.refused[0]
    assert any("without earlier thinking" in notice for notice in door.notices)


def test_another_error_is_the_caller_s_and_gets_no_receipt(door, provider):
    provider.faults.append(answers(401, api_replies.error("messages", "who are you")))
    assert "who are you" in door.caller().ask()
    assert (len(provider.seen), door.totals.requests) == (1, 0)


@each_wire
@pytest.mark.parametrize("ending", [b"0\r\n\r\n", b""], ids=["cleanly", "abruptly"])
def test_a_stream_that_stops_early_ends_in_an_error(door, provider, wire, ending):
    def stop_mid_event(handler, seen, events):
        handler.send_events(events[:1], finish=False)
        handler.wfile.write(b'9\r\ndata: {"t\r\n' + ending)

    provider.faults.extend([stop_mid_event] * 2)  # the agent tries twice
    assert "cut off" in door.caller(wire).ask()
    assert door.totals.requests == 0


def drops(handler, *_):
    handler.close_connection = True


def resets_uploads_over(limit, monkeypatch):
    """The provider then closes with the body unread, which resets the connection."""
    answer = Handler.do_POST

    def post(handler):
        is_too_large = int(handler.headers["content-length"]) > limit
        return drops(handler) if is_too_large else answer(handler)

    monkeypatch.setattr(Handler, "do_POST", post)


def test_a_server_that_resets_a_large_upload_gets_a_smaller_view(open_door, provider, monkeypatch):
    resets_uploads_over(60_000, monkeypatch)
    door = open_door()
    door.caller().work(16)
    assert door.totals.requests == 16
    assert went_again(door)


def test_one_dropped_connection_costs_no_cut(open_door, provider):
    caller = open_door().caller().work(12)
    provider.faults.append(drops)
    assert caller.ask() == ""
    assert provider.seen[-1].raw == provider.seen[-2].raw


@pytest.mark.parametrize("kind", ["proxy"])
@pytest.mark.parametrize(("steps", "seconds"), [(1, 20), (12, 0)], ids=["small", "late"])
def test_a_drop_that_is_not_for_size_is_the_caller_s(
    open_door, provider, monkeypatch, steps, seconds
):
    caller = open_door().caller().work(steps)
    monkeypatch.setattr(relay, "_UPLOAD_SECONDS", seconds)
    provider.faults.append(drops)
    assert "no complete answer" in caller.ask()
    assert len(provider.seen) == steps + 1
