"""What code search needs of a file: whole definitions, imports, and where a name is used."""

import re
from dataclasses import dataclass

from tree_sitter import Node

from satchel.text.syntax._imports import imports_in
from satchel.text.syntax._languages import parse, text_of
from satchel.text.syntax._outline import Symbol, clean, grammar_of, symbols_in

_WRAPPERS = (
    "decorated_definition",
    "export_statement",
    "lexical_declaration",
    "variable_declaration",
    "expression_statement",
    "type_declaration",
)
_LEADING = ("comment", "line_comment", "block_comment", "attribute_item", "decorator")
_LONGEST_LEAD = 60
_GO_RECEIVER = re.compile(r"(\w+)(?:\[.*\])?\s*\)$")


@dataclass(frozen=True)
class Definition:
    symbol: Symbol
    qualified: str
    """The name after those of its owners, as `Cart.total`."""
    first_line: int
    """Where its decorators and the comment above it begin."""


@dataclass(frozen=True)
class Structure:
    definitions: list[Definition]
    imports: list[str]


def language(path: str) -> str | None:
    """The programming language of a file with this name, if it is a known one."""
    grammar = grammar_of(path)
    return grammar.language if grammar else None


def structure(path: str, text: str) -> Structure:
    """The definitions of `outline`, and the imports, from one parse."""
    grammar = grammar_of(path)
    if grammar is None:
        return Structure([], [])
    text = clean(text)
    root = parse(grammar, text)
    lines = text.split("\n")
    definitions = []
    owners: list[str] = []
    for symbol, node in symbols_in(grammar, root, text):
        owners[symbol.depth :] = [_own_name(symbol, node)]
        definitions.append(Definition(symbol, ".".join(owners), _first_line(node, lines)))
    return Structure(definitions, imports_in(grammar, root))


def uses(path: str, text: str, name: str) -> list[int]:
    """The lines on which `name` is an identifier, other than as the name of its definition.

    Comments and strings do not count. Types are not resolved, so namesakes do.
    """
    grammar = grammar_of(path)
    if grammar is None or not name:
        return []
    text = clean(text)
    source = text.encode(errors="replace")
    wanted = name.encode(errors="replace")
    root = parse(grammar, text)
    defined = {s.line for s, _ in symbols_in(grammar, root, text) if s.name == name}
    lines = []
    for match in re.finditer(rb"(?<![\w$])" + re.escape(wanted) + rb"(?![\w$])", source):
        node = root.descendant_for_byte_range(*match.span())
        if not node or "identifier" not in node.type or node.text != wanted:
            continue
        line = node.start_point[0] + 1
        if line in defined:
            defined.remove(line)
        else:
            lines.append(line)
    return list(dict.fromkeys(lines))


def _own_name(symbol: Symbol, node: Node) -> str:
    if symbol.kind in ("impl", "type"):
        return re.split(r"[<\[]", symbol.name)[0]
    receiver = _GO_RECEIVER.search(text_of(node.child_by_field_name("receiver")))
    return f"{receiver[1]}.{symbol.name}" if receiver else symbol.name


def _first_line(node: Node, lines: list[str]) -> int:
    while node.parent and node.parent.type in _WRAPPERS:
        parent = node.parent
        if parent.type != "decorated_definition" and parent.start_point[0] != node.start_point[0]:
            break
        node = parent
    row = node.start_point[0]
    for _ in range(_LONGEST_LEAD):
        above = node.prev_named_sibling
        if node.parent and node.parent.start_byte == node.start_byte:
            above = above or node.parent.prev_named_sibling  # Python's comment precedes the block
        if not above or above.type not in _LEADING:
            break
        start, column = above.start_point
        end, end_column = above.end_point
        trails_code = bool(lines[start][:column].strip())
        if end - (end_column == 0) < row - 1 or trails_code:
            break
        node = above
        row = start
    return row + 1
