"""The calls that the client reported as failed, and that no later call has made old news."""

from typing import NamedTuple

from satchel.context.facts.history import History
from satchel.context.facts.runs import Run, State
from satchel.context.items import Exchange

_MOST_ADDED_WORDS = 3


class Failure(NamedTuple):
    run: Run
    cure: Run | None = None  # a later run that worked, with one of its commands in another form


def open_failures(history: History) -> list[Failure]:
    """The latest first. One is open until each of its commands has been run again."""
    failures = []
    later: dict[str, set[str]] = {}  # the folders in which each command has been run since
    worked: dict[str, Run] = {}  # the next clean run of each command, also in a shorter form
    for run in reversed(history.runs):
        action = run.start.action
        if run.state is State.FAILED and action.commands:
            folders = (later.get(command, set()) for command in action.commands)
            if not all(action.folder in each for each in folders):
                cures = (worked[command] for command in action.commands if command in worked)
                failures.append(Failure(run, next(cures, None)))
        for command in action.commands if run.state in (State.CLEAN, State.FAILED) else ():
            later.setdefault(command, set()).add(action.folder)
            if run.state is State.CLEAN:
                worked.update(dict.fromkeys(_shorter_forms(command), run))
    return failures


def refused_calls(history: History) -> list[Exchange]:
    """Of the task under way, the latest first: failed calls of other tools than the shell.

    One is open until the same call, or another edit of the same file, is made again.
    """
    refused = []
    later: set[str] = set()
    for call in reversed(history.exchanges):
        if call.step < history.task_start:
            break
        subjects = {change.path for change in call.action.changes} or {call.action.label}
        is_a_run = bool(call.action.commands or call.action.job)
        if call.outcome.failed and not is_a_run and not subjects <= later:
            refused.append(call)
        later |= subjects
    return refused


def _shorter_forms(command: str) -> list[str]:
    """The command, and what is left of it without a runner such as `uv run` or its last options."""
    ends = [command.split(" ", words)[-1] for words in range(_MOST_ADDED_WORDS + 1)]
    return [end.rsplit(" ", words)[0] for end in ends for words in range(_MOST_ADDED_WORDS + 1)]
