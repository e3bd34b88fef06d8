"""Splits a shell command into pipelines and words. This reads commands; it never runs one."""

import re
from dataclasses import dataclass, field

_MOST_CHARS = 200_000  # of a command without its here-documents, and of what variables add
_UNREAD = "\n…"  # stands for the rest of a longer one, as a program that may do anything
_WORD = re.compile(
    r"""\#[^\n]*|&&|\|\||[;|\n]|[\d&]?>>?(?:&\d)?|<<-?|[<&]"""
    r"""|(?:"(?:\\.|[^"\\])*+"|'[^']*+'|\\.|[^\s;|&<>"'\\])++""",
    re.DOTALL,
)
_HEREDOC = re.compile(
    r"""(?<!<)<<(-?) *(["']?)(\w++)\2([^\n]*+)(?:\Z|\n(.*?)(?:^[ \t]*+\3[ \t]*+$|\Z))""",
    re.S | re.M,
)
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
# Words that lead up to the program: the shell's own, and programs that only start another.
_LEADING = {"if", "then", "else", "elif", "do", "while", "until", "!", "{", "(", "time", "env"}
_LEADING |= {"sudo", "nohup", "exec", "command", "npx", "bunx", "uvx"}
_CLOSING = {"fi", "done", "}", ")", "esac"}


@dataclass
class Stage:
    """One program of a pipeline."""

    words: list[str] = field(default_factory=list)
    target: str = ""  # the file that its output goes to
    appends: bool = False
    heredoc: str | None = None  # its input, where the command spells that out exactly

    @property
    def program(self) -> str:
        name = self.words[0] if self.words else ""
        return name.rpartition("/")[2].lower().removesuffix(".exe")

    @property
    def args(self) -> list[str]:
        return self.words[1:]


Pipeline = list[Stage]


def pipelines(command: str) -> list[Pipeline]:
    """In order, with the variables that the command itself sets filled in."""
    heredocs: list[str | None] = []

    def lift(match: re.Match[str]) -> str:
        dash, quoted, _, rest, body = match.groups()
        if body is None:
            return match[0]
        exact = not dash and (quoted or not re.search(r"[$`\\]", body))
        heredocs.append(body if exact else None)
        return f"<< {len(heredocs) - 1} {rest}"

    text = _HEREDOC.sub(lift, command).replace("\\\n", " ")
    if len(text) > _MOST_CHARS:
        text = text[:_MOST_CHARS] + _UNREAD
    found: list[Pipeline] = [[Stage()]]
    variables: dict[str, str] = {}
    tokens = iter(_WORD.findall(text))

    room = _MOST_CHARS

    def value_of(variable: re.Match[str]) -> str:
        nonlocal room
        value = variables.get(variable[1], variable[0])
        room -= len(value)
        return value if room >= 0 else variable[0]

    def plain(token: str) -> str:
        if token.startswith("'"):
            return token.strip("'")
        return _VARIABLE.sub(value_of, token.replace('"', ""))

    for token in tokens:
        stage = found[-1][-1]
        if token in ("&&", "||", ";", "\n", "&"):
            found.append([Stage()])
        elif token == "|":
            found[-1].append(Stage())
        elif token == "<<":
            number = next(tokens, "")
            known = number.isdecimal() and len(number) < 9 and int(number) < len(heredocs)
            stage.heredoc = heredocs[int(number)] if known else None
        elif token in (">", ">>", "1>", "&>"):
            stage.target, stage.appends = plain(next(tokens, "")), token == ">>"
        elif token in ("2>", "2>>", "<"):
            next(tokens, "")
        elif token.startswith("#") or re.fullmatch(r"\d?>&\d", token):
            continue
        elif stage.words:
            stage.words.append(plain(token))
        elif assignment := _ASSIGNMENT.fullmatch(token):
            variables[assignment[1]] = plain(assignment[2])
        elif token not in _LEADING | _CLOSING:
            stage.words.append(plain(token.lstrip("(")))
    return [stages for pipeline in found if (stages := [s for s in pipeline if s.words])]
