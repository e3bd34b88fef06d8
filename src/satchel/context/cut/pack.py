"""The state pack: facts of the whole history as of the cut.

It goes out in the user's role, so it holds nothing that a tool printed but the ids of jobs and
commits.
"""

import re
from collections.abc import Iterator

from satchel.context import preamble
from satchel.context.cut import wording
from satchel.context.cut.inputs import CutInputs
from satchel.context.cut.selection import Selection
from satchel.context.edits import PACK_TAG
from satchel.context.facts.files import File
from satchel.context.facts.history import History
from satchel.context.facts.runs import Run, State
from satchel.context.items import Act, Exchange, Item, Risk
from satchel.context.originals import Originals
from satchel.text.clip import clip, counted
from satchel.text.file_paths import is_temporary
from satchel.text.tokens import count

_GOAL_CHARS, _GOAL_OPENING = 500, 80
_MOST_CHECKS, _MOST_JOBS, _MOST_TO_DO = 4, 10, 20
_MOST_READ, _MOST_REMARKS = 25, 30  # files
_REPORT_TURNS, _RECENT_STEPS = 1, 20
_FILES_SHARE = 0.7  # of the allowance
_ONE_OFF = re.compile(r"""<<|\s-[ce] ["']|^\$ (?:for|ps|pgrep|kill|tail|ls|cat|find|which)\b""")


def pack(selection: Selection, originals: Originals, allowance: int) -> str:
    """`allowance` is in tokens. What the pack points to is put in `originals`."""
    inputs = selection.inputs
    history, added, index = inputs.history, inputs.additions, originals.index_path(inputs.archived)
    fields = {
        "Goal": _goal(inputs),
        "Constraints": _constraints(inputs),
        "Files touched": _files(history, int(allowance * _FILES_SHARE)),
        "Decisions": [f"(summary) {what}. Reason: {why}" for what, why in added.decisions],
        "Failed attempts": [f"(summary) {what}" for what, _ in added.failed_attempts],
        "Checks": _checks(history),
        "Running": _running(history),
        "Reported": _reported(history, selection.notices, originals),
        "Next": [*_to_do(history), *(f"(summary) {step}" for step in added.next)],
    }
    body = "\n".join(_field(name, lines) for name, lines in fields.items() if lines)
    lines = [
        f"Satchel's note, not the user's, as of step {history.now}. Some earlier calls and replies "
        f"are left out. Each step is listed in {index}. To find a detail: {inputs.search}",
        body.replace("</satchel-state", "<-/satchel-state"),
    ]
    return "\n".join([PACK_TAG, *filter(None, lines), "</satchel-state>"])


def _field(name: str, lines: list[str]) -> str:
    return f"{name}: {lines[0]}" if len(lines) == 1 else "\n- ".join([f"{name}:", *lines])


def _goal(inputs: CutInputs) -> list[str]:
    history = inputs.history
    turn, restored = history.turns[-1], inputs.lasting.restored
    request = turn.request or (restored[-1] if restored else "")
    if not turn.steps:
        request = ""  # the user's message follows this note
    lines = []
    if len(request) > _GOAL_CHARS:
        opening = clip(" ".join(request[:_GOAL_CHARS].split()), _GOAL_OPENING)
        lines.append(f'the user\'s latest message, which begins "{opening}"')
    elif request:
        lines.append(f'the user\'s latest message: "{request}"')
    outcomes = [exchange.outcome for step in turn.steps for exchange in step.exchanges]
    if lines and any(outcome.user_words or outcome.user_spoke for outcome in outcomes):
        lines[0] += ", and what the user has said since in answer to your calls"
    if inputs.focus:
        lines.append(f"The user asked to keep in focus: {inputs.focus}")
    return lines


def _constraints(inputs: CutInputs) -> list[str]:
    pins = [source for source in inputs.lasting.known if source.startswith(preamble.PIN)]
    return [f"{counted(len(pins), 'pin')} in <satchel-memory>, at the top"] if pins else []


def _files(history: History, allowance: int) -> list[str]:
    """Those that were changed, then those only read; the latest first, within so many tokens."""
    commit = next((call for call in reversed(history.exchanges) if call.commits), None)
    changed = _of_interest(_changed_files(history), history)
    unchanged = [file for file in history.files.all if not file.changes]
    read = _of_interest(unchanged, history)[:_MOST_READ]
    entries = [
        (
            _group_of(file, commit),
            file.path + (_remarks(file, history) if at < _MOST_REMARKS else ""),
        )
        for at, file in enumerate([*changed, *read])
    ]
    entries += [("named in commands", path) for path in history.files.only_named[:_MOST_READ]]
    base = wording.base_folder([path for _, path in entries])
    groups: dict[str, list[str]] = {}
    for at, (group, path) in enumerate(entries):
        if (allowance := allowance - count(path.removeprefix(base)) - 1) < 0:
            if at < len(changed):
                groups["changed earlier"] = [counted(len(changed) - at, "more file")]
            break
        groups.setdefault(group, []).append(path)
    return [f"{group}: {wording.paths_in(base, paths)}" for group, paths in groups.items()]


