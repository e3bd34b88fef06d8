"""The tools that Satchel gives a model. `tool` says what one is, and `project` lists them."""

from satchel.catalog.builtin.project import project_tools
from satchel.catalog.builtin.tool import TEXT, Tool, checked, in_thread, schema_of, whole_number

__all__ = ["TEXT", "Tool", "checked", "in_thread", "project_tools", "schema_of", "whole_number"]
