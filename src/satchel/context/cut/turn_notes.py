"""The note that tells what a turn did. It quotes errors, so it stands inside a tool result."""

from satchel.context.cut import wording
from satchel.context.facts.history import History
from satchel.context.facts.runs import Run
from satchel.context.facts.turns import Turn
from satchel.context.items import How, exchanges
from satchel.text.clip import listed
from satchel.text.file_paths import file_name

_MOST_FILES = 8
_SHORT_NAME, _SHORT_HASH = 70, 7  # characters
_FAILURES_UNDER_WAY, _FAILURES_OF_OLD = 10, 3


def note_for(
    turn: Turn, history: History, kept: set[int], summarised: list[tuple[str, str]]
) -> str:
    """What the turn did, beyond what its `kept` steps show.

    `summarised` is failed attempts with their errors, from a summary model.
    """
    calls, first, last = exchanges(turn.steps), turn.steps[0].number, turn.steps[-1].number
    under_way = turn is history.turns[-1]
    closing = ", nor is its closing reply" if turn.closing and last not in kept else ""
    sentences = [f"steps {first}-{last} of this turn are not all shown{closing}."]
    shown = "\n".join(i.text for step in turn.steps if step.number in kept for i in step.reply)
    changes = [c for call in calls if call.changes_files for c in call.action.changes]
    edited = [c.path for c in changes if c.how not in (How.DELETE, How.WRITE_UNSEEN)]
    if not (under_way or all(file_name(path) in shown for path in edited)):
        names = list(dict.fromkeys("/".join(path.split("/")[-2:]) for path in edited))
        sentences.append(f"Files edited: {listed(names, _MOST_FILES)}.")
    commits = [call.outcome.commit for call in calls if call.outcome.commit]
    if not all(commit[:_SHORT_HASH] in shown for commit in commits):
        sentences.append(f"Commits made: {listed(commits, _MOST_FILES)}.")
    runs = [run for run in history.runs if first <= run.start.step <= last]
    # The pack has the checks of the last two turns.
    passed = [run for run in runs if run.passed and not run.again]
    if passed and history.turns_since(passed[-1].ended) > 1:
        sentences.append(f"{wording.name_of(passed[-1], _SHORT_NAME)} passed.")
    most = _FAILURES_UNDER_WAY if under_way else _FAILURES_OF_OLD
    failures = [_failure(run) for run in list(filter(_is_dead_end, runs))[-most:]]
    failures += [f"(summary) {attempt}: {error}" for attempt, error in summarised]
    return "\n".join([f"[Satchel: {' '.join(sentences)}", *failures]) + "]"


def _is_dead_end(run: Run) -> bool:
    return run.failed_plainly and run.is_unresolved and not run.latest.outcome.by_output


def _failure(run: Run) -> str:
    error = f": {run.line}" if run.line and run.latest.outcome.failed else "."
    return f"{wording.name_of(run)} {wording.ending_of(run)}{error}"
