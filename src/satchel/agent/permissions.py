"""The user's lists of commands to allow, ask about or refuse.

A shell's grammar is too rich to be sure of, so the two directions differ. A command is allowed
only if it is plain and all its parts are listed. A rule to ask or refuse applies wherever its words
appear, even in quotes, and a command whose program is worked out at run time is asked about.
"""

import re
import shlex
from collections.abc import Iterator
from enum import IntEnum
from fnmatch import fnmatchcase
from itertools import dropwhile

from satchel.base.settings import SandboxRules

EVERYTHING = "*"
_PLAIN_WORD = r"""(?:[\w./:,@%+=*-]|'[^']*'|"[^"$`\\!]*")++"""
_PLAIN_PART = re.compile(rf"{_PLAIN_WORD}(?:[ \t]+{_PLAIN_WORD})*+")
_SEPARATORS = re.compile(r"(?:[ \t\n;|]|&&)*+")
_HARMLESS_REDIRECT = re.compile(r"[ \t]+(?:2>&1|2?>[ \t]*/dev/null)(?=$|[\s;|])")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_BREAK = re.compile(r"[;|\n()]|(?<![<>])&(?!>)")
# Words that come before the program: the shell's own, and programs that only start another.
_LEAD = re.compile(
    r"[!{]|if|then|else|elif|while|until|do|time|command|builtin|exec|env|sudo|nice|nohup|setsid"
    r"|stdbuf|timeout|xargs|\w+=.*|-.*|[\d.]+[smh]?"
)
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "eval", "source", ".", "alias"}


class Verdict(IntEnum):
    ALLOW = 0
    ASK = 1
    REFUSE = 2


def judge(command: str, rules: SandboxRules, ask_by_default: bool) -> Verdict:
    refused, asked, allowed = (
        [rule.split() for rule in listed if rule != EVERYTHING]
        for listed in (rules.refuse_commands, rules.ask_commands, rules.allow_commands)
    )
    parts = list(_loose_parts(command))
    if any(_holds(part, rule) for part in parts for rule in refused):
        return Verdict.REFUSE
    plain = _plain_parts(command)
    if plain and all(_is_allowed(part, allowed, asked) for part in plain):
        return Verdict.ALLOW
    if EVERYTHING in rules.refuse_commands:
        return Verdict.REFUSE
    if ask_by_default or EVERYTHING in rules.ask_commands:
        return Verdict.ASK
    doubts = (_holds(p, rule) or _might_be(p, rule) for p in parts for rule in refused + asked)
    return Verdict.ASK if any(doubts) else Verdict.ALLOW


def _plain_parts(command: str) -> list[list[str]]:
    """Each part's words, if nothing is substituted, redirected or escaped; otherwise none."""
    command = _HARMLESS_REDIRECT.sub("", command)
    if not _SEPARATORS.fullmatch(_PLAIN_PART.sub("", command)):
        return []
    return [shlex.split(part) for part in _PLAIN_PART.findall(command)]


def _is_allowed(words: list[str], allowed: list[list[str]], asked: list[list[str]]) -> bool:
    """The longer rule wins, so `git status` can be allowed while `git` is asked about."""
    fitting = (r for r in allowed if fnmatchcase(words[0], r[0]) and words[1 : len(r)] == r[1:])
    best = max(map(len, fitting), default=0)
    return best > max((len(rule) for rule in asked if _holds(words, rule)), default=0)


def _loose_parts(command: str) -> Iterator[list[str]]:
    """The words between separators, read twice: as if quotes shielded those, and as if not."""
    command = command.replace("\\\n", "").replace("`", "$(")
    shielded = _QUOTED.sub(lambda quoted: _BREAK.sub(" ", quoted[0]), command)
    for reading in (command, shielded):
        for part in _BREAK.split(re.sub(r"""['"\\]""", "", reading)):
            yield re.findall(r"[^\s<>&]+", part)


def _holds(words: list[str], rule: list[str]) -> bool:
    """Whether the rule's words come in their order, whatever stands between them."""
    rest = iter(words)
    program = _program(rule[0])
    named = any(fnmatchcase(_program(word), program) for word in rest)
    return named and all(word in rest for word in rule[1:])


def _might_be(words: list[str], rule: list[str]) -> bool:
    """Whether the part could turn into the rule's command once the shell has expanded it."""
    program, *args = list(dropwhile(_LEAD.fullmatch, words)) or [""]
    name, meant = program if program == "." else _program(program), _program(rule[0])
    if name == meant:
        return "xargs" in words or any(re.search(r"[$*?\[]|\{.*[,.]", word) for word in args)
    computed = "$" in name or bool(re.search(r"\{.*[,.].*\}", name)) or fnmatchcase(meant, name)
    return computed or name in _SHELLS


def _program(word: str) -> str:
    return word.rpartition("/")[2].lower()
