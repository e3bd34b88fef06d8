"""Ranked and regular-expression search, a page at a time."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from satchel.base.errors import SatchelError
from satchel.catalog.embedding import Embedder
from satchel.catalog.ranking import Document, Ranker
from satchel.catalog.tools._definitions import IndexedTool, tool_from
from satchel.text.clip import encodable, one_line

_LONGEST_PATTERN = 500
_LONGEST_MATCHED = 10_000
_PATTERN_SECONDS = 2.0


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
        self.tools = [tool_from(entry, number) for number, entry in enumerate(definitions, 1)]
        self.servers = dict(sorted(Counter(t.server for t in self.tools if t.server).items()))
        self._embedder = embedder
        self._documents = [
            Document(tool.name, _summary(tool), tool.parameter_text()) for tool in self.tools
        ]

    def search(
        self, query: str, *, limit: int = 5, offset: int = 0, server: str | None = None
    ) -> Found:
        """The tools that best fit some words. A tool's exact name puts it first."""
        _check_page(limit, offset)
        among = set(self._on(server)) if server else None
        ranking = self._ranker.rank(query, offset + limit, among)
        page = [self.tools[at] for at in ranking.best[offset:]]
        return Found(page, ranking.total, offset, ranking.weak, self.servers)

    def grep(
        self, pattern: str, *, limit: int = 5, offset: int = 0, server: str | None = None
    ) -> Found:
        """The tools that match in any letter case: by name, then description, then parameters."""
        _check_page(limit, offset)
        is_match = _matcher(pattern)
        deadline = time.monotonic() + _PATTERN_SECONDS
        matches = []
        for at in self._on(server):
            if time.monotonic() > deadline:
                raise SatchelError("the pattern takes too long to match; make it simpler")
            document = self._documents[at]
            for place, text in enumerate((document.name, document.summary, document.details)):
                if is_match(text):
                    matches.append((place, at))
                    break
        page = [self.tools[at] for _, at in sorted(matches)[offset : offset + limit]]
        return Found(page, len(matches), offset, not matches, self.servers)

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


def _summary(tool: IndexedTool) -> str:
    """The description, and the server too unless the name already holds it."""
    return tool.description if tool.server in tool.name else f"{tool.description}\n{tool.server}"


def _check_page(limit: int, offset: int) -> None:
    if limit < 1 or offset < 0:
        raise SatchelError("the limit must be at least 1, and the offset at least 0")


def _matcher(pattern: str) -> Callable[[str], bool]:
    """Python's engine backtracks and can take years. Pydantic's, from Rust, is linear in time."""
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    if len(pattern) > _LONGEST_PATTERN:
        raise SatchelError(f"the pattern is longer than {_LONGEST_PATTERN} characters")
    schema = core_schema.str_schema(pattern=f"(?im){encodable(pattern)}", regex_engine="rust-regex")
    try:
        validator = SchemaValidator(schema)
    except SchemaError as error:
        cause = str(error).strip().split("\n")[-1].rpartition("rror: ")[2]
        raise SatchelError(f"{pattern!r} is not a usable regular expression: {cause}") from None
    return lambda text: validator.isinstance_python(encodable(text[:_LONGEST_MATCHED]))
