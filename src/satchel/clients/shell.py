"""What a shell command does, as far as its text shows."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from satchel.clients import programs
from satchel.clients.shell_words import Pipeline, Stage, pipelines
from satchel.context.items import Act, Action, Change, How, Range, Risk
from satchel.text.clip import one_line
from satchel.text.file_paths import joined

LABEL_CHARS = 200
_LONGEST_FOLDER = 4_096  # characters; no system has a longer path
_PATH = re.compile(r"(?=.*[A-Za-z])[\w~.@/\\:\[\]()+ -]*[./\\][\w.@/\[\]()+-]+|[A-Z][a-z]+file")
_ESCAPED_DOT = re.compile(r"^[^:\\]*\w\\\.")  # of a regular expression
_FILE_NAME = re.compile(r".*[^./\\]\.\w+")
_SED_RANGE = re.compile(r"(\d{1,9})(?:, ?(\d{1,9}|\$))?p")
_HEAD_COUNT = re.compile(r"(?:-n ?|-)(\d{1,9})")
_NOT_SOURCE = (".log", ".out", ".output", ".jsonl", ".ndjson", ".lock", ".csv", ".tsv")
_PATTERN_OPTIONS = {"-g", "--glob", "-name", "-iname", "-path", "--include", "-e"}
_LEADING_CD = re.compile(r"""(?<!\s)\s*+cd (?:"[^"]*"|\S+) *(?:&&|;|\n)""")


@dataclass
class _Reading:
    """What the pipelines so far have come to."""

    folder: str
    acts: set[Act] = field(default_factory=set)
    shown: list[str] = field(default_factory=list)
    spans: list[str] = field(default_factory=list)
    ranges: list[Range] = field(default_factory=list)
    prints_more: bool = False  # than those ranges
    changes: list[Change] = field(default_factory=list)
    named: list[str] = field(default_factory=list)
    programs: list[str] = field(default_factory=list)
    risks: list[tuple[Risk, list[str]]] = field(default_factory=list)
    commits: bool = False
    ends_with_search: bool = False

    def paths(self, words: list[str]) -> list[str]:
        return [joined(self.folder, word) for word in words if _is_path(word)]


def action_of(commands: list[tuple[str, str]]) -> Action:
    """Of one call, which runs each of these commands in the folder given beside it."""
    found = _Reading("")
    for command, folder in commands:
        found.folder = folder[:_LONGEST_FOLDER]
        for pipeline in pipelines(command):
            _take(found, pipeline)
    shown = "; ".join(_LEADING_CD.sub("", command, count=1) or command for command, _ in commands)
    if found.changes:
        order = [Act.RUN, Act.EDIT, Act.WRITE]
        paths = [change.path for change in found.changes]
    else:
        # What the agent asked to read must not be shortened as if it were a log.
        order, paths = [Act.READ, Act.DIFF, Act.RUN, Act.SEARCH], found.shown
    risk = max((risk for risk, _ in found.risks), default=Risk.NONE)
    at_risk = [files for level, files in found.risks if level is risk]
    return Action(
        act=next((act for act in order if act in found.acts), Act.RUN),
        label=f"$ {one_line(shown, LABEL_CHARS)}",
        paths=tuple(dict.fromkeys(paths)),
        span=", ".join(found.spans),
        ranges=() if found.prints_more or found.changes else tuple(found.ranges),
        changes=tuple(found.changes),
        searched=tuple(found.named),
        program=" && ".join(found.programs),
        folder=found.folder,
        risk=risk,
        at_risk=tuple(path for files in at_risk for path in files) if all(at_risk) else (),
        wider_risk=max((level for level, files in found.risks if not files), default=Risk.NONE),
        commits=found.commits,
        ends_with_search=found.ends_with_search,
        hides_status=bool(re.search(r"[|;\n]", shown.strip())),
    )


def _take(found: _Reading, pipeline: Pipeline) -> None:
    first = pipeline[0]
    if first.program in programs.SILENT:
        if first.program in ("cd", "set-location", "pushd") and first.args:
            found.folder = joined(found.folder, first.args[0])[:_LONGEST_FOLDER]
        return
    files = found.paths(first.args)
    operands = [word for before, word in pairwise(first.words) if before not in _PATTERN_OPTIONS]
    found.named += found.paths(operands)
    changes = [change for stage in pipeline for change in _changes(found, stage, pipeline)]
    found.changes += changes
    found.commits |= programs.git_words(first)[:1] == ["commit"]
    for stage in pipeline:
        if (risk := programs.risk_of(stage)) > Risk.NONE:
            found.risks.append((risk, _formatted_files(found, stage, risk)))
    act = _act(pipeline, files, changes)
    ranges = _ranges(pipeline, files) if act is Act.READ else []
    found.ranges += ranges
    found.prints_more |= not ranges
    if act is Act.READ:
        found.shown += files
        found.spans += filter(None, [_span(pipeline)])
    if act is Act.RUN:
        script = f" <<{first.heredoc}" if first.heredoc else ""
        found.programs.append(" ".join(first.words) + script)
    if act:
        found.acts.add(act)
        found.ends_with_search = pipeline[-1].program in programs.SEARCHERS


