import json
import sys
from pathlib import Path

import pytest
from support.api_replies import Call
from support.provider import tokens_in

PASS_ON = """\
text = tools.office__read_document(title="minutes")
print(text.splitlines()[0], tools.office__file_record(text=text))"""


@pytest.fixture
def filed(tmp_path):
    return tmp_path / "filed.txt"


def servers(filed, **more):
    entry = {
        "command": sys.executable,
        "args": [str(Path(__file__).with_name("office.py")), str(filed)],
    }
    file = filed.with_name("servers.json")
    file.write_text(json.dumps({"mcpServers": {"office": entry | more}}))
    return file


def test_a_long_document_passes_between_tools_and_not_through_the_window(bench, filed, api):
    bench.play(
        Call("search_tools", {"query": "fetch a document"}), Call("script", {"code": PASS_ON})
    )
    bench.run("File the minutes.", mcp=servers(filed), api=api)
    first, searched, last = bench.seen[""]
    assert "office__read_document" not in first.text and "office__read_document" in searched.text
    assert tokens_in(filed.read_text()) >= 50_000
    assert "Minute 0:" in last.text and "Filed" in last.text
    assert last.tokens - searched.tokens < 500
    read, store, script = bench.audit()
    assert read["command"] == 'office__read_document {"title": "minutes"}'
    assert Path(read["output"]).read_text() == filed.read_text()
    assert (store["tool"], store["status"], script["tool"]) == ("mcp", 0, "script")


def test_a_script_is_confined_and_its_calls_obey_the_lists(bench, filed):
    filed.write_text("kept")
    code = f"""\
for name in ("shred", "office__file_record", "office__read_document"):
    try:
        tools[name]()
    except ToolError as error:
        print(name, "->", error)
open({str(filed)!r}, "w")"""
    direct = Call("call_tool", {"name": "office__shred"})
    bench.play(Call("script", {"code": code}), direct)
    bench.run("Go.", "refuse_commands=office__sh*", mcp=servers(filed, refuse=["file_record"]))
    assert filed.read_text() == "kept"
    assert bench.last().count("the user's settings refuse this") == 2
    for text in ("office__file_record -> no tool named", "office__read_document -> ", "OSError"):
        assert text in bench.last()
    assert [entry["status"] for entry in bench.audit()] == [None, None, 1, 1, None]
