"""The structure of source files, by tree-sitter. Grammars are imported on first use."""

from satchel.text.syntax._outline import Symbol, outline, supported
from satchel.text.syntax._structure import Definition, Structure, language, structure, uses