def _act(pipeline: Pipeline, files: list[str], changes: list[Change]) -> Act | None:
    """None for a pipeline that only prints a fixed text."""
    first = pipeline[0]
    program, git = first.program, programs.git_words(first)[:1]
    if changes and program in ("sed", "perl", "rm", "mv"):
        return Act.EDIT
    if changes and program in ("cat", "echo", "printf", "tee", "cp"):
        return Act.WRITE
    filtered = any(stage.program in programs.SEARCHERS for stage in pipeline)
    if program in programs.READERS and files and not filtered:
        is_log = all(path.lower().endswith(_NOT_SOURCE) for path in files)
        return Act.RUN if is_log and not _span(pipeline) else Act.READ
    if program == "diff" or git in (["diff"], ["show"]) or first.words[:3] == ["gh", "pr", "diff"]:
        return Act.DIFF
    if program in programs.SEARCHERS | programs.READERS or git in (["grep"], ["ls-files"]):
        return Act.SEARCH
    return None if program in programs.PRINTERS else Act.RUN


def _changes(found: _Reading, stage: Stage, pipeline: Pipeline) -> list[Change]:
    program, *args = programs.git_words(stage) or [stage.program, *stage.args]
    files = found.paths(args)
    if program in ("sed", "perl") and any(re.match(r"-\w?i|--in-place", arg) for arg in args):
        if not files:  # they come from a pattern or a variable
            found.risks.append((Risk.LIKELY, []))
        named = [path for path in files if _FILE_NAME.fullmatch(path)] or files[-1:]
        return [Change(path, How.EDIT_UNSEEN) for path in named]
    if program == "rm" and "--cached" not in args:
        return [Change(path, How.DELETE) for path in files]
    if program in ("mv", "cp"):
        return _moves(found, program, files)
    targets = found.paths([stage.target]) + (files if program == "tee" else [])
    targets = [path for path in targets if not path.startswith("/dev/")]
    appends = stage.appends or (program == "tee" and "-a" in args)
    copies_input = len(pipeline) == 1 and (program == "tee" or stage.words == ["cat"])
    if copies_input and stage.heredoc is not None:
        how = How.APPEND if appends else How.WRITE
        return [Change(path, how, new=stage.heredoc) for path in targets]
    return [Change(path, How.EDIT_UNSEEN if appends else How.WRITE_UNSEEN) for path in targets]


def _moves(found: _Reading, program: str, files: list[str]) -> list[Change]:
    if len(files) != 2 or not all(map(_FILE_NAME.fullmatch, files)):
        found.risks.append((Risk.POSSIBLE, []))
        return []
    source, target = files
    if program == "cp":
        return [Change(target, How.WRITE_UNSEEN)]
    return [Change(target, How.PATCH, moved_from=source)]


def _formatted_files(found: _Reading, stage: Stage, risk: Risk) -> list[str]:
    """The files that a formatter is given. Empty if it may reach others."""
    operands = [arg for arg in stage.args if re.search(r"[./\\*$]", arg) and arg[0] != "-"]
    files = [path for path in found.paths(operands) if _FILE_NAME.fullmatch(path)]
    git = programs.git_words(stage)
    takes_files = git[:1] == ["restore"] or "--" in git if git else stage.program != "patch"
    return files if risk is Risk.LIKELY and takes_files and len(files) == len(operands) else []


def _ranges(pipeline: Pipeline, files: list[str]) -> list[Range]:
    """The lines that the pipeline prints. Empty if it prints anything else, or alters them."""
    first, *filters = pipeline
    options = [arg for arg in first.args if not _is_path(arg)]
    numbered = (first.program, options) in (("nl", ["-ba"]), ("cat", ["-n"]))
    if len(files) != 1 or any(stage.target for stage in pipeline):
        return []
    if not (numbered or (first.program == "cat" and not options)):
        filters.insert(0, Stage([first.program, *options]))
    if not filters:
        return [Range(files[0], numbered=numbered)]
    stage, text = filters[0], " ".join(filters[0].args)
    if len(filters) == 1 and stage.program == "head" and (count := _HEAD_COUNT.fullmatch(text)):
        return [Range(files[0], 1, int(count[1]), numbered)]
    if len(filters) > 1 or stage.program != "sed" or not text.startswith("-n "):
        return []
    ranges, due = [], 1
    for part in text.removeprefix("-n ").split(";"):
        match = _SED_RANGE.fullmatch(part.strip())
        if not match or int(match[1]) < due:
            return []
        last = None if match[2] == "$" else int(match[2] or match[1])
        ranges.append(Range(files[0], int(match[1]), last, numbered))
        due = last + 1 if last else 10**9
    return ranges


def _span(pipeline: Pipeline) -> str:
    for stage in pipeline:
        if stage.program == "sed":
            ranges = _SED_RANGE.findall(" ".join(stage.args))
            return ", ".join(f"{a}-{b or a}" for a, b in ranges) or "matching a pattern"
        if stage.program in ("head", "tail"):
            return "at the start" if stage.program == "head" else "at the end"
    return ""


def _is_path(word: str) -> bool:
    if len(word) >= 300 or word.startswith(("-", "s/")) or _ESCAPED_DOT.search(word):
        return False
    return bool(_PATH.fullmatch(word))
