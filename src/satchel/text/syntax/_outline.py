"""A file's definitions, in order, each with its lines and its depth."""

from __future__ import annotations

from collections.abc import Iterator
from posixpath import splitext
from typing import TYPE_CHECKING

from satchel.text.syntax import _markdown
from satchel.text.syntax._languages import GRAMMARS, Grammar, matches, parse, text_of
from satchel.text.syntax._symbol import Symbol, signature_of

if TYPE_CHECKING:
    from tree_sitter import Node

# A function directly inside one of these is a method.
_OWNERS = ("class", "impl", "trait", "interface")
_MOST_CHARS = 1_000_000  # a syntax tree can take 200 bytes for each


def supported(path: str) -> bool:
    """Whether `outline` knows the language of a file with this name."""
    return _suffix(path) in GRAMMARS or _suffix(path) in _markdown.SUFFIXES


def outline(path: str, text: str) -> list[Symbol]:
    """The definitions or headings in `text`, which may be a fragment or hold syntax errors.

    `path` only names the language, and is not opened. An unknown language has no outline.
    Of a huge text, only the whole lines at its start are read.
    """
    text = clean(text)
    if len(text) > _MOST_CHARS:
        text = text[:_MOST_CHARS].rpartition("\n")[0]
    if _suffix(path) in _markdown.SUFFIXES:
        return _markdown.headings(text.split("\n"))
    grammar = grammar_of(path)
    if grammar is None:
        return []
    root = parse(grammar, text.encode(errors="replace")).root_node
    return [symbol for symbol, _ in symbols_in(grammar, root, text)]


def clean(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def grammar_of(path: str) -> Grammar | None:
    return GRAMMARS.get(_suffix(path))


def symbols_in(grammar: Grammar, root: Node, text: str) -> Iterator[tuple[Symbol, Node]]:
    lines = text.split("\n")
    signatures: dict[int, str] = {}  # minified code has thousands of definitions on one line
    enclosing: list[tuple[int, str]] = []  # the end byte and kind of each open definition
    for node, name, kind in _definitions(grammar, root):
        while enclosing and enclosing[-1][0] < node.end_byte:
            enclosing.pop()
        if kind == "function" and enclosing and enclosing[-1][1] in _OWNERS:
            kind = "method"
        first, last = _rows(node, name)
        if first not in signatures:
            signatures[first] = signature_of(lines[first])
        title = text_of(name).strip("\"'`")
        yield Symbol(title, kind, first + 1, last + 1, len(enclosing), signatures[first]), node
        if kind not in ("constant", "variable") or first != last:
            enclosing.append((node.end_byte, kind))


def _suffix(path: str) -> str:
    return splitext(path)[1].lower()


def _definitions(grammar: Grammar, root: Node) -> list[tuple[Node, Node, str]]:
    """Each definition's node, the node of its name and its kind, outer before inner."""
    by_name: dict[int, tuple[Node, Node, str]] = {}
    for _, captures in sorted(
        matches(grammar, grammar.definitions, root), key=lambda match: match[0]
    ):
        name = captures["name"][0]
        kind = next(key for key in captures if key != "name" and not key.startswith("_"))
        if not name.is_missing:
            by_name.setdefault(name.start_byte, (captures[kind][0], name, kind))
    return sorted(by_name.values(), key=lambda found: (found[0].start_byte, -found[0].end_byte))


def _rows(node: Node, name: Node) -> tuple[int, int]:
    """The first and last row, from 0. Annotations on rows of their own are not the start."""
    first = node.start_point[0]
    if node.child_count and node.children[0].type in ("modifiers", "decorator"):
        first = name.start_point[0]
    last, column = node.end_point
    return first, max(first, last - (column == 0))
