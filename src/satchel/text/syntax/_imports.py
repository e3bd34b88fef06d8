"""What a file imports, spelt as its language spells it."""

from collections.abc import Iterator

from tree_sitter import Node

from satchel.text.syntax._languages import Grammar, matches, text_of

_JAVASCRIPT = """
(import_statement source: (string) @path)
(export_statement source: (string) @path)
(call_expression function: (import) arguments: (arguments . (string) @path))
(call_expression function: (identifier) @_call arguments: (arguments . (string) @path)
  (#eq? @_call "require"))
"""
_QUERIES = {
    "python": """
        (import_statement name: [(dotted_name) @path (aliased_import name: (_) @path)])
        (import_from_statement) @from
    """,
    "javascript": _JAVASCRIPT,
    "typescript": _JAVASCRIPT + "(import_require_clause source: (string) @path)",
    "go": "(import_spec path: (_) @path)",
    "rust": "(use_declaration argument: (_) @use) (mod_item name: (_) @mod !body)",
    "java": "(import_declaration) @java",
    "c": "(preproc_include path: (_) @path)",
}
_DEEPEST_USE = 20


def imports_in(grammar: Grammar, root: Node) -> list[str]:
    """The imports. Python's `from a import b` gives `a:b`, as only the files can tell what b is."""
    found: list[str] = []
    for _, captures in matches(grammar, _QUERIES[grammar.language], root):
        for node in captures.get("path", ()):
            found.append(text_of(node).strip("\"'`"))
        for node in captures.get("from", ()):
            module = text_of(node.child_by_field_name("module_name"))
            names = [
                n.child_by_field_name("name") or n for n in node.children_by_field_name("name")
            ]
            found += [f"{module}:{text_of(name)}" for name in names] or [module]
        for node in captures.get("java", ()):
            found.append(".".join(text_of(part) for part in node.named_children))
        for node in captures.get("mod", ()):
            found.append(f"self::{text_of(node)}")
        for node in captures.get("use", ()):
            found += [_from_file(path, node) for path in _rust_paths(node, 0)]
    return list(dict.fromkeys(filter(None, found)))


def _rust_paths(node: Node, depth: int) -> Iterator[str]:
    """`a::{b, c as d}` gives `a::b` and `a::c`."""
    if depth > _DEEPEST_USE:
        return
    if node.type == "use_list":
        for child in node.named_children:
            yield from _rust_paths(child, depth + 1)
    elif inner := node.child_by_field_name("list"):
        prefix = text_of(node.child_by_field_name("path"))
        yield from (f"{prefix}::{rest}" for rest in _rust_paths(inner, depth + 1))
    elif node.type == "use_as_clause":
        yield text_of(node.child_by_field_name("path"))
    elif not node.is_extra:
        yield text_of(node)


def _from_file(path: str, node: Node) -> str:
    """Inside `mod tests { … }`, `super` is the file itself."""
    parent = node.parent
    while parent and path.startswith("super::"):
        if parent.type == "mod_item":
            rest = path.removeprefix("super::")
            path = rest if rest.startswith("super::") else f"self::{rest}"
        parent = parent.parent
    return path
