"""The user's MCP tools: found by search, and called directly or from a script in the sandbox."""

import asyncio
import json
import os
import sys
import time
from importlib.resources import files

from mcp import types

from satchel.agent.sandbox import Run
from satchel.agent.shell import Shell, bounded
from satchel.base.errors import SatchelError
from satchel.catalog.builtin import TEXT, Tool, schema_of, whole_number
from satchel.catalog.mcp import Pool
from satchel.catalog.tools import ToolIndex, render
from satchel.formats.wire import Result
from satchel.text import jsonio
from satchel.text.clip import clip, one_line
from satchel.text.jsonio import Json

_AUDITED_CHARS = 2_000
_SCRIPT = (
    "Run Python in the sandbox. Each tool that search_tools finds is a function that returns text: "
    "tools.NAME(key=value) or tools['NAME'](...). A failure raises ToolError. Only what you print "
    "comes back, so use this to filter big results or pass them from one tool to another."
)


class CodeMode:
    def __init__(self, pool: Pool, shell: Shell) -> None:
        self._pool, self._shell = pool, shell
        self._index = ToolIndex(
            {"name": t.name, "description": t.description, "input_schema": t.schema}
            for t in pool.tools
        )

    def tools(self) -> list[Tool]:
        servers = one_line(", ".join(dict.fromkeys(tool.server for tool in self._pool.tools)), 500)
        return [
            Tool(
                "search_tools",
                f"Find a tool by what it does. The servers: {servers}.",
                schema_of("query", query=TEXT, offset=whole_number(0, 100_000)),
                self._search,
            ),
            Tool(
                "call_tool",
                "Call one tool that search_tools found, and read its whole result.",
                schema_of("name", name=TEXT, arguments={"type": "object"}),
                self._call_directly,
            ),
            Tool("script", _SCRIPT, schema_of("code", code=TEXT), self._script),
        ]

    async def _search(self, query: str, offset: int = 0) -> Result:
        return Result(render(await asyncio.to_thread(self._index.search, query, offset=offset)))

    async def _call_directly(self, name: str, arguments: Json | None = None) -> Result:
        result, place = await self._call(name, arguments or {})
        heading = "Error: the tool failed." if result.failed else "Result:"
        return Result(f"{heading}\n{bounded(result.text, place)}", result.failed)

    async def _script(self, code: str) -> Result:
        self._shell.permit("script", "python", code)
        runner = files(__package__).joinpath("_script.py").read_text(encoding="utf-8")
        python = [os.path.realpath(sys.executable), "-I", "-u", "-X", "utf8"]
        run = Run([*python, "-c", runner, code], self._answer)
        return await self._shell.execute("script", code, run)

    async def _answer(self, line: bytes) -> bytes:
        """The script can write anything here, so this side decides what it may call."""
        try:
            match jsonio.loads(line):
                case [str(name), dict(arguments)]:
                    result, _ = await self._call(name, arguments)
                case _:
                    raise SatchelError("that is not a call")
        except (SatchelError, ValueError) as error:
            result = Result(str(error), failed=True)
        return json.dumps([result.failed, result.text]).encode()

    async def _call(self, name: str, arguments: Json) -> tuple[Result, str | None]:
        """The result, and the file that holds it."""
        shell = self._shell
        began = time.time()
        outcome: Json = {"status": None}
        given = shell.records.safe(json.dumps(arguments, ensure_ascii=False))
        try:
            name = self._pool.get(name).name
        except SatchelError as error:
            shell.records.audit(shell.label, "mcp", name, began, **outcome, refused=str(error))
            raise
        shell.permit("mcp", name, f"{name} {given}")
        try:
            answer = await self._pool.call(name, arguments)
            result = Result(_text_of(answer), answer.is_error)
            place = shell.records.keep(shell.label, result.text)
            outcome = {"status": int(result.failed), "output": place}
        finally:
            command = f"{name} {clip(given, _AUDITED_CHARS)}"
            shell.records.audit(shell.label, "mcp", command, began, **outcome)
        return result, place


def _text_of(result: types.CallToolResult) -> str:
    if not result.content and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(
        part.text if isinstance(part, types.TextContent) else part.model_dump_json(by_alias=True)
        for part in result.content
    )
