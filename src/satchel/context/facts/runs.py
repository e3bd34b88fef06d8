"""The commands and subagents that were started, and how each has ended so far."""

from dataclasses import dataclass, field
from enum import Enum, auto

from satchel.context.items import Act, Exchange, JobReport, Outcome, Step

_FAILURES = ("failed", "error", "errored")
_TELLING_OPERANDS = 3  # words, such as `gh pr merge`
_MOST_VARIANTS = 20  # that are compared with a failed run


class State(Enum):
    RUNNING = auto()  # no end has been seen
    CLEAN = auto()  # it ended, and showed no error
    FAILED = auto()
    STOPPED = auto()  # or lost, so how it would have ended is not known


@dataclass(eq=False)
class Run:
    start: Exchange
    latest: Exchange  # the call that last told of it
    state: State = State.RUNNING
    job: str = ""  # its id, if it ran in the background
    exit_code: int | None = None
    ended: int = 0  # the step
    reports: list[JobReport] = field(default_factory=list)
    edits_before: int = 0  # how many calls had changed files when it began
    again: "Run | None" = None  # the latest later run of the same command
    variant: "Run | None" = None  # if it failed: a later clean run with other options
    overtaken: bool = False  # files were changed after it, and then a like check passed

    @property
    def label(self) -> str:
        return self.start.action.label

    @property
    def line(self) -> str:
        """Its error or its verdict. This is tool output."""
        return self.latest.outcome.line

    @property
    def passed(self) -> bool:
        """Whether it is a check, such as a test run, whose verdict was good."""
        return self.state is State.CLEAN and bool(self.line)

    @property
    def failed_plainly(self) -> bool:
        """Whether it is a command that failed, and not just in a `grep` that found nothing."""
        action = self.start.action
        unclear = action.ends_with_search and not self.line
        return self.state is State.FAILED and bool(action.program) and not unclear

    @property
    def is_unresolved(self) -> bool:
        """Whether it failed, and neither a rerun nor a like check has made that old news."""
        rerun = self.again and self.again.state in (State.CLEAN, State.FAILED)
        return self.state is State.FAILED and not (rerun or self.overtaken)


def runs_in(steps: list[Step]) -> list[Run]:
    """In the order in which they began."""
    runs: list[Run] = []
    jobs: dict[str, Run] = {}
    edits = 0
    for step in steps:
        for exchange in step.exchanges:
            action, outcome = exchange.action, exchange.outcome
            if exchange.changes_files:
                edits += 1
            run = jobs.get(action.job) if action.act in (Act.POLL, Act.STOP) else None
            if run and run.state is State.RUNNING:
                _take_poll(run, exchange)
            elif outcome.cleared:
                continue
            elif outcome.ran and not run and (action.program or _starts_job(exchange)):
                runs.append(run := Run(exchange, exchange, edits_before=edits))
                if not outcome.running:
                    _end(run, outcome, step.number)
            if run and outcome.running:
                run.job, jobs[outcome.running] = outcome.running, run
        for report in step.meaning.reports:
            if run := jobs.get(report.job):
                _take_report(run, report, step.number)
    _link_repeats(runs)
    return runs


def _starts_job(exchange: Exchange) -> bool:
    return bool(exchange.outcome.running) and exchange.action.act is not Act.POLL


def _take_poll(run: Run, poll: Exchange) -> None:
    outcome = poll.outcome
    if outcome.running or not outcome.ended:
        return
    if outcome.cleared or not outcome.ran or (poll.action.act is Act.STOP and not outcome.failed):
        run.state, run.ended = State.STOPPED, poll.step
    elif poll.action.act is Act.POLL:
        run.latest = poll
        _end(run, outcome, poll.step)


def _end(run: Run, outcome: Outcome, step: int) -> None:
    run.state = State.FAILED if outcome.failed else State.CLEAN
    run.exit_code, run.ended = outcome.exit_code, step


def _take_report(run: Run, report: JobReport, step: int) -> None:
    run.reports.append(report)
    if not report.status:
        return
    run.exit_code, run.ended = report.exit_code, step
    if report.exit_code or report.status in _FAILURES:
        run.state = State.FAILED
    else:
        run.state = State.CLEAN if report.status == "completed" else State.STOPPED


def _link_repeats(runs: list[Run]) -> None:
    latest: dict[tuple[str, str], Run] = {}
    passed: dict[str, Run] = {}
    clean: dict[tuple[str, ...], list[Run]] = {}  # by the words that they begin with
    for run in reversed(runs):
        if program := run.start.action.program:
            key = program, run.start.action.folder
            run.again = latest.get(key)
            latest.setdefault(key, run)
            check = passed.get(_tool(program))
            run.overtaken = bool(check and check.edits_before > run.edits_before)
            operands = _operands(program)
            alike = clean.setdefault(tuple(operands[:_TELLING_OPERANDS]), [])
            if run.state is State.CLEAN:
                alike.append(run)
            elif run.state is State.FAILED and len(operands) >= _TELLING_OPERANDS:
                later = reversed(alike[-_MOST_VARIANTS:])
                run.variant = next((one for one in later if _has_all(one, operands)), None)
            if run.passed:
                passed.setdefault(_tool(program), run)


def _operands(program: str) -> list[str]:
    return [word for word in program.split() if not word.startswith("-")]


def _has_all(run: Run, operands: list[str]) -> bool:
    return set(operands) <= set(_operands(run.start.action.program))


def _tool(program: str) -> str:
    """The last program of a command and its first word, as in `go test`."""
    name, *args = program.rpartition(" && ")[2].split(" ")
    return " ".join([name, *filter(str.isalpha, args[:1])])
