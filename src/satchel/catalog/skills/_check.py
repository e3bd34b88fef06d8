"""What keeps a skill from being chosen or followed."""

import os
import re
from collections import deque
from collections.abc import Iterator
from urllib.parse import unquote

from satchel.base.errors import SatchelError
from satchel.catalog.reading import inside
from satchel.catalog.skills._library import Library
from satchel.catalog.skills._skill import Finding, Skill
from satchel.catalog.words import terms
from satchel.text import markdown, tokens
from satchel.text.clip import line_count, one_line
from satchel.text.rules import rules_in

_MOST_LINES = 500
_MOST_TOKENS = 5000
_DEEPEST_REFERENCE = 3
_FEWEST_TELLING_WORDS = 3
_EMPTY_WORDS = frozenset(
    terms("""
    use used useful skill help helper helpful assist assistant thing stuff various general generic
    misc miscellaneous task work tool utility utilities handle need needed user ask anything
    everything something whenever all many other more good best better great common purpose provide
    support related appropriate necessary relevant different kind variety todo tbd description code
    coding file data project make get wide range
    帮助处理各种任务 一个有用的工具 通用的技能 需要时使用 用于一些事情 相关工作 助手 用户 问题
    """)
)

_LINK = re.compile(r"\]\(<?([^()<>\s]+)|^ {0,3}\[[^\]^]+\]:[ \t]+<?([^\s<>]+[./]\w+)")
_BUNDLED = re.compile(
    r"(?<![\w./~-])(?:\./)?(?:references?|scripts|assets)/[\w./-]*\w\.[A-Za-z]\w*(?![\w*{<])"
)
_BASE = re.compile(r"\$?\{(?:baseDir|CLAUDE_SKILL_DIR)\}/|<path-to-skill>/")
_MENTION = re.compile(r"(?<![\w./-])[\w./-]+\.md\b")
_CODE_SPAN = re.compile(r"`[^`]*`")
_ELSEWHERE = re.compile(r"[A-Za-z][\w+.-]*:|[#/~$]|.*[{}*]")

# A prohibition is a hard rule when breaking it does harm, or when it claims to hold everywhere.
# "Never use passive voice" only matters while the skill is in use.
_FORBIDS = re.compile(
    r"\b(?:never|must not|mustn['’]t|do not|don['’]t|under no circumstances|forbidden)\b"
    r"|禁止|严禁|不得|不要|绝不|切勿",
    re.IGNORECASE,
)
_DEMANDS = re.compile(r"\b(?:always|must)\b|必须|务必|始终|一律", re.IGNORECASE)
_HARM = re.compile(
    r"\b(?:commit|push|force-push|merge|rebase|delete|rm|deploy|production|prod|secrets?"
    r"|credentials?|passwords?|api keys?|sudo|migrations?|main branch"
    r"|drop (?:a |the )?(?:table|database)s?"
    r"|(?:touch|edit|modify) (?:\S+ ){0,3}(?:\S*\w[./]\S*\w|generated|vendored|lock ?files?))\b"
    r"|提交|推送|删除|部署|生产|密钥|密码",
    re.IGNORECASE,
)
_EVERYWHERE = re.compile(
    r"\b(?:at all times|under (?:any|no) circumstances|(?:in|across) (?:this|the) (?:repo|"
    r"repository|project|codebase)|(?:before|after|on) (?:every|any|each) (?:commit|push|change)"
    r"|before (?:committing|pushing|merging))\b|任何时候|任何情况|本项目|本仓库|提交前",
    re.IGNORECASE,
)
_REACH = 60  # how many characters after "never" the harm may stand


def check(library: Library, name: str | None = None) -> list[Finding]:
    """The findings for one skill, or for all and for those that did not load."""
    findings = [] if name else list(library.problems)
    for skill in [library.get(name)] if name else library.skills:
        findings += [*_form(skill), *_references(skill), *_rules(skill)]
    return findings


def _form(skill: Skill) -> Iterator[Finding]:
    yield from (Finding(skill.path, 1, "format", flaw) for flaw in skill.flaws)
    if len(set(terms(skill.description)) - _EMPTY_WORDS) < _FEWEST_TELLING_WORDS:
        quoted = one_line(skill.description, 80)
        message = f'"{quoted}" is too vague to be chosen; say what it does and when to use it'
        yield Finding(skill.path, 1, "vague", message)
    body = skill.body.strip()
    lines = line_count(body)
    size = tokens.count(body)
    if lines > _MOST_LINES or size > _MOST_TOKENS:
        message = (
            f"the body has {lines:,} lines and {size:,} tokens; keep it within {_MOST_LINES} "
            f"and {_MOST_TOKENS:,}, and move the rest to references/"
        )
        yield Finding(skill.path, skill.body_line, "oversized", message)


def _references(skill: Skill) -> Iterator[Finding]:
    """The broken and the nested references. Each file is judged by its shortest chain."""
    queue = deque([(skill.path, skill.body, skill.body_line, 1)])
    seen = {skill.path}
    while queue:
        path, text, first_line, level = queue.popleft()
        for target, (line, certain) in _targets(text, first_line).items():
            places = [inside(skill.folder, base / target) for base in (path.parent, skill.folder)]
            found = next((p for p in places if p and os.path.exists(p)), None)  # noqa: PTH110
            if not found and certain:
                cause = "does not exist" if places[0] else "is outside the skill"
                yield Finding(path, line, "broken-reference", f"{target} {cause}")
            if not found or found in seen:
                continue
            seen.add(found)
            if level > _DEEPEST_REFERENCE:
                message = f"{target} is {level} references away; link it from {skill.path.name}"
                yield Finding(path, line, "nested", message)
            elif found.suffix.lower() == ".md":
                try:
                    queue.append((found, skill.read(str(found)), 1, level + 1))
                except SatchelError as error:
                    yield Finding(path, line, "broken-reference", str(error))


def _targets(text: str, first_line: int) -> dict[str, tuple[int, bool]]:
    """Each path that the text names, with its line and whether it must be a file of the skill."""
    sure: dict[str, tuple[int, bool]] = {}
    possible: dict[str, tuple[int, bool]] = {}
    fences = [block.map for block in markdown.blocks(text) if block.type == "fence" and block.map]
    fenced = {first_line + row for span in fences for row in range(*span)}
    for number, line in enumerate(_BASE.sub("", text).split("\n"), first_line):
        line = line[:2000]
        prose = "" if number in fenced else _CODE_SPAN.sub("", line)
        links = [inline or defined for inline, defined in _LINK.findall(prose)]
        local = [unquote(re.split("[#?]", link)[0]) for link in links if not _ELSEWHERE.match(link)]
        for target in filter(None, (*local, *_BUNDLED.findall(line))):
            sure.setdefault(target.removeprefix("./"), (number, True))
        for target in _MENTION.findall(line):
            possible.setdefault(target.removeprefix("./"), (number, False))
    return possible | sure


def _rules(skill: Skill) -> Iterator[Finding]:
    at = 0
    for rule in rules_in(skill.body):
        at = max(at, skill.body.find(rule, at))
        forbids = _FORBIDS.search(rule)
        forbids_harm = forbids and _HARM.search(rule[forbids.end() : forbids.end() + _REACH])
        holds_everywhere = (forbids or _DEMANDS.search(rule)) and _EVERYWHERE.search(rule)
        if forbids_harm or holds_everywhere:
            quoted = one_line(rule.lstrip("-*> "), 120)
            message = f'"{quoted}" belongs in memory, because a skill may never load'
            line = skill.body_line + skill.body.count("\n", 0, at)
            yield Finding(skill.path, line, "hard-rule", message)