def _of_interest(files: list[File], history: History) -> list[File]:
    """Without files in a temporary folder that have lain idle, unless all the work is there."""
    if all(is_temporary(file.path) for file in history.files.all):
        return files
    recently = history.now - _RECENT_STEPS
    return [f for f in files if f.touches[-1].step > recently or not is_temporary(f.path)]


def _changed_files(history: History) -> list[File]:
    """Without scratch files that came and went, and those that only caught a command's output."""
    found = []
    for file in history.files.all:
        on_purpose = file.created or any(c.action.act is not Act.RUN for c in file.changes)
        if on_purpose and not (file.deleted and file.created):
            found.append(file)
    return found


def _group_of(file: File, commit: Exchange | None) -> str:
    """The log shows when a commit was made, but not which files went into it."""
    if file.deleted:
        return "deleted"
    if not file.changes:
        return "read lately"
    if commit is None:
        return "changed"
    when = "since" if file.changes[-1].step > commit.step else "before"
    which = f"{commit.outcome.commit} at step {commit.step}".lstrip()
    return f"changed {when} your own last commit ({which})"


def _remarks(file: File, history: History) -> str:
    remarks = ["written whole"] if file.created else []
    edits = len(file.changes) - len(remarks)
    doubt = file.changes and history.files.doubt_after(file.changes[-1], file)
    cause = doubt.cause if doubt and doubt.risk is Risk.LIKELY else None
    if cause and cause is not file.changes[-1] and file.name in cause.action.program:
        remarks.append(f"then `{clip(cause.action.program, _GOAL_OPENING)}` ran")  # as to undo it
    elif (edits > 1 or (edits and file.created)) and not file.doubts:
        remarks.append(counted(edits, "edit") + " in all")
    if file.misfit:
        remarks.append(f"Satchel could not apply the edit at step {file.misfit.step} to your copy")
    return f" ({', '.join(remarks)})" if remarks and not file.deleted else ""


def _checks(history: History) -> list[str]:
    """The latest run of each command that passed or failed, in this turn and the one before."""
    changed = max((file.changes[-1].step for file in _changed_files(history)), default=0)
    lines: list[str] = []
    passed_later = False
    for run in sorted(history.runs, key=lambda run: -run.ended):
        if len(lines) == _MOST_CHECKS or history.turns_since(run.ended) > 1:
            break
        # An error in the output alone is weak evidence, once something else has passed.
        weak = passed_later and run.latest.outcome.by_output
        # An old failure of a script or a probe stays in its turn's note, with its error.
        is_old = history.now - run.ended > _RECENT_STEPS
        weak = weak or bool(is_old and _ONE_OFF.search(run.label))
        if not (run.again or run.overtaken) and (run.passed or (run.failed_plainly and not weak)):
            since = "; files have been changed since" if changed > run.ended else ""
            lines.append(f"{wording.name_of(run)} {wording.ending_of(run)}{since}")
            passed_later = passed_later or run.passed
    return lines[::-1]


def _running(history: History) -> list[str]:
    """Without a look, such as `git status`, that a client put in the background long ago."""

    def is_forgotten(run: Run) -> bool:
        action = run.start.action
        only_looks = action.act is not Act.DELEGATE and action.risk is Risk.NONE
        return only_looks and history.turns_since(run.start.step) > 1

    jobs = [run for run in history.runs if run.state is State.RUNNING and not is_forgotten(run)]
    return [
        f"{_job_name(run)}, started at step {run.start.step}; no end has been seen"
        for run in jobs[-_MOST_JOBS:]
    ]


def _reported(history: History, in_view: set[Item], originals: Originals) -> list[str]:
    """Where to read what recent subagents, and the jobs that still run, have reported."""
    lines, in_view = [], in_view | set(history.steps[-1].inputs)
    for run in (run for run in history.runs if run.reports and run.reports[-1].item not in in_view):
        is_recent = history.turns_since(run.ended) <= _REPORT_TURNS
        old_failure = run.state is not State.CLEAN and history.turns_since(run.ended)
        is_recent = is_recent and not old_failure
        if run.state is State.RUNNING or (run.start.action.act is Act.DELEGATE and is_recent):
            failed = ", which failed" if run.state is State.FAILED else ""
            lines.append(f"{_job_name(run)}{failed}: {originals.pointer(run.reports[-1].item)}")
    if len(lines) > _MOST_JOBS:
        lines[:-_MOST_JOBS] = [f"{len(lines) - _MOST_JOBS} earlier, in the list of steps"]
    return lines


def _job_name(run: Run) -> str:
    name = wording.name_of(run)
    return name if run.start.action.act is Act.DELEGATE else f"{name} as {run.job}"


def _to_do(history: History) -> Iterator[str]:
    for entry in history.to_do[:_MOST_TO_DO]:
        status = "in progress" if entry.status == "in_progress" else "open"
        yield f"{status} in your to-do list as of step {entry.step}: {clip(entry.text, 200)}"
