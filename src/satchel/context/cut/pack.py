"""The state pack: facts of the whole history, and of git, as of the cut.

It goes out in the user's role, so it holds nothing that a tool printed. From git it holds names
and hashes, and only those commit messages that the model itself wrote.
"""

import re

from satchel.context import preamble
from satchel.context.cut.inputs import CutInputs
from satchel.context.cut.selection import Selection
from satchel.context.edits import PACK_TAG
from satchel.context.facts import standing
from satchel.context.facts.reports import reports_in
from satchel.text.clip import clip, counted

_BARE_COMMAND = re.compile(r"/[\w:-]+$", re.MULTILINE)
_GOAL_CHARS = 500
_GOAL_OPENING = 80
_LABEL_CHARS = 70
_REPORT_TOKENS = 60  # of the line that points to one


def pack(selection: Selection, allowance: int) -> str:
    """`allowance` is in tokens. What the pack points to is put in the selection's originals."""
    inputs = selection.inputs
    history = inputs.history
    share = allowance // (1 + len(history.checkouts))
    git = [line for one in history.checkouts for line in standing.git_lines(history, one, share)]
    fields = {
        "Goal": _goal(inputs),
        "Constraints": _constraints(inputs),
        "Git": git,
        "Files": standing.edited_files(history, share),
        "Subagents' reports": _reports(selection, max(3, allowance // _REPORT_TOKENS)),
        "Next": standing.to_do(history, turns=0),  # an ended turn may leave its own unticked
    }
    body = "\n".join(_field(name, lines) for name, lines in fields.items() if lines)
    index = selection.originals.index_path(inputs.archived)
    lines = [
        f"Satchel's note, not the user's, as of step {history.now}. {_left_out(selection)} "
        f"Each step is listed in {index}. To find a detail: {inputs.search}",
        body.replace("</satchel-state", "<-/satchel-state"),
    ]
    return "\n".join([PACK_TAG, *filter(None, lines), "</satchel-state>"])


def _left_out(selection: Selection) -> str:
    in_view = selection.kept | selection.quoted
    if all(step.number in in_view for step in selection.steps if step.said):
        return "Some earlier calls and results are left out, but nothing that you said."
    return "Some earlier calls and replies are left out."


def _field(name: str, lines: list[str]) -> str:
    return f"{name}: {lines[0]}" if len(lines) == 1 else "\n- ".join([f"{name}:", *lines])


def _goal(inputs: CutInputs) -> list[str]:
    history = inputs.history
    turn = history.turns[-1]
    restored = inputs.lasting.restored
    request = turn.request or (restored[-1] if restored else "")
    if not turn.steps or _BARE_COMMAND.match(request):
        request = ""  # the user's message follows this note, or was for the client
    lines = []
    if len(request) > _GOAL_CHARS:
        opening = clip(" ".join(request[:_GOAL_CHARS].split()), _GOAL_OPENING)
        lines.append(f'the user\'s latest message, which begins "{opening}"')
    elif request:
        lines.append(f'the user\'s latest message: "{request}"')
    outcomes = [exchange.outcome for step in turn.steps for exchange in step.exchanges]
    if lines and any(outcome.user_words or outcome.user_spoke for outcome in outcomes):
        lines[0] += ", and what the user has said since in answer to your calls"
    if inputs.focus:
        lines.append(f"The user asked to keep in focus: {inputs.focus}")
    return lines


def _constraints(inputs: CutInputs) -> list[str]:
    pins = [source for source in inputs.lasting.known if source.startswith(preamble.PIN)]
    return [f"{counted(len(pins), 'pin')} in <satchel-memory>, at the top"] if pins else []


def _reports(selection: Selection, most: int) -> list[str]:
    """Where to read each report that is not in view."""
    in_view = {call.result for call in selection.forms} | selection.notices
    in_view.update(selection.steps[-1].inputs)
    reports = [r for r in reports_in(selection.inputs.history) if r.item not in in_view]
    lines = [
        f"step {report.step}, {clip(report.label, _LABEL_CHARS)}: "
        f"{selection.originals.pointer(report.item)}"
        for report in reports[-most:]
    ]
    earlier = (
        [f"{len(reports) - most} earlier, in the list of steps"] if len(reports) > most else []
    )
    return [*earlier, *lines]
