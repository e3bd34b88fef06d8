"""The note that tells what a turn did. It quotes errors, so it stands inside a tool result."""

from satchel.context.cut import wording
from satchel.context.facts.history import History
from satchel.context.facts.runs import Run
from satchel.context.facts.turns import Turn
from satchel.context.items import How, exchanges
from satchel.text.clip import listed

_MOST_FILES, _MOST_COMMANDS = 8, 2
_SHORT_NAME = 70  # characters
_FAILURES_UNDER_WAY, _FAILURES_OF_OLD = 10, 3


def note_for(
    turn: Turn, history: History, has_closing: bool, summarised: list[tuple[str, str]]
) -> str:
    """`has_closing` says that the reply which ended the turn is in view. `summarised` is failed
    attempts with their errors, from a summary model."""
    calls, first, last = exchanges(turn.steps), turn.steps[0].number, turn.steps[-1].number
    under_way = turn is history.turns[-1]
    sentences = [f"steps {first}-{last} of this turn are not all shown."]
    changes = [c for call in calls if call.changes_files for c in call.action.changes]
    edited = [c.path for c in changes if c.how not in (How.DELETE, How.WRITE_UNSEEN)]
    if edited and not under_way:
        names = list(dict.fromkeys("/".join(path.split("/")[-2:]) for path in edited))
        sentences.append(f"Files edited: {listed(names, _MOST_FILES)}.")
    if commits := [call.outcome.commit for call in calls if call.outcome.commit]:
        sentences.append(f"Commits made: {listed(commits, _MOST_FILES)}.")
    runs = [run for run in history.runs if first <= run.start.step <= last]
    passed = [wording.name_of(run, _SHORT_NAME) for run in reversed(runs) if run.passed]
    if passed and not under_way:
        latest = list(dict.fromkeys(passed))[:_MOST_COMMANDS]
        sentences.append(f"Among the checks that passed: {', '.join(latest)}.")
    if turn.closing and not has_closing:
        sentences.append("Your closing reply is left out.")
    most = _FAILURES_UNDER_WAY if under_way else _FAILURES_OF_OLD
    failures = [_failure(run) for run in list(filter(_is_dead_end, runs))[-most:]]
    failures += [f"(summary) {attempt}: {error}" for attempt, error in summarised]
    return "\n".join([f"[Satchel: {' '.join(sentences)}", *failures]) + "]"


def _is_dead_end(run: Run) -> bool:
    return run.failed_plainly and run.is_unresolved and not run.latest.outcome.by_output


def _failure(run: Run) -> str:
    error = f": {run.line}" if run.line and run.latest.outcome.failed else "."
    return f"{wording.name_of(run)} {wording.ending_of(run)}{error}"
