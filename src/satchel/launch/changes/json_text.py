"""Edits JSON text in place, so that its layout, comments and trailing commas stay."""

import json
import re
from typing import Any

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

Key = tuple[str | int, ...]
_USUAL_INDENT = "  "


def load(text: str) -> dict[str, Any]:
    """Raises ValueError unless the text is an object or is blank."""
    return dict(_value(_Document(text).root))


def put(text: str, key: Key, value: Any) -> str:
    """The key's parent must exist. An index past the end of a list appends to it."""
    document = _Document(text)
    parent = document.at(key[:-1])
    if member := _member(parent, key[-1]):
        old = _value_node(member)
        return document.replaced((old.start_byte, old.end_byte, _dumps(value)))

    siblings = _members(parent)
    outer = document.indent_of_line(parent)
    on_own_lines = document.starts_line(siblings[-1]) if siblings else document.is_indented
    indent = document.indent_of_line(siblings[-1]) if siblings else outer + document.indent_step
    new = _dumps(value, document.indent_step if on_own_lines else None)
    if parent.type == "object":
        new = f"{_dumps(key[-1])}: {new}"
    if on_own_lines:
        new = f"\n{new}".replace("\n", f"\n{indent}")
    elif siblings:
        new = f" {new}"
    *inside, closing = parent.children
    end = inside[-1].end_byte
    if closing.start_point.row == inside[-1].end_point.row and on_own_lines and not siblings:
        new += f"\n{outer}"
    if inside[-1].type == "comment" and not on_own_lines:
        end = closing.start_byte  # or the comment would swallow it
    if not siblings:
        return document.replaced((end, end, new))
    if _comma_after(siblings[-1]):
        return document.replaced((end, end, f"{new},"))
    return document.replaced((siblings[-1].end_byte, siblings[-1].end_byte, ","), (end, end, new))


def remove(text: str, key: Key) -> str:
    document = _Document(text)
    parent = document.at(key[:-1])
    member = _member(parent, key[-1])
    siblings = _members(parent)
    assert member
    assert member.prev_sibling
    if len(parent.children) == len("{_}"):
        return document.replaced((parent.start_byte + 1, parent.end_byte - 1, ""))
    start = member.prev_sibling.end_byte
    if member.prev_sibling.type == "comment" and not document.ends_line(member):
        start = member.start_byte  # the line break that ends the comment stays
    spans = [(start, member.end_byte, "")]
    comma = _comma_after(member) or (_comma_after(siblings[-2]) if siblings[1:] else None)
    if comma:
        spans.append((comma.start_byte, comma.end_byte, ""))
    return document.replaced(*sorted(spans))


class _Document:
    """The text as a JavaScript expression, whose grammar has comments and trailing commas."""

    def __init__(self, text: str) -> None:
        self.source = b"(%s\n)" % (text if text.strip() else "{}\n").encode()
        program = Parser(Language(tree_sitter_javascript.language())).parse(self.source).root_node
        node = program
        for kind in ("expression_statement", "parenthesized_expression", "object"):
            if program.has_error or [child.type for child in _members(node)] != [kind]:
                json.loads(text)  # for its message, which names the line
                raise ValueError("it does not hold a JSON object")
            node = _members(node)[0]
        self.root = node
        first = next(iter(_members(node)), None)
        self.is_indented = first is None or self.starts_line(first)
        self.indent_step = (first and self.indent_of_line(first)) or _USUAL_INDENT

    def at(self, key: Key) -> Node:
        node = self.root
        for part in key:
            member = _member(node, part)
            assert member
            node = _value_node(member)
        return node

    def starts_line(self, node: Node) -> bool:
        return not self._line_before(node).strip()

    def ends_line(self, node: Node) -> bool:
        return not self.source[node.end_byte :].partition(b"\n")[0].strip(b", \t\r")

    def indent_of_line(self, node: Node) -> str:
        return re.split(r"\S", self._line_before(node))[0]

    def replaced(self, *spans: tuple[int, int, str]) -> str:
        """Each span is a start, an end and the new text. They are in order."""
        source = self.source
        for start, end, new in reversed(spans):
            source = source[:start] + new.encode() + source[end:]
        return source.decode().removeprefix("(").removesuffix("\n)")

    def _line_before(self, node: Node) -> str:
        return self.source[: node.start_byte].rpartition(b"\n")[2].decode()


def _members(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def _member(parent: Node, name: str | int) -> Node | None:
    """Of two members with one name, the later counts."""
    members = _members(parent)
    if isinstance(name, int):
        return members[name] if name < len(members) else None
    return next((member for member in reversed(members) if _name(member) == name), None)


def _comma_after(member: Node) -> Node | None:
    node = member.next_sibling
    while node and node.type == "comment":
        node = node.next_sibling
    return node if node and node.type == "," else None


def _name(pair: Node) -> Any:
    return _value(pair.child_by_field_name("key") or pair)


def _value_node(member: Node) -> Node:
    return member.child_by_field_name("value") or member


def _value(node: Node) -> Any:
    if node.type == "object":
        return {_name(pair): _value(_value_node(pair)) for pair in _members(node)}
    if node.type == "array":
        return [_value(item) for item in _members(node)]
    try:
        return json.loads(node.text or b"")
    except ValueError:
        raise ValueError(f"line {node.start_point.row + 1} is not JSON") from None


def _dumps(value: Any, indent: str | None = None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False)
