"""The pipelines of a shell command, each with the folder that it runs in. Nothing here runs one."""

import re
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from satchel.text.file_paths import is_absolute, joined

MOVERS = {"cd", "set-location", "pushd", "popd"}
_BASH = Language(tree_sitter_bash.language())
# On broken texts the parser's time can grow with the square of their size. These bound it.
_MOST_PIPES = 2_000
_MOST_READS = 4_000
_READ_BYTES = 256
_LONGEST_FOLDER = 4_096  # characters; no system has a longer path
# Plain characters and quoted texts that the shell leaves alone. `~/` is kept as it was written.
_LITERAL = re.compile(r"""(?!~[^/]|~\Z)(?:[^*?\[{$`\\"'(]|'[^']*'|"(?:[^"$`\\]|\\\w)*+")*+""")
_QUOTED = re.compile(r"""(["'])(.*?)\1""", re.DOTALL)
_OPERATORS = {"&&", "||", "|", "|&", "&"}
_SUBSHELLS = {"subshell", "command_substitution", "process_substitution"}
# The parser groups these by rules that are not the shell's, so only their parts' order is used.
_CHAINS = {"list", "pipeline", "redirected_statement", "negated_command", "heredoc_redirect"}


class Word(NamedTuple):
    written: str
    text: str  # without its quotes
    is_literal: bool = True


@dataclass
class Stage:
    """One program of a pipeline."""

    words: list[Word]
    variables: list[str] = field(default_factory=list)  # the assignments before it
    heredoc: str = ""
    writes: bool = False  # its output is redirected
    hides_errors: bool = False

    @property
    def program(self) -> str:
        return program_name(self.words[0].text)

    @property
    def args(self) -> list[str]:
        return [word.text for word in self.words[1:]]


@dataclass
class Pipeline:
    stages: list[Stage]
    folder: str | None  # empty where the call names none; None after a move to who knows where
    is_plain: bool  # it is in no loop, branch, subshell or the like


def program_name(word: str) -> str:
    return word.rpartition("/")[2].lower().removesuffix(".exe")


def pipelines(command: str, folder: str) -> list[Pipeline] | None:
    """In order. None if the command is too long, or is not Bash."""
    source = command.encode(errors="replace")
    reads = count()

    def read(start: int, _: object) -> bytes:
        return source[start : start + _READ_BYTES] if next(reads) < _MOST_READS else b""

    # A parser holds state, so each call has its own and threads share only the grammar.
    parser = Parser(_BASH)
    is_unfit = source.count(b"|") > _MOST_PIPES or parser.parse(read).root_node.has_error
    if is_unfit or next(reads) > _MOST_READS:
        return None
    # Parsed again from the bytes, since the first tree would need `read` for its nodes' text.
    return _Walk(folder[:_LONGEST_FOLDER]).through(parser.parse(source).root_node)


class _BlockEnd(NamedTuple):
    folder: str | None  # as the block began
    is_subshell: bool


class _Walk:
    """Goes through a command from left to right, without recursion."""

    def __init__(self, folder: str) -> None:
        self._found: list[Pipeline] = []
        self._first_folder = folder
        self._folder: str | None = folder
        self._depth = 0  # of blocks
        self._operator = ""  # since the last program
        self._stage: Stage | None = None  # which a redirection or a pipe would belong to

    def through(self, root: Node) -> list[Pipeline]:
        ahead: list[Node | _BlockEnd] = [*reversed(root.children)]
        while ahead:
            node = ahead.pop()
            if isinstance(node, _BlockEnd):
                self._leave(node)
            elif node.type == "command":
                self._start(node)
                ahead += reversed(node.children_by_field_name("redirect"))
            elif node.type in _OPERATORS:
                self._operator = node.type
                if node.type == "&" and self._folder != self._first_folder:
                    self._folder = None  # the `cd` may have gone to the background too
            elif node.type == "file_redirect":
                self._redirect(node)
            elif node.type in ("heredoc_body", "herestring_redirect"):
                continue  # `_feed` has taken it
            elif node.type in _CHAINS:
                self._feed(node)
                ahead += reversed(node.children)
            elif node.child_count:
                self._depth += 1
                ahead.append(_BlockEnd(self._folder, node.type in _SUBSHELLS))
                ahead += reversed(node.children)
        return self._found

    def _leave(self, block: _BlockEnd) -> None:
        if block.is_subshell:
            self._folder = block.folder
        elif self._folder != block.folder:
            self._folder = None
        self._depth -= 1
        self._operator = ""
        self._stage = None

    def _start(self, command: Node) -> None:
        named = command.children_by_field_name
        words = [_word(node) for node in (*named("name"), *named("argument"))]
        variables = [_text(node) for node in command.children if node.type == "variable_assignment"]
        stage = Stage(words or [Word("true", "true")], variables)
        if self._operator in ("|", "|&") and self._stage:
            self._found[-1].stages.append(stage)
        else:
            is_plain = not self._depth and self._operator in ("", "&&")
            self._found.append(Pipeline([stage], self._folder, is_plain))
        if stage.program in MOVERS:
            self._move(stage)
        self._stage = stage
        self._operator = ""
        self._feed(command)

    def _move(self, stage: Stage) -> None:
        """Follows a `cd` that names its folder and depends on nothing before it."""
        target = stage.words[-1]
        is_named = len(stage.words) == 2 and target.is_literal and stage.program != "popd"
        is_known = self._folder is not None or is_absolute(target.text)
        is_sure = not self._operator and not target.text.startswith(("-", "+"))
        if is_named and is_known and is_sure:
            self._folder = joined(self._folder or "", target.text)[:_LONGEST_FOLDER]
        else:
            self._folder = None

    def _redirect(self, node: Node) -> None:
        if not self._stage:
            return
        # The parser takes the words after a redirection's target for more targets.
        self._stage.words += map(_word, node.children_by_field_name("destination")[1:])
        text = _text(node)
        if text.startswith("2>"):
            self._stage.hides_errors |= not text.startswith("2>&1")
        elif not text.startswith("<"):
            self._stage.writes = True

    def _feed(self, node: Node) -> None:
        """Gives the last program the input that this node spells out, if any."""
        for child in node.children:
            if self._stage and child.type in ("heredoc_body", "herestring_redirect"):
                self._stage.heredoc = _text(child)


def _word(node: Node) -> Word:
    text = _text(node)
    return Word(text, _QUOTED.sub(r"\2", text), bool(_LITERAL.fullmatch(text)))


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
