"""The quick part of `benchmarks/fuzz.py`: odd input gives a result."""

import json
from random import Random

import pytest
from support.fuzzing import CLIENT, PARSERS

from satchel.clients import calls
from satchel.context.facts.content import Content
from satchel.context.items import Change, How, Hunk, Risk
from satchel.wire import WIRES, Events


@pytest.mark.parametrize("name", PARSERS)
def test_a_parser_takes_odd_input(name):
    parser, random = PARSERS[name], Random(0)
    for _ in range(40):
        parser.parse(parser.noise(random, 1, 40))
        parser.parse(parser.shape(random).text(300))


def changes_of(tool, **arguments):
    return calls.action_of(tool, arguments, CLIENT).changes


def test_a_long_here_document_is_read_whole_with_what_follows_it():
    body = "a line of the file\n" * 20_000
    written, removed = changes_of("bash", command=f"cat > a.py <<'END'\n{body}END\nrm b.py")
    assert (written.new, removed.path) == (body, "b.py")


def test_the_unread_rest_of_a_long_command_may_change_files():
    command = f"echo {'a' * 200_000}; rm b.py"
    assert calls.action_of("bash", {"command": command}, CLIENT).risk is Risk.POSSIBLE


def test_a_variable_that_keeps_doubling_stays_small():
    [removed] = changes_of("bash", command="a=b;" + "a=$a$a;" * 25 + "rm c.py")
    assert removed.path == "c.py"
    action = calls.action_of("bash", {"command": "a=b;" + "a=$a$a;" * 25 + "make $a"}, CLIENT)
    assert len(action.program) < 1_000_000


def test_an_escaped_quote_does_not_hide_the_patch_in_a_script():
    script = r'/\"/.test(a); apply_patch("*** Begin Patch\n*** Delete File: a.py\n*** End Patch")'
    assert [change.path for change in changes_of("exec", input=script)] == ["a.py"]


@pytest.mark.parametrize(
    "change",
    [
        Change("a", How.REPLACE, "old", "new\nmore", everywhere=True),
        Change("a", How.PATCH, hunks=(Hunk(("old",), ("new", "more"), ""),) * 5_000),
    ],
)
def test_thousands_of_places_are_edited(change):
    content = Content()
    content.change(Change("a", How.WRITE, new="kept\nold\n" * 5_000), "write")
    assert content.change(change, "edit")
    lines = [("kept", "write"), ("new", "edit"), ("more", "edit")]
    assert content.blocks[0].lines == lines * 5_000


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_stream_may_have_a_bom_any_line_end_and_a_null_text(line_end):
    delta = {"content": [{"type": "text", "text": None}, {"type": "text", "text": "北京"}]}
    stream = f"\ufeffdata: {json.dumps({'choices': [{'delta': delta}]})}{line_end * 2}".encode()
    events = Events(WIRES["chat"])
    assert events.feed(stream) == stream
    assert events.progress.text == "北京"
