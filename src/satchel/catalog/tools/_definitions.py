"""Tool definitions as MCP, Anthropic and OpenAI write them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from satchel.base.errors import SatchelError
from satchel.text.jsonio import Json

_SCHEMA_KEYS = ("input_schema", "inputSchema", "parameters")
_SUBSCHEMA_KEYS = ("items", "prefixItems", "anyOf", "oneOf", "allOf", "additionalProperties")
_DEEPEST_SCHEMA = 12


@dataclass(frozen=True)
class IndexedTool:
    name: str
    description: str
    schema: Json
    server: str
    """The `server` field, or the prefix of a name like `mcp__server__tool`. May be empty."""
    definition: Json
    """The dict that the tool was read from."""

    def parameter_text(self) -> str:
        """The names, descriptions and allowed values of the parameters, one to a line."""
        return "\n".join(_schema_text(self.schema, 0))


def read_catalog(path: Path) -> list[Any]:
    """The `tools` list of a JSON file, which may also be a bare list or a JSON-RPC reply."""
    try:
        catalog = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise SatchelError(f"{path} is not JSON: {error}") from None
    if isinstance(catalog, dict) and isinstance(catalog.get("result"), dict):
        catalog = catalog["result"]
    tools = catalog.get("tools") if isinstance(catalog, dict) else catalog
    if not isinstance(tools, list):
        raise SatchelError(f'{path} has no "tools" list')
    return tools


def tool_from(definition: Any, number: int) -> IndexedTool:
    if not isinstance(definition, dict):
        raise SatchelError(f"tool {number} is not a JSON object")
    inner = definition.get("function")
    fields = inner if isinstance(inner, dict) else definition
    name = fields.get("name")
    if not isinstance(name, str) or not name.strip():
        raise SatchelError(f'tool {number} has no "name"')
    schema: Any = next((fields[key] for key in _SCHEMA_KEYS if fields.get(key)), {})
    description = fields.get("description") or fields.get("title") or ""
    server = definition.get("server") or _prefix(name)
    if not isinstance(schema, dict):
        raise SatchelError(f"tool {number} ({name!r}): its schema is not a JSON object")
    for key, value in (("description", description), ("server", server)):
        if not isinstance(value, str):
            raise SatchelError(f'tool {number} ({name!r}): "{key}" is not text')
    return IndexedTool(name, description, schema, server.strip(), definition)


def _prefix(name: str) -> str:
    server, seam, _ = name.removeprefix("mcp__").partition("__")
    return server if seam else ""


def _schema_text(schema: Any, depth: int) -> Iterator[str]:
    if depth > _DEEPEST_SCHEMA:
        return
    if isinstance(schema, list):
        for part in schema:
            yield from _schema_text(part, depth + 1)
    if not isinstance(schema, dict):
        return
    for key, value in schema.items():
        if key in ("description", "const") and isinstance(value, str):
            yield value
        elif key == "enum" and isinstance(value, list):
            yield from (choice for choice in value if isinstance(choice, str))
        elif key in ("properties", "$defs", "definitions") and isinstance(value, dict):
            yield from map(str, value)
            yield from _schema_text(list(value.values()), depth)
        elif key in _SUBSCHEMA_KEYS:
            yield from _schema_text(value, depth + 1)
