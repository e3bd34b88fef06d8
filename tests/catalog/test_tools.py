import json

import pytest

from satchel.base.errors import SatchelError
from satchel.catalog.tools import ToolIndex, render


def tool(name, description, server, **parameters):
    properties = {key: {"type": "string", "description": text} for key, text in parameters.items()}
    schema = {"type": "object", "properties": properties}
    return {"name": name, "description": description, "server": server, "input_schema": schema}


TOOLS = [
    tool("read_file", "Read the contents of a file.", "disk", path="Where it is"),
    tool("write_file", "Write text to a file.", "disk", path="Where to put it"),
    tool("list_directory", "List the entries of a directory.", "disk"),
    tool("createPullRequest", "Propose changes on GitHub.", "hub", reviewer="Who approves"),
    tool("open_page", "Navigate the browser.", "web", url="The address"),
    tool("tq", "查询城市的天气预报", "china"),
    tool("timetravel", "A game about history.", "fun"),
]


def names(found):
    return [tool.name for tool in found.tools]


@pytest.fixture
def index():
    return ToolIndex(TOOLS)


@pytest.fixture
def catalog(write):
    return write("tools.json", json.dumps({"tools": TOOLS}))


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("reading files", "read_file"),
        ("pull requests", "createPullRequest"),
        ("github", "createPullRequest"),
        ("who is the reviewer", "createPullRequest"),
        ("what is in this folder", "list_directory"),
        ("the broswer", "open_page"),
        ("go to https://example.org/a", "open_page"),
        ("明天北京天气怎么样", "tq"),
        ("weather", "tq"),
        ("写入文件", "write_file"),
        ("timetraveller", "timetravel"),
        ("listDirectory", "list_directory"),
        ("ＷＲＩＴＥ", "write_file"),
    ],
)
def test_the_best_tool_comes_first(index, query, best):
    assert names(index.search(query))[0] == best
    assert index.search(query.upper()) == index.search(query.lower())


def test_an_exact_name_comes_first_even_if_it_is_a_filler_word():
    index = ToolIndex(
        [{"name": "get_me", "description": "Get get"}, {"name": "get"}, {"name": "do"}]
    )
    assert names(index.search("GET")) == ["get", "get_me"]
    assert names(index.search("do")) == ["do"]


@pytest.mark.parametrize(
    "form",
    [
        lambda schema: {"name": "t", "inputSchema": schema, "description": None},
        lambda schema: {"name": "t", "input_schema": schema},
        lambda schema: {"type": "function", "name": "t", "parameters": schema},
        lambda schema: {"type": "function", "function": {"name": "t", "parameters": schema}},
    ],
)
def test_nested_parameters_are_searched_in_every_form(form):
    inner = {"properties": {"unit": {"anyOf": [{"enum": ["kelvin", 3]}, True]}}}
    definition = form({"properties": {"rows": {"items": inner}}})
    (found,) = ToolIndex([definition, *TOOLS]).search("kelvin").tools
    assert found.definition is definition


@pytest.mark.parametrize("method", ["search", "grep"])
def test_pages_follow_each_other(index, method):
    find = getattr(index, method)
    whole = find("disk", limit=10)
    pages = [find("disk", limit=2, offset=offset) for offset in (0, 2, 4)]
    assert [name for page in pages for name in names(page)] == names(whole)
    assert whole.total == 3
    assert "[1 more; continue at offset 2]" in render(pages[0])
    assert "past the last of 3" in render(pages[2])


def test_a_server_filters_and_may_come_from_the_name():
    index = ToolIndex([*TOOLS, {"name": "mcp__cloud__read_file"}])
    assert names(index.search("read file", server="Cloud")) == ["mcp__cloud__read_file"]
    assert names(index.grep("read", server="disk")) == ["read_file"]
    with pytest.raises(SatchelError, match="servers: china, cloud, disk"):
        index.search("read", server="dsk")


