"""The commands and subagents that were started, and what the client has said of their ends."""

from dataclasses import dataclass
from enum import Enum, auto

from satchel.context.items import Act, Exchange, Item, JobReport, Outcome, Step

_FAILURES = ("failed", "error", "errored")


class State(Enum):
    RUNNING = auto()  # no end has been seen
    CLEAN = auto()  # it ended, and the client reported no failure
    FAILED = auto()
    STOPPED = auto()  # or lost, so how it would have ended is not known


@dataclass(eq=False)
class Run:
    start: Exchange
    latest: Exchange  # the call that last told of it
    state: State = State.RUNNING
    job: str = ""  # its id, if it ran in the background
    ended: int = 0  # the step
    notice: Item | None = None  # the client's latest news of it, apart from any call


def runs_in(steps: list[Step]) -> list[Run]:
    """In the order in which they began."""
    runs: list[Run] = []
    jobs: dict[str, Run] = {}
    for step in steps:
        for exchange in step.exchanges:
            action = exchange.action
            outcome = exchange.outcome
            run = jobs.get(action.job) if action.act in (Act.POLL, Act.STOP) else None
            if run and run.state is State.RUNNING:
                _take_poll(run, exchange)
            elif not run and _starts_a_run(exchange):
                run = Run(exchange, exchange)
                runs.append(run)
                if not outcome.running:
                    _end(run, outcome, step.number)
            if run and outcome.running:
                run.job = outcome.running
                jobs[run.job] = run
        for report in step.meaning.reports:
            if report.job in jobs:
                _take_report(jobs[report.job], report, step.number)
    return runs


def _starts_a_run(exchange: Exchange) -> bool:
    action = exchange.action
    outcome = exchange.outcome
    if outcome.cleared or action.act is Act.POLL:
        return False
    return bool(action.commands or outcome.running)


def _take_poll(run: Run, poll: Exchange) -> None:
    outcome = poll.outcome
    if outcome.running or not outcome.ended:
        return
    was_stopped = poll.action.act is Act.STOP and not outcome.failed
    if was_stopped or outcome.cleared or not outcome.ran:
        run.state = State.STOPPED
        run.ended = poll.step
    elif poll.action.act is Act.POLL:
        run.latest = poll
        _end(run, outcome, poll.step)


def _end(run: Run, outcome: Outcome, step: int) -> None:
    run.state = State.FAILED if outcome.failed else State.CLEAN
    run.ended = step


def _take_report(run: Run, report: JobReport, step: int) -> None:
    run.notice = report.item
    if not report.status:
        return
    run.ended = step
    if report.exit_code or report.status in _FAILURES:
        run.state = State.FAILED
    else:
        run.state = State.CLEAN if report.status == "completed" else State.STOPPED
