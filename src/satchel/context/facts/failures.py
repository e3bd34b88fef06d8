"""The calls that the client reported as failed, and that no later call has made old news."""

from typing import NamedTuple

from satchel.context.facts.history import History
from satchel.context.facts.runs import Run, State
from satchel.context.items import Act, Exchange

_MOST_ADDED_WORDS = 3


class Failure(NamedTuple):
    run: Run
    cure: Run | None = None  # a later run that worked, with one of its commands in another form


def open_failures(history: History) -> list[Failure]:
    """The latest first. One is open until each of its commands has been run again.

    Then come this task's reruns that may have failed too, since a `|` or `;` hides their status.
    """
    failures = []
    reruns: list[Run] = []
    later: dict[tuple[str, str], Run] = {}  # the latest run of each command in each folder
    worked: dict[str, Run] = {}  # the next clean run of each command, also in a shorter form
    failed = (run for run in history.runs if run.state is State.FAILED)
    programs = {command.split(" ")[0] for run in failed for command in run.start.action.commands}
    for run in reversed(history.runs):
        action = run.start.action
        if run.state is State.FAILED and action.commands:
            again = [later.get((command, action.folder)) for command in action.commands]
            if all(again):
                reruns += (one for one in again if one and one.ended >= history.task_start)
            else:
                cures = (worked[command] for command in action.commands if command in worked)
                failures.append(Failure(run, next(cures, None)))
        for command in action.commands if run.state in (State.CLEAN, State.FAILED) else ():
            later.setdefault((command, action.folder), run)
            if run.state is State.CLEAN and not programs.isdisjoint(command.split(" ")):
                worked.update(dict.fromkeys(_shorter_forms(command), run))
    unsure = (run for run in reruns if {"|", ";"} & set(run.start.action.label))
    return [*failures, *(Failure(run) for run in unsure if run.start.action.act is Act.RUN)]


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
