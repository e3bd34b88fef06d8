"""Search over tool definitions, as MCP, Anthropic and OpenAI write them, a page at a time."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema

from satchel.base.errors import SatchelError
from satchel.catalog.embedding import Embedder
from satchel.catalog.ranking import Document, Ranker
from satchel.catalog.reading import read_json
from satchel.text.clip import encodable, listed, one_line, printable
from satchel.text.jsonio import Json

_SCHEMA_KEYS = ("input_schema", "inputSchema", "parameters")
_SUBSCHEMA_KEYS = ("items", "prefixItems", "anyOf", "oneOf", "allOf", "additionalProperties")
_DEEPEST_SCHEMA = 12
_LONGEST_PATTERN = 500
_LONGEST_MATCHED = 10_000
_PATTERN_SECONDS = 2.0
_MOST_SERVERS = 100


@dataclass(frozen=True)
class IndexedTool:
    name: str
    description: str
    schema: Json
    server: str
    """The `server` field, or the prefix of a name like `mcp__server__tool`. May be empty."""
    definition: Json
    """The dict that the tool was read from."""


@dataclass(frozen=True)
class Found:
    tools: list[IndexedTool]
    """One page, best first."""
    total: int
    offset: int
    weak: bool
    """Nothing matched, or the best tool matched too little of the query to be trusted."""
    servers: dict[str, int]
    """Every server in the catalog, with its number of tools."""


class ToolIndex:
    def __init__(self, definitions: Iterable[Any], embedder: Embedder | None = None) -> None:
        self.tools = [_tool_from(entry, number) for number, entry in enumerate(definitions, 1)]
        self.servers = dict(sorted(Counter(t.server for t in self.tools if t.server).items()))
        self._embedder = embedder
        self._documents = list(map(_document, self.tools))

    def search(
        self, query: str, *, limit: int = 5, offset: int = 0, server: str | None = None
    ) -> Found:
        """The tools that best fit some words. A tool's exact name puts it first."""
        best, weak = self._ranker.rank(query, set(self._on(server)))
        return self._page(best, limit, offset, weak=weak)

    def grep(
        self, pattern: str, *, limit: int = 5, offset: int = 0, server: str | None = None
    ) -> Found:
        """The tools that match in any letter case: by name, then description, then parameters."""
        is_match = _matcher(pattern)
        deadline = time.monotonic() + _PATTERN_SECONDS
        fields = {}  # the first that matches, by tool
        for at in self._on(server):
            if time.monotonic() > deadline:
                raise SatchelError("the pattern takes too long to match; make it simpler")
            matches = list(map(is_match, self._documents[at]))
            if any(matches):
                fields[at] = matches.index(True)
        return self._page(sorted(fields, key=fields.__getitem__), limit, offset, weak=not fields)

    def _page(self, best: list[int], limit: int, offset: int, *, weak: bool) -> Found:
        if limit < 1 or offset < 0:
            raise SatchelError("the limit must be at least 1, and the offset at least 0")
        page = [self.tools[at] for at in best[offset : offset + limit]]
        return Found(page, len(best), offset, weak, self.servers)

    @cached_property
    def _ranker(self) -> Ranker:
        return Ranker(self._documents, self._embedder)

    def _on(self, server: str | None) -> Sequence[int]:
        if not server:
            return range(len(self.tools))
        wanted = server.strip().casefold()
        found = [at for at, tool in enumerate(self.tools) if tool.server.casefold() == wanted]
        if not found:
            known = one_line(", ".join(self.servers), 1000) or "none"
            raise SatchelError(f"there is no server {server!r}; servers: {known}")
        return found


def read_catalog(path: Path) -> list[Any]:
    """The `tools` list of a JSON file, which may also be a bare list or a JSON-RPC reply."""
    catalog = read_json(path)
    if isinstance(catalog, dict) and isinstance(catalog.get("result"), dict):
        catalog = catalog["result"]
    tools = catalog.get("tools") if isinstance(catalog, dict) else catalog
    if not isinstance(tools, list):
        raise SatchelError(f'{path} has no "tools" list')
    return tools


