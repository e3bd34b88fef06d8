"""Chooses the replies that stay, so that the view still reads as the conversation that it was."""

import re

from satchel.context.cut.selection import Selection
from satchel.context.facts.turns import Turn
from satchel.context.items import Exchange, Kind, Step

_ASKS = re.compile(r"[?？]")
_END_OF_REPLY = 400  # characters
_BARE_ANSWER, _SHORT_ANSWER = 12, 200  # characters
_LEAST_REMARK = 18  # tokens


def keep_anchors(selection: Selection, allowance: int) -> dict[Turn, Exchange]:
    """Keeps one real call to stand for each turn, newest first, and gives those calls."""
    anchors = {}
    for turn in reversed(selection.inputs.history.turns):
        work = [step for step in turn.steps if step.exchanges and _takes_a_note(step)]
        work = [step for step in work if step is not selection.steps[-1]]
        if not work:
            continue
        step = selection.best_evidence(work)
        if (cost := selection.step_cost(step.number)) <= allowance:
            allowance -= cost
            selection.keep(step.number)
            anchors[turn] = step.exchanges[-1]
    return anchors


def keep_proposals(selection: Selection, allowance: int) -> None:
    """Keeps the last closing reply, and each that a short answer such as "yes" or "2" refers to."""
    closings = _closings(selection)
    for step in reversed(closings):
        cost = selection.step_cost(step.number)
        if (step is closings[-1] or _is_proposal(step)) and cost <= allowance:
            selection.keep(step.number)
            allowance -= cost


def keep_closing_replies(selection: Selection, allowance: int) -> None:
    """Keeps the replies that ended turns. Old ones go in batches, so that the cache holds."""
    closings = [step for step in _closings(selection) if step.number not in selection.kept]
    costs = [selection.step_cost(step.number) for step in closings]
    half = max(1, allowance // 2)
    to_drop = -((allowance - sum(costs)) // half) * half  # rounded up
    for step, cost in zip(closings, costs, strict=True):
        if to_drop > 0:
            to_drop -= cost
        else:
            selection.keep(step.number)


def keep_remarks(selection: Selection, allowance: int) -> None:
    """Of the task under way, the steps in which the agent said most for what they cost."""
    steps = (step for turn in selection.inputs.history.task[-2:] for step in turn.steps)
    remarks = [
        (_said_tokens(step), selection.step_cost(step.number), step.number)
        for step in steps
        if step.number not in selection.kept
        and not selection.holds_an_old_file(step)
        and not any(exchange.outcome.failed for exchange in step.exchanges)
    ]
    for said, _, number in sorted(remarks, key=lambda remark: -remark[0] / max(1, remark[1])):
        if said >= _LEAST_REMARK and (cost := selection.step_cost(number)) <= allowance:
            selection.keep(number)
            allowance -= cost


def _closings(selection: Selection) -> list[Step]:
    return [turn.closing for turn in selection.inputs.history.turns[:-1] if turn.closing]


def _is_proposal(step: Step) -> bool:
    asks = _ASKS.search(step.said[-_END_OF_REPLY:])
    return len(step.words) <= (_SHORT_ANSWER if asks else _BARE_ANSWER)


def _said_tokens(step: Step) -> int:
    return sum(item.tokens for item in step.reply if item.kind is Kind.SAID)


def _takes_a_note(step: Step) -> bool:
    last = step.exchanges[-1]
    result = last.result
    return not (result.fixed or result.attachments or last.call.fixed or last.outcome.user_words)
