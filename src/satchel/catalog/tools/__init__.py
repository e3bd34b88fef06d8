"""Search over tool definitions."""

from satchel.catalog.tools._definitions import IndexedTool, read_catalog
from satchel.catalog.tools._index import Found, ToolIndex
from satchel.catalog.tools._render import render

__all__ = ["Found", "IndexedTool", "ToolIndex", "read_catalog", "render"]
