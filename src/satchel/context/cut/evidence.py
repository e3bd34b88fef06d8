"""Keeps the real calls that show how the work stands. Satchel adds no verdict of its own."""

from satchel.context import markers
from satchel.context.cut.selection import Selection
from satchel.context.facts.failures import open_failures, refused_calls
from satchel.context.facts.reports import reports_in
from satchel.context.facts.runs import Run, State
from satchel.context.items import Act, Exchange

# The tokens that a result is distilled to.
_FRESH_FAILURE = 1_500
_CHECK = 500
_BRIEF = 200
_FRESH_STEPS = 30
_SCRIPT = 500  # tokens of a call


def keep_latest_check(selection: Selection) -> None:
    runs = selection.inputs.history.runs
    checks = [run for run in runs if run.start.action.checks and run.start.outcome.ran]
    ended = [run for run in checks if run.state in (State.CLEAN, State.FAILED)]
    if ended:
        _keep_run(selection, max(ended[::-1], key=lambda run: run.ended), _CHECK)


def keep_to_do_list(selection: Selection) -> None:
    for open_entry in selection.inputs.history.to_do:
        selection.show(open_entry.made, selection.usual_form(open_entry.made))


def keep_jobs(selection: Selection) -> None:
    """Keeps the calls that began background work lately, if the client has reported no end."""
    history = selection.inputs.history
    for run in reversed(history.runs):
        if run.state is State.RUNNING and history.turns_since(run.start.step) <= 1:
            _keep_run(selection, run, _BRIEF)


def keep_failures(selection: Selection) -> None:
    """Keeps each open failure, the latest first, with the call that cured it."""
    history = selection.inputs.history
    for at, (run, cure) in enumerate(open_failures(history)):
        if run.ended < history.task_start and _is_one_off(run.start):
            continue
        is_latest = at < selection.inputs.profile.failures_kept and run.state is State.FAILED
        is_fresh = is_latest and not cure and history.now - run.ended <= _FRESH_STEPS
        if _keep_run(selection, run, _FRESH_FAILURE if is_fresh else _BRIEF) and cure:
            _keep_run(selection, cure, _BRIEF)
    for call in refused_calls(history):
        _keep_distilled(selection, call, _BRIEF)


def keep_reports(selection: Selection) -> bool:
    """Whether all that subagents reported for the task under way stays, whole.

    The state pack points to each report that does not.
    """
    history = selection.inputs.history
    reports = [report for report in reports_in(history) if report.step >= history.task_start]
    kept = [selection.keep_notice(report.item, selection.room) for report in reversed(reports)]
    return all(kept)


def _is_one_off(call: Exchange) -> bool:
    """Whether it is a look at files or a script, which nobody will run again in a later task."""
    only_looks = call.action.act is not Act.RUN and not call.action.checks
    return only_looks or call.call.tokens > _SCRIPT


def _keep_run(selection: Selection, run: Run, tokens: int) -> bool:
    """Whether the call that began the run stays, with what told of its end."""
    if not _keep_distilled(selection, run.start, _BRIEF if run.job else tokens):
        return False
    if run.latest is not run.start:
        _keep_distilled(selection, run.latest, tokens)
    if run.notice:
        selection.keep_notice(run.notice, selection.room)
    return True


def _keep_distilled(selection: Selection, call: Exchange, tokens: int) -> bool:
    """Whether the call stays, with a result of about so many tokens."""
    form = selection.usual_form(call)
    tokens = min(tokens, max(_BRIEF, selection.room // 2))
    if selection.size(call, form) > tokens + markers.TOKENS:
        form = markers.shortened(call, selection.draft, tokens)
    cost = selection.cost(call, form)
    is_shown_better = call in selection.forms and cost <= 0
    if cost <= selection.room and not is_shown_better:
        selection.show(call, form)
    return call in selection.forms
