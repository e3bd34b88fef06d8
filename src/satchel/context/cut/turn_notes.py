"""The note that tells what a turn did. It quotes errors, so it stands inside a tool result."""

from satchel.context.cut import wording
from satchel.context.facts.history import History
from satchel.context.facts.runs import Run
from satchel.context.facts.turns import Turn
from satchel.context.items import How, exchanges
from satchel.text.excerpts import counted, listed

_MOST_FILES = 8
_FAILURES_UNDER_WAY, _FAILURES_OF_OLD = 10, 3


def note_for(
    turn: Turn, history: History, has_closing: bool, summarised: list[tuple[str, str]]
) -> str:
    """`has_closing` says that the reply which ended the turn is in view. `summarised` is failed
    attempts with their errors, from a summary model."""
    calls, first, last = exchanges(turn.steps), turn.steps[0].number, turn.steps[-1].number
    under_way = turn is history.turns[-1]
    made = "has made" if under_way else "made"
    sentences = [
        f"this turn {made} {counted(len(calls), 'call')} in steps {first}-{last}, not all shown."
    ]
    changes = [c for call in calls if call.changes_files for c in call.action.changes]
    edited = [c.path for c in changes if c.how not in (How.DELETE, How.WRITE_UNSEEN)]
    if edited and not under_way:
        names = dict.fromkeys("/".join(path.split("/")[-2:]) for path in edited)
        sentences.append(f"It edited {listed(list(names), _MOST_FILES)}.")
    if commits := [call.outcome.commit for call in calls if call.outcome.commit]:
        sentences.append(f"It committed {listed(commits[::-1], _MOST_FILES)}.")
    if turn.closing and not has_closing:
        sentences.append("Your closing reply is left out.")
    runs = [run for run in history.runs if first <= run.start.step <= last]
    most = _FAILURES_UNDER_WAY if under_way else _FAILURES_OF_OLD
    failures = [_failure(run) for run in _dead_ends(runs, history)[-most:]]
    failures += [f"(summary) {attempt}: {error}" for attempt, error in summarised]
    return "\n".join([f"[Satchel: {' '.join(sentences)}", *failures]) + "]"


def _dead_ends(runs: list[Run], history: History) -> list[Run]:
    """The failures that nothing has made good: neither the same command nor a like check."""
    passed = {_tool(run): run.ended for run in history.runs if run.passed}
    failures = (run for run in runs if run.failed_plainly and not run.latest.outcome.by_output)
    return [run for run in failures if run.is_unresolved and passed.get(_tool(run), 0) < run.ended]


def _tool(run: Run) -> str:
    """The last program of a command and its first word, as in `go test`."""
    program, *args = run.start.action.program.rpartition(" && ")[2].split(" ")
    return " ".join([program, *filter(str.isalpha, args[:1])])


def _failure(run: Run) -> str:
    error = f": {run.line}" if run.line and run.latest.outcome.failed else "."
    return f"{wording.name_of(run)} {wording.ending_of(run)}{error}"
