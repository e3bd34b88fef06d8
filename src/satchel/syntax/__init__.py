"""The structure of source files, by tree-sitter. Grammars are imported on first use."""

from satchel.syntax._outline import outline, supported
from satchel.syntax._symbol import Symbol

__all__ = ["Symbol", "outline", "supported"]
