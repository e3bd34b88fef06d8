"""Keeps what the agent has said, so that the view still reads as the conversation that it was."""

from satchel.context import notes
from satchel.context.cut.selection import Selection
from satchel.context.facts.history import Turn
from satchel.context.items import Act, Exchange, Step
from satchel.text.clip import one_line
from satchel.text.tokens import count

_LEAST_REMARK = 18  # tokens; a shorter one is only quoted
_COMMANDS_TOKENS = 4_000
_SHORT_OUTPUT = 200  # characters
_BARE_ANSWER = 12  # characters
_NOTE_TOKENS = 30  # that open the note on a turn


def keep_anchors(selection: Selection, allowance: int) -> None:
    """Keeps one real call to stand for each turn, newest first, for notes to follow."""
    for turn in reversed(selection.inputs.history.turns):
        work = [step for step in turn.steps if selection.can_host(step)]
        if not work:
            continue
        older = [step for step in work if step is not selection.steps[-1]]
        step = selection.best_evidence(older or work)
        cost = selection.step_cost(step.number) + _NOTE_TOKENS
        if cost <= allowance:
            allowance -= cost
            selection.keep(step.number)
            selection.spent["history"] += _NOTE_TOKENS
            selection.anchored.add(turn)


def keep_notes(selection: Selection, allowance: int) -> None:
    """Keeps the model's notes, and a call whose result can hold them."""
    written = selection.inputs.lasting.model_notes
    hosts = [step.number for step in selection.steps if selection.can_host(step)] if written else []
    if not hosts:
        return
    if selection.kept.isdisjoint(hosts):
        selection.keep(hosts[-1])
    selection.notes = notes.texts(written, allowance, selection.originals)
    selection.spent["history"] += sum(count(text) for _, text in selection.notes)


def keep_prose(selection: Selection) -> bool:
    """Whether all of the agent's prose stays. Where room is short, the oldest goes.

    A reply that ended a turn stays in place, and those go last. A remark in mid-turn is quoted in
    its turn's note, since its call is often many times its size.
    """
    turns = selection.inputs.history.turns[::-1]
    replies = [turn.closing for turn in turns if turn.closing]
    # An answer such as "yes" or "2" means nothing without the reply before it.
    replies[1:] = sorted(replies[1:], key=lambda reply: len(reply.words) > _BARE_ANSWER)
    closings = [_keep_in_place(selection, reply) for reply in replies]
    remarks = [_quote_remarks(selection, turn) for turn in turns]
    return all(closings) and all(remarks)


def keep_remarks_in_place(selection: Selection) -> None:
    """Of the task under way, keeps the steps in which the agent said most for what they cost."""
    history = selection.inputs.history
    allowance = selection.inputs.profile.conclusion_tokens
    steps = selection.steps[history.task_start :]
    remarks = [step for step in steps if step.exchanges and step.said_tokens >= _LEAST_REMARK]
    remarks.sort(key=lambda step: selection.step_cost(step.number) / step.said_tokens)
    for step in remarks:
        cost = selection.step_cost(step.number)
        if cost <= min(allowance, selection.room) and not selection.holds_an_old_file(step):
            selection.keep(step.number)
            allowance -= cost


def list_commands(selection: Selection) -> None:
    """Keeps a line on each command that no note of the model's covers, the latest first."""
    inputs = selection.inputs
    noted = max((note.step for note in inputs.lasting.model_notes), default=0)
    allowance = min(_COMMANDS_TOKENS, selection.room // 4)
    later: set[tuple[str, ...]] = set()
    for call in reversed(inputs.history.exchanges):
        action = call.action
        is_latest_run = (action.folder, *action.commands) not in later
        later.add((action.folder, *action.commands))
        is_hidden = call.step > noted and call.step not in selection.kept
        has_ended = action.act is Act.RUN and action.commands and not call.outcome.running
        if is_latest_run and is_hidden and has_ended:
            line = _line_on(call)
            tokens = count(line)
            allowance -= tokens
            if allowance < 0:
                return
            selection.listed[call] = line
            selection.spent["history"] += tokens


def _line_on(call: Exchange) -> str:
    """The command, and its output only if that is short enough to be given whole."""
    purpose = f"  # {one_line(call.action.purpose, _SHORT_OUTPUT)}" if call.action.purpose else ""
    lines = call.result.text.split("\n")[call.outcome.preamble :]
    output = "\n".join(lines).strip()
    failed = " → FAILED" if call.outcome.failed else ""
    shown = f" → {output}" if 0 < len(output) <= _SHORT_OUTPUT else ""
    return f"{call.action.label}{purpose}{failed}{shown}"


def _keep_in_place(selection: Selection, step: Step) -> bool:
    fits = selection.step_cost(step.number) <= selection.room
    if fits:
        selection.keep(step.number)
    return fits


def _quote_remarks(selection: Selection, turn: Turn) -> bool:
    """Whether each remark of the turn is now in view."""
    for step in reversed(turn.steps):
        if step.number in selection.kept or step is turn.closing or not step.said:
            continue
        if turn not in selection.anchored:
            if not _keep_in_place(selection, step):
                return False
        elif not selection.quote(step):
            return False
    return True
