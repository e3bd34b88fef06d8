"""The commands and patches in a script. Codex's `exec` tool takes JavaScript that holds them."""

import re
from typing import NamedTuple

from satchel.formats.clients import patches

_STRING = r"""("(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|`(?:\\.|[^`\\])*+`)"""
_STRINGS = re.compile(rf"\\.|{_STRING}", re.DOTALL)  # an escaped quote opens none
_FIELD = re.compile(rf"""\b(cmd|workdir)["']?\s*:\s*{_STRING}""", re.DOTALL)
_POLLED = re.compile(r"""\bwrite_stdin\(\s*\{\s*["']?session_id["']?\s*:\s*(\d{1,20})""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}
# A script that prints anything but the command's own output, or its whole result.
_PLAIN_PRINT = re.compile(r"\btext\((?:\w+(?:\.output)?|JSON\.stringify\(\w+\)|await .*)\);?\s*\Z")


class Script(NamedTuple):
    commands: list[tuple[str, str]]  # each with its folder
    patches: list[str]
    polled: str  # the id of the job that it polls, if any
    prints_plainly: bool  # its result is the output of its one command


def read(source: str) -> Script:
    commands: list[tuple[str, str]] = []
    for field, literal in _FIELD.findall(source):
        if field == "cmd":
            commands.append((_text_of(literal), ""))
        elif commands:
            commands[-1] = commands[-1][0], _text_of(literal)
    literals = _STRINGS.findall(source) if patches.BEGINNING in source else []
    polled = _POLLED.search(source)
    prints_once = source.count("text(") == 1 and _PLAIN_PRINT.search(source)
    return Script(
        commands,
        [_text_of(literal) for literal in literals if patches.BEGINNING in literal],
        polled[1] if polled else "",
        len(commands) == 1 and bool(prints_once),
    )


def _text_of(literal: str) -> str:
    def unescaped(match: re.Match[str]) -> str:
        code = match[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)

    text = _ESCAPE.sub(unescaped, literal[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins the halves
