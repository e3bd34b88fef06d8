"""The quick part of `benchmarks/fuzz.py`: odd input gives a result."""

import json
from random import Random

import pytest
from support.fuzzing import CLIENT, PARSERS

from satchel.formats.clients import calls
from satchel.formats.wire import WIRES, Events


@pytest.mark.parametrize("name", PARSERS)
@pytest.mark.breaks_the_cache("each damaged transcript is played anew under one id")
def test_a_parser_takes_odd_input(name):
    parser, random = PARSERS[name], Random(0)
    for _ in range(40):
        parser.parse(parser.noise(random, 1, 40))
        parser.parse(parser.shape(random).text(300))


def changes_of(tool, **arguments):
    return calls.action_of(tool, arguments, CLIENT).changes


def test_an_escaped_quote_does_not_hide_the_patch_in_a_script():
    script = r'/\"/.test(a); apply_patch("*** Begin Patch\n*** Delete File: a.py\n*** End Patch")'
    assert [change.path for change in changes_of("exec", input=script)] == ["a.py"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_stream_may_have_a_bom_any_line_end_and_a_null_text(line_end):
    delta = {"content": [{"type": "text", "text": None}, {"type": "text", "text": "北京"}]}
    stream = f"\ufeffdata: {json.dumps({'choices': [{'delta': delta}]})}{line_end * 2}".encode()
    events = Events(WIRES["chat"])
    assert events.feed(stream) == stream
    assert events.progress.text == "北京"