@pytest.mark.parametrize("query", ["bake sourdough", "", "transcode a podcast episode to text"])
def test_a_weak_result_says_so_and_lists_the_servers(index, query):
    text = render(index.search(query))
    assert text.startswith(("No tool matches", "Weak match"))
    assert text.endswith("china (1), disk (3), fun (1), hub (1), web (1)")


def test_a_good_result_gives_what_a_call_needs(index):
    heading, schema = render(index.search("read a file", limit=1)).split("\n")[:2]
    assert heading == "read_file (disk): Read the contents of a file."
    assert json.loads(schema.removeprefix("  input: ")) == TOOLS[0]["input_schema"]


def test_a_pattern_ranks_names_before_descriptions_before_parameters():
    tools = [tool("c", "", "", x="Moon"), tool("b", "the moon", ""), tool("MOON", "", "")]
    assert names(ToolIndex(tools).grep("mo+n$")) == ["MOON", "b", "c"]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("((a{9999}){9999}){9999}", "size limit"),
        ("(", "unclosed group"),
        ("(?=a)", "look-around"),
        ("a" * 501, "longer than"),
    ],
)
def test_a_bad_pattern_is_refused(pattern, cause):
    with pytest.raises(SatchelError, match=cause):
        ToolIndex([{"name": "a" * 80 + "!"}]).grep(pattern)


@pytest.mark.parametrize("pattern", ["^(a|aa)+$", "^(a+)+$", "(" * 40 + "a" + "+)" * 40 + "b"])
def test_a_pattern_that_would_backtrack_for_ever_is_answered(pattern):
    assert ToolIndex([{"name": "a" * 200 + "!"}]).grep(pattern).total == 0


def test_a_slow_pattern_is_stopped(index, monkeypatch):
    monkeypatch.setattr("satchel.catalog.tools._PATTERN_SECONDS", -1)
    with pytest.raises(SatchelError, match="takes too long"):
        index.grep("file")


def test_each_line_of_stdin_gets_one_line_of_json(satchel, catalog):
    lines = "\ufeffread\r\n\r\n天气\r\nzzz".encode()
    done = satchel("tools", "search", "--catalog", catalog, "--json", "--limit", 1, stdin=lines)
    assert done.stdout == '["read_file"]\n[]\n["tq"]\n[]\n'


def test_a_catalog_from_windows_reads_the_same(satchel, catalog, write):
    text = "\ufeff" + json.dumps({"tools": TOOLS}, indent=1, ensure_ascii=False)
    windows = write("windows.json", text.replace("\n", "\r\n\r\n"))
    clean, other = (satchel("tools", "search", "--catalog", c, "天气") for c in (catalog, windows))
    assert clean.stdout == other.stdout == "tq (china): 查询城市的天气预报\n"


def test_control_codes_do_not_reach_the_terminal(satchel, write):
    path = write("t.json", json.dumps([{"name": "ring\x07", "description": "a\x1b[2J \ud800"}]))
    done = satchel("tools", "search", "--catalog", path, "--regex", "^ring")
    assert done.stdout == "ring: a[2J \\ud800\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is not valid JSON"),
        ("[" * 100_000, "is not valid JSON"),
        ('{"tool": []}', 'no "tools" list'),
        ('{"tools": [3]}', "tool 1 is not a JSON object"),
        ('{"tools": [{"name": "a"}, {}]}', 'tool 2 has no "name"'),
        ('{"tools": [{"name": "a", "description": 3}]}', '"description" is not text'),
        ('{"tools": [{"name": "a", "inputSchema": [1]}]}', "schema is not a JSON object"),
    ],
    ids=range(7),
)
def test_a_bad_catalog_gets_one_line(satchel, write, content, cause):
    done = satchel("tools", "search", "--catalog", write("bad.json", content), "x")
    assert (done.status, done.stderr.count("\n")) == (2, 1)
    assert "bad.json" in done.stderr
    assert cause in done.stderr
