"""What subagents have reported, in a call's result or in a notice from the client."""

from typing import NamedTuple

from satchel.context.facts.history import History
from satchel.context.items import Act, Item


class Report(NamedTuple):
    label: str  # the call that started the subagent or fetched its report, in one line
    step: int
    item: Item


def reports_in(history: History) -> list[Report]:
    """The oldest first."""
    starts = {run.job: run.start for run in history.runs if run.job}
    subagents = {job: call for job, call in starts.items() if call.action.act is Act.DELEGATE}
    reports = []
    for step in history.steps:
        for call in step.exchanges:
            start = subagents.get(call.action.job, call) if call.action.act is Act.POLL else call
            has_news = call.outcome.ran and not (call.outcome.running or call.outcome.cleared)
            if start.action.act is Act.DELEGATE and has_news:
                reports.append(Report(start.action.label, step.number, call.result))
        for notice in step.meaning.reports:
            if notice.job in subagents:
                reports.append(Report(subagents[notice.job].action.label, step.number, notice.item))
            elif notice.job not in starts:  # it began before a compaction, or is a teammate
                reports.append(Report(notice.job, step.number, notice.item))
    return reports