def render(found: Found, *, schemas: bool = True) -> str:
    """The page as text: with `schemas` all that a call needs, else a short line for each tool."""
    lines = []
    if not found.total:
        lines.append("No tool matches. Try other words, or a regular expression.")
    elif found.weak:
        lines.append("Weak match: these may not do it. Try other words, or a regular expression.")
    lines += [_entry(tool, schemas=schemas) for tool in found.tools]
    shown = found.offset + len(found.tools)
    if shown < found.total:
        lines.append(f"[{found.total - shown} more; continue at offset {shown}]")
    elif found.total and not found.tools:
        lines.append(f"[offset {found.offset} is past the last of {found.total} matches]")
    if found.weak and found.servers:
        names = [f"{name} ({count})" for name, count in found.servers.items()]
        lines.append(f"Servers (tools): {listed(names, _MOST_SERVERS)}")
    return printable("\n".join(lines))


def _entry(tool: IndexedTool, *, schemas: bool) -> str:
    label = tool.name if tool.server in tool.name else f"{tool.name} ({tool.server})"
    line = f"{label}: {one_line(tool.description, 2000 if schemas else 120)}".removesuffix(": ")
    if not schemas:
        return line
    schema = {key: value for key, value in tool.schema.items() if key != "$schema"}
    return f"{line}\n  input: {json.dumps(schema, ensure_ascii=False, separators=(',', ':'))}"


def _tool_from(definition: Any, number: int) -> IndexedTool:
    if not isinstance(definition, dict):
        raise SatchelError(f"tool {number} is not a JSON object")
    inner = definition.get("function")
    fields = inner if isinstance(inner, dict) else definition
    name = fields.get("name")
    if not isinstance(name, str) or not name.strip():
        raise SatchelError(f'tool {number} has no "name"')
    schema: Any = next((fields[key] for key in _SCHEMA_KEYS if fields.get(key)), {})
    description = fields.get("description") or fields.get("title") or ""
    prefix, seam, _ = name.removeprefix("mcp__").partition("__")
    server = definition.get("server") or (prefix if seam else "")
    if not isinstance(schema, dict):
        raise SatchelError(f"tool {number} ({name!r}): its schema is not a JSON object")
    for key, value in (("description", description), ("server", server)):
        if not isinstance(value, str):
            raise SatchelError(f'tool {number} ({name!r}): "{key}" is not text')
    return IndexedTool(name, description, schema, server.strip(), definition)


def _schema_text(schema: Any, depth: int) -> Iterator[str]:
    """The names, descriptions and allowed values of the parameters."""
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


def _document(tool: IndexedTool) -> Document:
    """What is searched. The summary has the server too, unless the name already holds it."""
    summary = tool.description if tool.server in tool.name else f"{tool.description}\n{tool.server}"
    return Document(tool.name, summary, "\n".join(_schema_text(tool.schema, 0)))


def _matcher(pattern: str) -> Callable[[str], bool]:
    """A test of whether a text holds the pattern.

    Python's engine backtracks and can take years. Pydantic's, from Rust, is linear in time.
    """
    if len(pattern) > _LONGEST_PATTERN:
        raise SatchelError(f"the pattern is longer than {_LONGEST_PATTERN} characters")
    schema = core_schema.str_schema(pattern=f"(?im){encodable(pattern)}", regex_engine="rust-regex")
    try:
        validator = SchemaValidator(schema)
    except SchemaError as error:
        cause = str(error).strip().split("\n")[-1].rpartition("rror: ")[2]
        raise SatchelError(f"{pattern!r} is not a usable regular expression: {cause}") from None
    return lambda text: validator.isinstance_python(encodable(text[:_LONGEST_MATCHED]))
