import pytest

from satchel.context.facts.content import Content
from satchel.context.facts.passages import passages_of
from satchel.context.items import Change, FilePart, How, Hunk

LINES = tuple(f"the line with number {n}" for n in range(1, 41))


def known(*ranges):
    content = Content()
    for first, last in ranges:
        content.read(FilePart("a", first, LINES[first - 1 : last], last - first == 39), None)
    return content


def shape(content):
    return [(block.first, len(block.lines)) for block in content.blocks]


def replace(old, new, **options):
    return Change("a", How.REPLACE, old, new, **options)


def test_reads_that_touch_become_one_block():
    assert shape(known((20, 25), (1, 5), (6, 8), (23, 30))) == [(1, 8), (20, 11)]


def test_a_read_that_contradicts_the_known_lines_replaces_them_all():
    content = known((1, 5), (20, 25))
    assert not content.read(FilePart("a", 21, ("another line",)), None)
    assert shape(content) == [(21, 1)]


def test_an_edit_moves_the_lines_below_it_and_not_those_above():
    content = known((1, 3), (10, 12), (20, 25))
    assert content.change(replace("number 11", "number 11\nand one more"), None)
    assert shape(content) == [(1, 3), (10, 4), (21, 6)]


@pytest.mark.parametrize(("new", "first"), [("x", 20), ("x\ny", None)])
def test_an_edit_at_an_unknown_place_costs_the_numbers_only_if_it_adds_lines(new, first):
    content = known((1, 3), (20, 25))
    assert content.change(replace("number 11", new), None)
    assert shape(content) == [(1, 3), (first, 6)]


def test_an_edit_across_the_edge_of_a_block_takes_the_overlap_off_it():
    content = known((20, 25))
    content.change(replace("\n".join(LINES[23:27]), "a\nb\nc\nd"), None)
    assert shape(content) == [(20, 4)]


@pytest.mark.parametrize("old", ["no such text", "the line"])
def test_an_edit_that_is_absent_or_ambiguous_does_not_fit(old):
    content = known((1, 40))
    assert (content.change(replace(old, "x"), None), content.blocks) == (False, [])


def test_a_hunk_is_sought_after_its_anchor():
    content = Content()
    content.change(Change("a", How.WRITE, new="def f():\n    x\ndef g():\n    x\n"), None)
    content.change(Change("a", How.PATCH, hunks=(Hunk(("    x",), ("    y",), "def g():"),)), None)
    assert content.blocks[0].texts == ["def f():", "    x", "def g():", "    y"]


def test_hunks_of_a_file_that_is_known_in_part_follow_each_other():
    content = Content()
    content.read(FilePart("a", 5, ("}", "def g():", "}", "}")), None)
    hunks = (Hunk(("def g():",), ("def h():",)), Hunk(("}",), ("]",)))
    assert content.change(Change("a", How.PATCH, hunks=hunks), None)
    assert content.blocks[0].texts == ["}", "def h():", "]", "}"]


def starts(text):
    content = Content()
    content.change(Change("a", How.WRITE, new=text), None)
    return [passage.lines[0].text for passage in passages_of(content)]


def test_a_function_keeps_its_comment_its_blank_lines_and_its_closing_brace():
    function = "// {0} adds.\nfunc {0}() {{\n\ta := 1\n\n\treturn a\n}}\n\n"
    assert starts(function.format("f") + function.format("g")) == ["// f adds.", "// g adds."]


def test_a_long_class_is_split_into_its_methods():
    methods = "".join(f"    def m{n}(self):\n" + "        x = 1\n" * 20 + "\n" for n in range(4))
    assert starts(f"class A:\n{methods}") == [
        "class A:",
        *(f"    def m{n}(self):" for n in (1, 2, 3)),
    ]
