from zlib import crc32

import pytest
from botocore.eventstream import EventStreamBuffer
from hypothesis import given, settings
from hypothesis import strategies as st
from support.api_replies import Reply, messages_reply
from support.clouds import event_frame, prelude

from satchel.formats.wire import WIRES
from satchel.formats.wire.aws_frames import MAX_FRAME_BYTES, AwsFrames

EVENTS = messages_reply(Reply("你好"), 1, "claude-opus-5-6", 900, 0, None)[1]
FIRST, STREAM = event_frame(EVENTS[0]), b"".join(map(event_frame, EVENTS))


def as_botocore_reads(raw):
    buffer = EventStreamBuffer()
    buffer.add_data(raw)
    return list(buffer)


@pytest.mark.parametrize("size", [1, 7, len(STREAM)])
def test_frames_pass_unchanged_however_they_are_split(size):
    follower = AwsFrames(WIRES["messages"])
    passed = [follower.feed(STREAM[at : at + size]) for at in range(0, len(STREAM), size)]
    assert b"".join(passed) + follower.end("the end") == STREAM
    assert (follower.progress.text, follower.progress.usage.prompt) == ("你好", 900)


def test_headers_that_are_not_text_are_stepped_over():
    follower = AwsFrames(WIRES["messages"])
    raw = event_frame(
        EVENTS[0], more_headers=b"\x01a\x00\x01t\x08" + bytes(8) + b"\x01b\x06\0\1\xff"
    )
    assert follower.feed(raw) == raw
    assert follower.begun


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (b"<html>Bad gateway</html>", "whose length fails its checksum"),
        (prelude(MAX_FRAME_BYTES + 1, 0), "over the limit of 25 MB"),
        (prelude(0, 0), "too short for its headers"),
        (prelude(20, 900), "too short for its headers"),
        (FIRST[:-9] + b"damaged!!", "that fails its checksum"),
    ],
    ids=range(5),
)
def test_a_bad_frame_ends_the_stream_at_once_with_its_cause(bad, words):
    follower = AwsFrames(WIRES["messages"])
    good, error = as_botocore_reads(follower.feed(FIRST + bad))
    assert (good.headers[":message-type"], error.headers[":message-type"]) == ("event", "exception")
    assert words in error.payload.decode()
    assert follower.is_broken and not follower.progress.finished


@settings(max_examples=60)
@given(st.integers(0, len(STREAM) - 1), st.binary(max_size=20))
def test_whatever_comes_the_client_gets_whole_frames_and_an_ending(at, noise):
    follower = AwsFrames(WIRES["messages"])
    passed = follower.feed(STREAM[:at] + noise)
    passed += b"" if follower.is_broken else follower.end("the stream ended early")
    assert passed == STREAM or b"was cut off" in as_botocore_reads(passed)[-1].payload


def test_an_error_is_read_from_among_headers_of_other_types():
    follower = AwsFrames(WIRES["messages"])
    head = b"\x01t\x08" + bytes(8) + b"\x0d:message-type\x07\0\5error"
    head += b"\x0b:error-code\x07\0\4Busy\x0e:error-message\x07\0\5Later"
    raw = prelude(16 + len(head), len(head)) + head
    raw += crc32(raw).to_bytes(4)
    assert as_botocore_reads(follower.feed(raw))[0].headers[":error-code"] == "Busy"
    assert follower.progress.error == "Busy: Later"
