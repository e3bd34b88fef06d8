"""A file's definitions or headings, in order, each with its lines and its depth."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from posixpath import splitext

from tree_sitter import Node

from satchel.text import markdown
from satchel.text.syntax._languages import GRAMMARS, Grammar, matches, parse, text_of

# A function directly inside one of these is a method.
_OWNERS = ("class", "impl", "trait", "interface")
_MOST_CHARS = 1_000_000  # a syntax tree can take 200 bytes for each
_LONGEST_SIGNATURE = 160

_MARKDOWN = (".md", ".markdown", ".mdx")
_FRONT_MATTER = re.compile(r"---[ \t]*\n.*?^---[ \t]*$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Symbol:
    name: str
    kind: str
    """Such as function, method, class, struct, type, constant, test or heading."""
    line: int
    """The first line, counted from 1 by line feeds."""
    end_line: int
    """The last line, inclusive."""
    depth: int
    """How many other symbols enclose this one."""
    signature: str
    """The start of `line`, verbatim but for its indentation."""


def supported(path: str) -> bool:
    """Whether `outline` knows the language of a file with this name."""
    return _suffix(path) in GRAMMARS or _suffix(path) in _MARKDOWN


def outline(path: str, text: str) -> list[Symbol]:
    """The definitions or headings in `text`, which may be a fragment or hold syntax errors.

    `path` only names the language, and is not opened. An unknown language has no outline.
    Of a huge text, only the whole lines at its start are read.
    """
    text = clean(text)
    if len(text) > _MOST_CHARS:
        text = text[:_MOST_CHARS].rpartition("\n")[0]
    if _suffix(path) in _MARKDOWN:
        return _headings(text)
    grammar = grammar_of(path)
    if grammar is None:
        return []
    return [symbol for symbol, _ in symbols_in(grammar, parse(grammar, text), text)]


def clean(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def grammar_of(path: str) -> Grammar | None:
    return GRAMMARS.get(_suffix(path))


def symbols_in(grammar: Grammar, root: Node, text: str) -> Iterator[tuple[Symbol, Node]]:
    signatures = list(map(_signature, text.split("\n")))
    enclosing: list[tuple[int, str]] = []  # the end byte and kind of each open definition
    for node, name, kind in _definitions(grammar, root):
        while enclosing and enclosing[-1][0] < node.end_byte:
            enclosing.pop()
        is_member = enclosing and enclosing[-1][1] in _OWNERS
        if kind == "function" and is_member:
            kind = "method"
        first, last = _rows(node, name)
        title = text_of(name).strip("\"'`")
        yield Symbol(title, kind, first + 1, last + 1, len(enclosing), signatures[first]), node
        if kind not in ("constant", "variable") or first != last:
            enclosing.append((node.end_byte, kind))


def _suffix(path: str) -> str:
    return splitext(path)[1].lower()


def _definitions(grammar: Grammar, root: Node) -> list[tuple[Node, Node, str]]:
    """Each definition's node, the node of its name and its kind, outer before inner."""
    by_name: dict[int, tuple[Node, Node, str]] = {}
    found = matches(grammar, grammar.definitions, root)
    for _, captures in sorted(found, key=lambda match: match[0]):
        name = captures["name"][0]
        kind = next(key for key in captures if key != "name" and not key.startswith("_"))
        if not name.is_missing:
            by_name.setdefault(name.start_byte, (captures[kind][0], name, kind))
    return sorted(by_name.values(), key=lambda one: (one[0].start_byte, -one[0].end_byte))


def _rows(node: Node, name: Node) -> tuple[int, int]:
    """The first and last row, from 0. Annotations on rows of their own are not the start."""
    first = node.start_point[0]
    if node.child_count and node.children[0].type in ("modifiers", "decorator"):
        first = name.start_point[0]
    last, column = node.end_point
    return first, max(first, last - (column == 0))


def _signature(line: str) -> str:
    return line.strip()[:_LONGEST_SIGNATURE]


def _headings(text: str) -> list[Symbol]:
    """Each heading, reaching to the next one of its level or above."""
    lines = text.removesuffix("\n").split("\n")
    if front := _FRONT_MATTER.match(text):
        text = "\n" * front[0].count("\n") + text[front.end() :]
    symbols: list[Symbol] = []
    above: list[tuple[str, int]] = []  # the tag and index of each heading that is still open
    for block, title in pairwise(markdown.blocks(text)):
        is_heading = block.type == "heading_open" and block.level == 0  # not in a quote
        if not is_heading or not block.map:
            continue
        row = block.map[0]
        while above and above[-1][0] >= block.tag:
            _, index = above.pop()
            symbols[index] = replace(symbols[index], end_line=row)
        signature = _signature(lines[row])
        symbols.append(Symbol(title.content, "heading", row + 1, len(lines), len(above), signature))
        above.append((block.tag, len(symbols) - 1))
    return symbols
