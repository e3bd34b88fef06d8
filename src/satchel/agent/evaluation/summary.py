"""What a study found, as data and as a table."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from statistics import fmean

from satchel.agent.evaluation import intervals
from satchel.agent.evaluation.intervals import Estimate
from satchel.agent.evaluation.study import Study, Trial
from satchel.agent.evaluation.worker import COMPACT, OFF, ON
from satchel.text.jsonio import Json

Pairs = Sequence[tuple[Trial, Trial]]  # a managed run, and one of another side
CLOSE_ENOUGH = 0.10  # of the completion rate
_FEWEST_PAIRS = 5
_FORMS = {
    "completion": ".0%",
    "requests": ",.1f",
    "tokens": ",.0f",
    "dollars": ",.3f",
    "peak_context": ",.0f",
}


@dataclass(frozen=True)
class Row:
    on: Estimate
    off: Estimate  # of the side that it is compared with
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
        return ["No task was run on every side, so there is nothing to compare."]
    table = rows(pairs)
    enough = len(pairs) >= _FEWEST_PAIRS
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
    has_third_side = COMPACT in study.worker.sides
    return {
        **_comparison(_pairs(study, OFF)),
        "against_compaction": _comparison(_pairs(study, COMPACT)) if has_third_side else None,
        "runs": [asdict(trial) for sides in study.rounds for trial in sides.values()],
        "spent": study.spent,
        "limit": study.limit,
        "cut_short": study.cut_short,
    }


def as_text(study: Study) -> str:
    others = study.worker.sides[1:]
    parts = findings([])
    if study.rounds:
        parts = [*(_against(side, _pairs(study, side)) for side in others), _by_task(study)]
    parts += [f"It ended early: {study.cut_short}."] if study.cut_short else []
    parts += [f"Spent ${study.spent:.2f} of ${study.limit:.2f}."] if study.spent else []
    return "\n\n".join(parts)


def _pairs(study: Study, other: str) -> Pairs:
    return [(sides[ON], sides[other]) for sides in study.rounds]


def _comparison(pairs: Pairs) -> Json:
    measures = {name: asdict(row) for name, row in rows(pairs).items()}
    return {"measures": measures, "findings": findings(pairs)}


def _against(other: str, pairs: Pairs) -> str:
    lines = [[f"{len(pairs)} runs a side", "on (95%)", f"{other} (95%)", f"on - {other} (95%)"]]
    for name, row in rows(pairs).items():
        sides = (_cell(side, _FORMS[name]) for side in (row.on, row.off))
        lines.append([name.replace("_", " "), *sides, _cell(row.difference, f"+{_FORMS[name]}")])
    return "\n".join([_table(lines), *findings(pairs)])


def _by_task(study: Study) -> str:
    lines = [["task", "side", "passed", "turns passed", "cuts", "requests a cut", "re-reads a cut"]]
    names = dict.fromkeys(sides[ON].task for sides in study.rounds)
    for name, side in product(names, study.worker.sides):
        runs = [sides[side] for sides in study.rounds if sides[side].task == name]
        turns = [not failure for run in runs for failure in run.failures]
        cuts = [cut for run in runs for cut in run.meter.cuts]
        after = ([cut.requests for cut in cuts], [cut.re_reads for cut in cuts])
        means = (f"{fmean(counts):.1f}" if counts else "" for counts in after)
        passed = f"{sum(run.passed for run in runs)}/{len(runs)}"
        lines.append([name, side, passed, f"{sum(turns)}/{len(turns)}", str(len(cuts)), *means])
    return _table(lines)


def _amount(values: list[float]) -> Estimate:
    mean = intervals.mean(values)
    return replace(mean, low=mean.low and max(0, mean.low))


def _cell(estimate: Estimate, form: str) -> str:
    span = "" if estimate.low is None else f" ({estimate.low:{form}} to {estimate.high:{form}})"
    return f"{estimate.value:{form}}{span}"


def _table(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
