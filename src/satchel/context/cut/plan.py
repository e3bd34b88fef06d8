"""Plans a cut. A plan is always made from the log, never from the last view.

Room goes, in this order, to: what must stay, such as the user's words and the newest step; the
model's notes; the agent's prose; the latest check; failures; subagents' reports; and only then to
recent steps, copies of files and other results.
"""

from itertools import takewhile

from satchel.base.settings import Context
from satchel.context.budget import Budget
from satchel.context.cut import conversation, evidence, required, working_set
from satchel.context.cut.inputs import CutInputs
from satchel.context.cut.selection import Selection
from satchel.context.cut.writing import Writer
from satchel.context.edits import Edits, view
from satchel.context.items import Step
from satchel.context.originals import Originals

_SMALLEST_PACK = 400  # tokens
_USUAL_EXTRAS = 6_000  # tokens of the pack, of notes, of copies and of the calls that stay
# A cut that the user asks for ends a phase: it goes deeper, and less of the past will be needed.
_ASKED_SCALE = 0.4
_ASKED_ODDS = 0.3
_NOTES_SHARE, _EVIDENCE_SHARE = 0.4, 0.15  # of the room
_TRIES = 3
_TIGHTEST_SQUEEZE = 0.001


def expected_size(steps: list[Step], budget: Budget, options: Context) -> int:
    """About how many tokens a cut would keep, without planning one."""
    lasting = sum(step.lasting_tokens for step in steps)
    older = min(options.working_set_tokens, options.look_up_tokens)
    return min(budget.head + lasting + options.recent_tokens + older + _USUAL_EXTRAS, budget.goal)


def plan(inputs: CutInputs) -> tuple[Edits, Originals]:
    """The gentlest cut that reaches the budget's goal, or failing that, the gentlest that fits."""
    _ = inputs.history.git_answer  # git works while the plan is made
    budget = inputs.budget
    room = budget.goal - budget.head
    cut = _cut(inputs, room)
    for _ in range(_TRIES):
        excess = inputs.measure(cut[0]) - budget.goal
        # What must stay may alone be past the goal. The rest is not starved for that.
        least = min(room, max(0, budget.trigger - budget.goal - excess) // 2)
        smaller = max(room - int(1.2 * excess), least)
        if smaller >= room:
            break
        room = smaller
        cut = _cut(inputs, room)
    squeeze = 1.0
    while inputs.measure(cut[0]) > budget.limit and squeeze > _TIGHTEST_SQUEEZE:
        squeeze /= 2
        cut = _cut(inputs, 0, squeeze)
    return cut


def _cut(inputs: CutInputs, room: int, squeeze: float = 1.0) -> tuple[Edits, Originals]:
    """`room` is the tokens for what may go. `squeeze` shrinks what may not, to fit the window."""
    selection = Selection(inputs)
    required.keep_required(selection, squeeze)
    required.keep_newest_step(selection, squeeze)
    limit = selection.total + room

    conversation.keep_anchors(selection, int(inputs.ceiling("history") * squeeze) // 3)
    conversation.keep_notes(selection, int(room * _NOTES_SHARE))
    settled = set(selection.kept)
    # However much prose there is, a little room goes to how the work stands.
    selection.limit = min(limit, selection.total + int(room * _EVIDENCE_SHARE))
    _keep_evidence(selection)
    selection.limit = limit
    for_evidence = selection.kept - settled
    has_all_prose = conversation.keep_prose(selection)
    settled = selection.kept - for_evidence

    _keep_evidence(selection)
    if squeeze == 1:
        evidence.keep_to_do_list(selection)
    evidence.keep_jobs(selection)
    has_all_reports = evidence.keep_reports(selection)
    if has_all_prose and has_all_reports:
        _keep_working_set(selection)

    pack_tokens = max(min(inputs.options.pack_tokens, room // 2), int(_SMALLEST_PACK * squeeze))
    edits, originals = Writer(selection, squeeze).write(pack_tokens)
    edits.cache_points = _cache_points(selection, settled, edits)
    return edits, originals


def _keep_evidence(selection: Selection) -> None:
    evidence.keep_latest_check(selection)
    evidence.keep_failures(selection)


def _keep_working_set(selection: Selection) -> None:
    options = selection.inputs.options
    was_asked = selection.inputs.focus is not None
    scale = _ASKED_SCALE if was_asked else 1
    odds = _ASKED_ODDS if was_asked else 1
    conversation.list_commands(selection)
    working_set.keep_specification(selection)
    working_set.keep_recent_steps(selection, int(options.recent_tokens * scale))
    conversation.keep_remarks_in_place(selection)
    allowance = int(options.working_set_tokens * scale)
    working_set.keep_likeliest(selection, allowance, options.look_up_tokens * odds)


def _cache_points(selection: Selection, settled: set[int], edits: Edits) -> list[int]:
    """Where the finished turns end, which the next cut is likely to leave as they are.

    Then the same point of the last cut, if the view is unchanged up to there.
    """
    inputs = selection.inputs
    steps = selection.steps
    lasting = settled - {copy.carrier.step for copy in selection.copies.values()}
    spoke = max((step.number for step in steps if step.words), default=0)
    replies = sorted(selection.kept - {0})
    front = list(takewhile(lambda number: number <= spoke and number in lasting, replies))
    pairs = zip(view(steps, inputs.sent), view(steps, edits), strict=False)
    unchanged = {new.item for _, new in takewhile(lambda pair: pair[0] == pair[1], pairs)}
    same = sum(steps[number].reply[-1] in unchanged for number in replies)
    earlier = [point for point in inputs.sent.cache_points if point <= same]
    return list(dict.fromkeys([len(front), *earlier[:1]]))
