"""What a study found, as data and as a table."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from satchel.agent.evaluation import intervals
from satchel.agent.evaluation.intervals import Estimate
from satchel.agent.evaluation.study import Study, Trial
from satchel.text.jsonio import Json

Pairs = Sequence[tuple[Trial, Trial]]
CLOSE_ENOUGH = 0.10  # of the completion rate
_FEWEST_PAIRS = 5
_FORMS = {
    "completion": ".0%",
    "turns": ",.1f",
    "tokens": ",.0f",
    "dollars": ",.3f",
    "peak_context": ",.0f",
}


@dataclass(frozen=True)
class Row:
    on: Estimate
    off: Estimate
    difference: Estimate


def rows(pairs: Pairs) -> dict[str, Row]:
    if not pairs:
        return {}
    passed_on, passed_off = (sum(t.passed for t in side) for side in zip(*pairs, strict=True))
    found = {
        "completion": Row(
            intervals.rate(passed_on, len(pairs)),
            intervals.rate(passed_off, len(pairs)),
            intervals.rate_difference(passed_on, passed_off, len(pairs)),
        )
    }
    for name in list(_FORMS)[1:]:
        on, off = ([getattr(t.meter, name) for t in side] for side in zip(*pairs, strict=True))
        if None not in on + off:
            differences = [a - b for a, b in zip(on, off, strict=True)]
            found[name] = Row(_amount(on), _amount(off), intervals.mean(differences))
    return found


def findings(pairs: Pairs) -> list[str]:
    if not pairs:
        return ["No task was run both ways, so there is nothing to compare."]
    table, enough = rows(pairs), len(pairs) >= _FEWEST_PAIRS
    change = table.pop("completion").difference
    if enough and change.differs_from_zero:
        lines = [f"With management, {'more' if change.value > 0 else 'FEWER'} runs were completed."]
    elif change.low is not None and change.low >= -CLOSE_ENOUGH:
        lines = [f"Completion with management is at most {-100 * change.low:.0f} points lower."]
    else:
        lines = ["The sample is too small to tell whether management changes completion."]
    unsure = [n for n, row in table.items() if not (enough and row.difference.differs_from_zero)]
    if unsure:
        lines.append(f"It shows no sure difference in: {', '.join(unsure).replace('_', ' ')}.")
    if "dollars" not in table:
        lines.append("A model had no known price, so dollars are left out.")
    if uncut := sum(not on.meter.cuts for on, _ in pairs):
        lines.append(f"{uncut} of {len(pairs)} managed runs had no cut, and say nothing of cuts.")
    if ended := sum(bool(trial.ended) for pair in pairs for trial in pair):
        lines.append(f"{ended} runs ended at a limit or in an error; each counts as checked.")
    return lines


def as_json(study: Study) -> Json:
    return {
        "measures": {name: asdict(row) for name, row in rows(study.pairs).items()},
        "findings": findings(study.pairs),
        "runs": [asdict(trial) for pair in study.pairs for trial in pair],
        "spent": study.spent,
        "limit": study.limit,
        "cut_short": study.cut_short,
    }


def as_text(study: Study) -> str:
    pairs = study.pairs
    measures = [[f"{len(pairs)} runs a side", "on (95%)", "off (95%)", "on - off (95%)"]]
    for name, row in rows(pairs).items():
        sides = (_cell(side, _FORMS[name]) for side in (row.on, row.off))
        measures.append([name.replace("_", " "), *sides, _cell(row.difference, f"+{_FORMS[name]}")])
    by_task = [["task", "passed on", "passed off", "cuts"]]
    for name in dict.fromkeys(on.task for on, _ in pairs):
        on, off = zip(*(pair for pair in pairs if pair[0].task == name), strict=True)
        passed = (f"{sum(trial.passed for trial in side)}/{len(side)}" for side in (on, off))
        by_task.append([name, *passed, str(sum(trial.meter.cuts for trial in on))])
    ending = findings(pairs)
    ending += [f"It ended early: {study.cut_short}."] if study.cut_short else []
    ending += [f"Spent ${study.spent:.2f} of ${study.limit:.2f}."] if study.spent else []
    tables = [_table(measures), _table(by_task)] if pairs else []
    return "\n\n".join([*tables, "\n".join(ending)])


def _amount(values: list[float]) -> Estimate:
    mean = intervals.mean(values)
    return replace(mean, low=mean.low and max(0, mean.low))


def _cell(estimate: Estimate, form: str) -> str:
    span = "" if estimate.low is None else f" ({estimate.low:{form}} to {estimate.high:{form}})"
    return f"{estimate.value:{form}}{span}"


def _table(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
