"""What a shell command reads and runs. What it changes is left for the disk to say."""

import hashlib
import re

from satchel.context.items import Act, Action
from satchel.formats.clients import shell_reads
from satchel.formats.clients.shell_syntax import (
    MOVERS,
    Pipeline,
    Stage,
    Word,
    pipelines,
    program_name,
)
from satchel.text.clip import one_line
from satchel.text.file_paths import joined

LABEL_CHARS = 200
_SEARCHERS = {"rg", "grep", "egrep", "ag", "find", "fd", "ls", "tree", "wc"}
_FILTERS = {"sort", "uniq", "cut", "tr", "awk", "jq", "tee", *_SEARCHERS, *shell_reads.READERS}
_SILENT = {"true", ":", "set", "exit", *MOVERS}
_PRINTERS = {"echo", "printf", "pwd"}
_GIT_VERB = re.compile(r"git(?: -[Cc] \S+| --\S+)* (\S+)")
_NOT_SOURCE = (".log", ".out", ".output", ".jsonl", ".ndjson", ".lock", ".csv", ".tsv")
_MAY_BE_PATH = re.compile(r"(?!-)(?=.*[./\\])[\w.@/\\:\[\]()+ -]{1,300}")
_LEADING_CD = re.compile(r"""\A\s*+cd (?:"[^"]*"|\S+) *(?:&&|;|\n)""")
# What the agent asked to read comes first, so that it is not shortened as if it were a log.
_ACTS = (Act.READ, Act.DIFF, Act.RUN, Act.SEARCH)
_MOST_WORDS = 30  # that are looked at
# Programs that only start another.
_RUNNER = re.compile(
    r"(?:(?:uv|poetry|pdm|pipenv|hatch) run|(?:bundle|npm|pnpm|yarn|mise) exec|python[\d.]* -m"
    r"|npx|bunx|uvx|env|time|sudo|timeout)(?: (?:--(?:with|extra|group|project) \S+|-\S+|\w+=\S*"
    r"|\d\S*))* "
)
_TASK = (
    r"(?:[\w-]+:)?(?:test|lint|build|check|type-?check|verify|compile|vet|clippy)s?(?:[:_-]\S+)?"
)
_CHECK = re.compile(
    r"(?:pytest|unittest|tox|nox|mypy|pyright|flake8|pylint|ruff check|ruff format .*--check"
    r"|jest|vitest|mocha|tsc|eslint|(?:biome|prettier) .*check|playwright test|node --test"
    r"|golangci-lint|staticcheck|cargo nextest|rspec|rubocop|phpunit|phpstan|shellcheck"
    r"|make|ninja|ctest|cmake --build|mvnw?|gradlew?"
    r"|(?:npm|pnpm|yarn|bun|deno|go|cargo|dotnet|swift|mix|rake|bazel|just|mise|turbo)"
    rf"(?: run| (?:--filter|--prefix|--cwd|-C|-w) \S+| [-+]\S+)*? {_TASK})(?: |\Z)"
)


def action_of(commands: list[tuple[str, str]]) -> Action:
    """Of one call, which runs each of these commands in the folder given beside it."""
    found = [pipeline for command, folder in commands for pipeline in _parsed(command, folder)]
    found = [pipeline for pipeline in found if pipeline.stages[0].program not in _SILENT]
    acts = [_act(pipeline) for pipeline in found]
    reads = [pipeline for pipeline, act in zip(found, acts, strict=True) if act is Act.READ]
    ranges = [shell_reads.ranges(pipeline) for pipeline in reads]
    only_ranges = len(reads) == len(found) and all(ranges)
    started = [entry for pipeline in found for entry in _started(pipeline)]
    folders = {pipeline.folder or "" for pipeline in found if _started(pipeline)}
    shown = "; ".join(_LEADING_CD.sub("", command) or command for command, _ in commands)
    return Action(
        act=next((act for act in _ACTS if act in acts), Act.RUN),
        label=f"$ {one_line(shown, LABEL_CHARS)}",
        paths=tuple(dict.fromkeys(path for read in reads for path in shell_reads.paths(read))),
        span=", ".join(filter(None, map(shell_reads.span, reads))),
        ranges=tuple(one for many in ranges for one in many) if only_ranges else (),
        searched=tuple(path for pipeline in found for path in _searched(pipeline)),
        commands=tuple(entry for entry, _ in started),
        checks=tuple(entry for entry, checks in started if checks),
        folder=folders.pop() if len(folders) == 1 else "",
    )


def _parsed(command: str, folder: str) -> list[Pipeline]:
    """The command's pipelines. One that cannot be parsed is a script of which nothing is known."""
    found = pipelines(command, folder)
    script = Stage([Word("sh", "sh")], heredoc=command)
    return [Pipeline([script], folder, is_plain=False)] if found is None else found


def _act(pipeline: Pipeline) -> Act | None:
    """None for a pipeline that only prints a fixed text."""
    first, *later = pipeline.stages
    if any(stage.writes or stage.program == "tee" for stage in pipeline.stages):
        return Act.RUN
    text = " ".join([first.program, *first.args])
    git_verb = match[1] if (match := _GIT_VERB.match(text)) else ""
    if git_verb in ("diff", "show") or text.startswith(("diff ", "gh pr diff")):
        return Act.DIFF
    if first.program in _SEARCHERS or git_verb in ("grep", "ls-files"):
        return Act.SEARCH
    files = shell_reads.operands(first)
    if not files or any(stage.program not in _FILTERS for stage in later):
        return None if first.program in _PRINTERS and not later else Act.RUN
    if any(stage.program in _SEARCHERS for stage in later):
        return Act.SEARCH
    is_log = all(word.text.lower().endswith(_NOT_SOURCE) for word in files)
    return Act.RUN if is_log and not shell_reads.span(pipeline) else Act.READ


def _started(pipeline: Pipeline) -> list[tuple[str, bool]]:
    """Its entries of `Action.commands`, each with whether it is a check."""
    entries = []
    fed = ""  # the input that the pipeline spells out, which tells one script from another
    for position, stage in enumerate(pipeline.stages):
        fed = " ".join(stage.args) if stage.program in _PRINTERS else stage.heredoc or fed
        if stage.program in _PRINTERS or (position and stage.program in _FILTERS):
            continue
        words = [*stage.variables, *(word.written for word in stage.words)]
        if fed:
            words.append("<<" + hashlib.sha256(fed.encode(errors="replace")).hexdigest()[:12])
        entries.append((" ".join(words), is_check([word.text for word in stage.words])))
    return entries


def _searched(pipeline: Pipeline) -> list[str]:
    if pipeline.folder is None:
        return []
    words = [word.text for word in pipeline.stages[0].words[1:] if word.is_literal]
    return [joined(pipeline.folder, word) for word in words if _MAY_BE_PATH.fullmatch(word)]


def is_check(words: list[str]) -> bool:
    text = " ".join(words[:_MOST_WORDS])
    while True:
        program, space, rest = text.partition(" ")
        text = program_name(program) + space + rest
        runner = _RUNNER.match(text)
        if not runner:
            return bool(_CHECK.match(text)) and not {"--version", "--help"} & set(words)
        text = text[runner.end() :]
