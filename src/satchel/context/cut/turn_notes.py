"""The note that tells what a turn did. It quotes errors, so it stands inside a tool result."""

import re

from satchel.context.cut import wording
from satchel.context.facts.history import History
from satchel.context.facts.runs import Run, State
from satchel.context.facts.turns import Turn
from satchel.context.items import Act, How, exchanges
from satchel.text.clip import counted, listed

_MOST_FILES, _MOST_COMMANDS = 8, 3
_SHORT_NAME = 70  # characters
_FAILURES_UNDER_WAY, _FAILURES_OF_OLD = 10, 3
# That such a command ran tells nothing about the work.
_ROUTINE = re.compile(r"(?:git (?:status|log|diff|show|add|branch)|mkdir|which|sleep|echo|ps)\b")


def note_for(
    turn: Turn, history: History, has_closing: bool, summarised: list[tuple[str, str]]
) -> str:
    """`has_closing` says that the reply which ended the turn is in view. `summarised` is failed
    attempts with their errors, from a summary model."""
    calls, first, last = exchanges(turn.steps), turn.steps[0].number, turn.steps[-1].number
    under_way = turn is history.turns[-1]
    made = "has made" if under_way else "made"
    sentences = [
        f"this turn {made} {counted(len(calls), 'call')} in steps {first}-{last}; "
        "not all steps are shown."
    ]
    changes = [c for call in calls if call.changes_files for c in call.action.changes]
    edited = [c.path for c in changes if c.how not in (How.DELETE, How.WRITE_UNSEEN)]
    read = [path for call in calls if call.shows_file for path in call.action.paths]
    if (edited or read) and not under_way:
        names = list(dict.fromkeys("/".join(path.split("/")[-2:]) for path in edited or read))
        sentences.append(f"Files {'edited' if edited else 'read'}: {listed(names, _MOST_FILES)}.")
    if commits := [call.outcome.commit for call in calls if call.outcome.commit]:
        sentences.append(f"Commits made: {listed(commits, _MOST_FILES)}.")
    runs = [run for run in history.runs if first <= run.start.step <= last]
    if not under_way:
        sentences += _what_went_well(runs)
    if started := [run for run in runs if run.start.action.act is Act.DELEGATE]:
        sentences.append(f"It started {counted(len(started), 'subagent')} in the background.")
    if turn.closing and not has_closing:
        sentences.append("Your closing reply is left out.")
    most = _FAILURES_UNDER_WAY if under_way else _FAILURES_OF_OLD
    failures = [_failure(run) for run in list(filter(_is_dead_end, runs))[-most:]]
    failures += [f"(summary) {attempt}: {error}" for attempt, error in summarised]
    return "\n".join([f"[Satchel: {' '.join(sentences)}", *failures]) + "]"


def _what_went_well(runs: list[Run]) -> list[str]:
    """The checks that passed; failing that, the commands that are short enough to tell whole."""
    passed = [run for run in runs if run.passed]
    clean = [run for run in runs if run.state is State.CLEAN and run.start.action.program]
    told = passed or [run for run in clean if len(run.label) <= _SHORT_NAME]
    told = [run for run in told if not _ROUTINE.match(run.label.removeprefix("$ "))]
    names = list(dict.fromkeys(wording.name_of(run, _SHORT_NAME) for run in reversed(told)))
    heading = "checks that passed" if passed else "commands that showed no error"
    return [f"Among the {heading}: {', '.join(names[:_MOST_COMMANDS])}."] if names else []


def _is_dead_end(run: Run) -> bool:
    return run.failed_plainly and run.is_unresolved and not run.latest.outcome.by_output


def _failure(run: Run) -> str:
    error = f": {run.line}" if run.line and run.latest.outcome.failed else "."
    return f"{wording.name_of(run)} {wording.ending_of(run)}{error}"
