"""A server's big result, distilled and archived by the engine's own rules."""

import json
from contextlib import suppress
from typing import Any

from mcp import types

from satchel.base.settings import Context
from satchel.context import entry
from satchel.context.items import Act, Action, Exchange, Item, Kind, Outcome
from satchel.context.originals import Originals
from satchel.store import FileArchive, StoreError
from satchel.text.tokens import count


class Shortener:
    def __init__(self, options: Context, archive: FileArchive) -> None:
        self._options = options
        self._archive = archive
        self._is_on = options.mode == "manage" and entry.shrinks(options)

    def shorten(
        self, name: str, arguments: Any, result: types.CallToolResult
    ) -> types.CallToolResult:
        """The same result, unless a sample pays and the whole of it is safely on disk."""
        if not self._is_on:
            return result
        texts = [text for text in map(_text_of, result.content) if text is not None]
        parts = ["\n".join(texts), _beyond(texts, result.structured_content)]
        originals = Originals(self._archive.folder)
        call = Item(Kind.CALL, (0, 0), json.dumps(arguments, ensure_ascii=False), name=name)
        shown = [self._sample(call, part, result.is_error, originals) or part for part in parts]
        if shown == parts:
            return result
        try:
            self._archive.keep(originals.files)
        except StoreError:
            return result
        # The structured form goes, since a client that finds one shows it in place of the text.
        content: list[types.ContentBlock] = [types.TextContent(text=text) for text in shown if text]
        content += [block for block in result.content if _text_of(block) is None]
        return types.CallToolResult(content=content, is_error=result.is_error)

    def _sample(self, call: Item, text: str, failed: bool, originals: Originals) -> str | None:
        result = Item(Kind.RESULT, (0, 0), text, failed=failed, tokens=count(text))
        exchange = Exchange(0, call, result, Action(Act.OTHER, call.name), Outcome(failed))
        return entry.shrink(exchange, self._options, originals)


def _text_of(block: types.ContentBlock) -> str | None:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(uri=uri, text=text)):
            return f"{uri}\n{text}"
    return None


def _beyond(texts: list[str], structured: Any) -> str:
    """The structured content as JSON, unless it only repeats the text, as it mostly does."""
    if structured is None:
        return ""
    copies: list[Any] = ["\n".join(texts), texts]
    with suppress(ValueError, RecursionError):
        values = [json.loads(text) for text in texts]
        copies += [values, *values[:1]]
    wrapped = list(structured.values()) if isinstance(structured, dict) else []
    wraps_a_copy = len(wrapped) == 1 and wrapped[0] in copies
    if structured in copies or wraps_a_copy:
        return ""
    return json.dumps(structured, ensure_ascii=False, indent=1)
