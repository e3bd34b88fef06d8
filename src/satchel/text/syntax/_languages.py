"""The languages, as data, and the one way to parse them.

`definitions` is a tree-sitter query. Each pattern captures a definition under the name of its
kind, and the definition's name as `@name`. A capture that starts with `_` only feeds a predicate.
Where two patterns capture the same name, the earlier one decides the kind.
"""

from dataclasses import dataclass
from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser, Query, QueryCursor

# A query slows with the square of the depth of the tree, and no outline needs more than this.
_DEEPEST = 200


@dataclass(frozen=True)
class Grammar:
    module: str
    definitions: str
    entry: str = "language"  # the module's function that returns the grammar

    @property
    def language(self) -> str:
        return self.module.removeprefix("tree_sitter_")


_PYTHON = """
(function_definition name: (_) @name) @function
(class_definition name: (_) @name) @class
(type_alias_statement left: (_) @name) @type
(module (expression_statement
  (assignment left: (identifier) @name (#match? @name "^_*[A-Z]")) @constant))
"""

_JAVASCRIPT = """
(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(class_declaration name: (_) @name) @class
(method_definition name: (_) @name) @method
(variable_declarator name: (identifier) @name
  value: [(arrow_function) (function_expression) (generator_function)]) @function
(variable_declarator name: (identifier) @name value: (class)) @class
(assignment_expression left: (member_expression) @name
  right: [(arrow_function) (function_expression)]) @function
(export_statement "default" @name value: [(arrow_function) (function_expression)]) @function
(export_statement "default" @name value: (class)) @class
(program (lexical_declaration "const" (variable_declarator name: (identifier) @name) @constant))
(export_statement (lexical_declaration (variable_declarator name: (identifier) @name) @constant))
(call_expression
  function: [(identifier) @_runner
             (member_expression object: (identifier) @_runner)
             (call_expression function: (member_expression object: (identifier) @_runner))]
  arguments: (arguments . [(string) (template_string)] @name)
  (#any-of? @_runner "describe" "it" "test" "suite")) @test
"""

_JAVASCRIPT_FIELDS = "(field_definition property: (_) @name value: (arrow_function)) @method"

_TYPESCRIPT = """
(public_field_definition name: (_) @name value: (arrow_function)) @method
(function_signature name: (_) @name) @function
(abstract_class_declaration name: (_) @name) @class
(abstract_method_signature name: (_) @name) @method
(interface_declaration name: (_) @name) @interface
(method_signature name: (_) @name) @method
(type_alias_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @enum
(internal_module name: (_) @name) @module
(module name: (_) @name) @module
"""

_GO = """
(function_declaration name: (_) @name) @function
(method_declaration name: (_) @name) @method
(method_elem name: (_) @name) @method
(type_spec name: (_) @name type: (struct_type)) @struct
(type_spec name: (_) @name type: (interface_type)) @interface
(type_spec name: (_) @name) @type
(type_alias name: (_) @name) @type
(source_file (const_declaration (const_spec name: (identifier) @name) @constant))
(source_file (var_declaration (var_spec name: (identifier) @name) @variable))
(source_file (var_declaration (var_spec_list (var_spec name: (identifier) @name) @variable)))
"""

_RUST = """
(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @function
(struct_item name: (_) @name) @struct
(union_item name: (_) @name) @struct
(enum_item name: (_) @name) @enum
(trait_item name: (_) @name) @trait
(impl_item type: (_) @name) @impl
(mod_item name: (_) @name) @module
(type_item name: (_) @name) @type
(const_item name: (_) @name) @constant
(static_item name: (_) @name) @constant
(macro_definition name: (_) @name) @macro
"""

_JAVA = """
(class_declaration name: (_) @name) @class
(record_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @interface
(annotation_type_declaration name: (_) @name) @interface
(enum_declaration name: (_) @name) @enum
(method_declaration name: (_) @name) @method
(constructor_declaration name: (_) @name) @method
(field_declaration (modifiers "static" "final")
  declarator: (variable_declarator name: (_) @name)) @constant
"""

_C_FUNCTION = "(function_declarator declarator: (identifier) @name)"
_C_FUNCTIONS = f"""[{_C_FUNCTION}
  (pointer_declarator declarator: [{_C_FUNCTION} (pointer_declarator declarator: {_C_FUNCTION})])]
"""
_C = f"""
(function_definition declarator: {_C_FUNCTIONS}) @function
(declaration declarator: {_C_FUNCTIONS}) @function
(struct_specifier name: (_) @name body: (_)) @struct
(union_specifier name: (_) @name body: (_)) @struct
(enum_specifier name: (_) @name body: (_)) @enum
(type_definition declarator: [
  (type_identifier) @name
  (pointer_declarator declarator: (type_identifier) @name)
  (function_declarator (parenthesized_declarator (pointer_declarator (type_identifier) @name)))
]) @type
(preproc_def name: (_) @name value: (_)) @constant
(preproc_function_def name: (_) @name) @macro
"""

_SUFFIXES = {
    "py pyi pyw": Grammar("tree_sitter_python", _PYTHON),
    "js jsx mjs cjs": Grammar("tree_sitter_javascript", _JAVASCRIPT + _JAVASCRIPT_FIELDS),
    "ts mts cts": Grammar(
        "tree_sitter_typescript", _JAVASCRIPT + _TYPESCRIPT, "language_typescript"
    ),
    "tsx": Grammar("tree_sitter_typescript", _JAVASCRIPT + _TYPESCRIPT, "language_tsx"),
    "go": Grammar("tree_sitter_go", _GO),
    "rs": Grammar("tree_sitter_rust", _RUST),
    "java": Grammar("tree_sitter_java", _JAVA),
    "c h": Grammar("tree_sitter_c", _C),
}

GRAMMARS = {f".{suffix}": grammar for key, grammar in _SUFFIXES.items() for suffix in key.split()}


def parse(grammar: Grammar, text: str) -> Node:
    """The root of the text's syntax tree. A parser holds state, so each call has its own."""
    return Parser(_language(grammar)).parse(text.encode(errors="replace")).root_node


def matches(grammar: Grammar, patterns: str, root: Node) -> list[tuple[int, dict[str, list[Node]]]]:
    """The number of the pattern and the captures, for each match."""
    cursor = QueryCursor(_query(grammar, patterns))
    cursor.set_max_start_depth(_DEEPEST)
    return cursor.matches(root)


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


@cache
def _query(grammar: Grammar, patterns: str) -> Query:
    return Query(_language(grammar), patterns)


@cache
def _language(grammar: Grammar) -> Language:
    return Language(getattr(import_module(grammar.module), grammar.entry)())
