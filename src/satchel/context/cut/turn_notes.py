"""The notes that stand for a turn's hidden steps, inside the results of the calls that stay."""

from satchel.context.cut.selection import Selection
from satchel.context.facts.history import Turn
from satchel.context.items import Exchange, Step, exchanges
from satchel.text.clip import listed

_MOST_FILES = 12


def notes_on(turn: Turn, selection: Selection) -> dict[Exchange, str]:
    """Each note, by the call that it follows.

    The gap that opens a turn has no call before it, so its note follows the first one.
    """
    hosts = [s for s in turn.steps if s.number in selection.kept and selection.can_host(s)]
    if not hosts:
        return {}
    gaps: dict[Step, list[Step]] = {host: [] for host in hosts}
    host = hosts[0]
    for step in turn.steps:
        if step in gaps:
            host = step
        elif step.number not in selection.kept:
            gaps[host].append(step)
    return {host.exchanges[-1]: _note(gap, turn, selection) for host, gap in gaps.items() if gap}


def _note(gap: list[Step], turn: Turn, selection: Selection) -> str:
    facts = []
    edits = [call for call in exchanges(gap) if call.changes_files]
    paths = dict.fromkeys("/".join(p.split("/")[-2:]) for e in edits for p in e.action.paths)
    if paths and turn is not selection.inputs.history.turns[-1]:  # the state pack has those
        facts.append(f"Your edit tools changed {listed(list(paths), _MOST_FILES)}.")
    if turn.closing in gap:
        facts.append("The last was your closing reply.")
    lines = []
    for step in gap:
        if step.number in selection.quoted:
            lines.append(f"At step {step.number} you said: {step.said}")
        lines += [selection.listed[call] for call in step.exchanges if call in selection.listed]
    opening = " ".join([f"[Satchel: left out: {_numbers(gap)}.", *facts])
    return "\n".join([opening, *lines]) + "]"


def _numbers(gap: list[Step]) -> str:
    first = gap[0].number
    last = gap[-1].number
    if first == last:
        return f"step {first}"
    is_unbroken = len(gap) == last - first + 1
    return f"steps {first}-{last}" if is_unbroken else f"some of steps {first}-{last}"
