"""A file's definitions or headings, in order, each with its lines and its depth."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from posixpath import splitext
from typing import TYPE_CHECKING

from satchel.text.syntax._languages import GRAMMARS, Grammar, matches, parse, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

# A function directly inside one of these is a method.
_OWNERS = ("class", "impl", "trait", "interface")
_MOST_CHARS = 1_000_000  # a syntax tree can take 200 bytes for each
_LONGEST_SIGNATURE = 160

_MARKDOWN = (".md", ".markdown", ".mdx")
_HASHES = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r" {0,3}(=++|--++)\s*$")
_FENCE = re.compile(r"\s*+(?:[-*+] |\d++\. )?(`{3,}+(?!.*`)|~{3,}+)")
_NOT_A_PARAGRAPH = re.compile(r"\s*$|    |\t|\s*+(?:[-*+] |\d++[.)] |[>|<]|---)")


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
        return _headings(text.split("\n"))
    grammar = grammar_of(path)
    if grammar is None:
        return []
    return [symbol for symbol, _ in symbols_in(grammar, parse(grammar, text), text)]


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
        is_member = enclosing and enclosing[-1][1] in _OWNERS
        if kind == "function" and is_member:
            kind = "method"
        first, last = _rows(node, name)
        if first not in signatures:
            signatures[first] = _signature(lines[first])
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


def _headings(lines: list[str]) -> list[Symbol]:
    """Each heading, reaching to the next one of its level or above."""
    last_line = len(lines) - (not lines[-1])
    symbols: list[Symbol] = []
    above: list[tuple[int, int]] = []  # the level and index of each heading that is still open
    for number, level, title in _titles(lines):
        while above and above[-1][0] >= level:
            _, index = above.pop()
            symbols[index] = replace(symbols[index], end_line=number - 1)
        signature = _signature(lines[number - 1])
        symbols.append(Symbol(title, "heading", number, last_line, len(above), signature))
        above.append((level, len(symbols) - 1))
    return symbols


def _titles(lines: list[str]) -> Iterator[tuple[int, int, str]]:
    """The line number, level and title of each heading outside code and front matter."""
    fence = ""
    paragraph = 0  # how many lines of plain text lie directly above
    start = _front_matter(lines)
    for number, line in enumerate(lines[start:], start + 1):
        plain = paragraph
        paragraph = 0
        if fence:
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = ""
        elif match := _FENCE.match(line):
            fence = match[1]
        elif match := _HASHES.match(line):
            title = match[2].rstrip()
            bare = title.rstrip("#")
            yield number, len(match[1]), bare.rstrip() if bare.endswith(" ") else title
        elif plain == 1 and (match := _UNDERLINE.match(line)):
            yield number - 1, 1 if "=" in match[1] else 2, lines[number - 2].strip()
        elif not _NOT_A_PARAGRAPH.match(line):
            paragraph = plain + 1


def _front_matter(lines: list[str]) -> int:
    """The number of lines of YAML that open the text."""
    if lines[0].rstrip() != "---":
        return 0
    return next((n for n, line in enumerate(lines[1:], 2) if line.rstrip() == "---"), 0)
