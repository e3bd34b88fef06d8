"""The tools that Satchel gives a model, for any door.

`tool` says what a tool is, `builtin` lists Satchel's own, and `recall` reads back what was hidden.
"""

from satchel.catalog.builtin.recall import Recall
from satchel.catalog.builtin.tool import TEXT, Tool, checked, in_thread, schema_of, whole_number

__all__ = ["TEXT", "Recall", "Tool", "checked", "in_thread", "schema_of", "whole_number"]
