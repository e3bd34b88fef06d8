"""Fits the weights in `satchel.context.chances`: uv run benchmarks/fit_chances.py SHARED

At every tenth step of a run, each name and passage that has left the last few steps is a case. It
counts as needed if a call in the next steps uses the name, or an edit quotes one of the passage's
lines, before anything has shown it again. The labels come from the runs' own calls.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from recorded import messages_of, run_files

from satchel.context import chances
from satchel.context.files import Files
from satchel.context.items import Act, Kind, exchanges
from satchel.context.passages import bare_line, contents, names_with_parts
from satchel.engine.reader import Reader
from satchel.text.terms import names_in
from satchel.wire import WIRES

RECENT, AHEAD, EVERY = 5, 35, 10
SHARING = 0.75


def steps_of(file):
    body = {"model": "", "messages": messages_of(file)}
    log = Reader("fit").read(WIRES["messages"], body)
    log.explain()
    return log.steps


def lines_of(item):
    return set().union(*(passage.lines for passage in contents(item).passages))


def replaced_lines(exchange):
    args = exchange.call.args
    old = next((args[key] for key in args if key.startswith("old")), None)
    if old is None:
        old = "\n".join(line for line in exchange.call.text.split("\n") if line[:1] in "- ")
    return {hash(bare_line(line)) for line in str(old).split("\n")}


def needs(steps, now):
    """What the coming steps need, and what is in view anyway."""
    typed = [i for step in steps[: now + 1] for i in step.inputs if i.kind is not Kind.RESULT]
    near = [item for step in steps[now + 1 - RECENT : now + 1] for item in step]
    text = "\n".join(item.text for item in typed + near)
    seen = set().union(*map(lines_of, near))
    in_view = text, set(seen)
    names, lines = [], []
    for step in steps[now + 1 : now + 1 + AHEAD]:
        used = {n for e in step.exchanges for n in names_in(e.call.text) - e.call.args.keys()}
        names.append({name for name in used if name not in text})
        edits = (e for e in step.exchanges if e.action.act is Act.EDIT)
        lines.append(set().union(*map(replaced_lines, edits)) - seen)
        text += "\n".join(item.text for item in step)
        seen.update(*map(lines_of, step))
    return names, lines, in_view


def labels(needed_by_step):
    """One look-up serves a whole step, so its needs share most of the credit for sparing it."""
    shares = Counter()
    for needed in filter(None, needed_by_step):
        shares.update(dict.fromkeys(needed, len(needed) ** -SHARING))
    return Counter({key: min(1, share) for key, share in shares.items()})


def cases(files):
    names, passages = [], []
    for steps in map(steps_of, files):
        for now in range(30, len(steps) - 10, EVERY):
            log = steps[: now + 1]
            model = chances.Chances(log, Files(exchanges(log)))
            needed_names, needed_lines, (text, seen) = needs(steps, now)
            shares = labels(needed & model.names.keys() for needed in needed_names)
            paths = (p for p, touches in model.files.touches.items() if now - touches[-1].step < 40)
            tools = {n for e in exchanges(log) for n in (e.call.name, *e.action.fields)}
            hidden = model.names.keys() - tools - names_with_parts("\n".join([text, *paths]))
            names += [(*model.name_signs(name), shares[name]) for name in sorted(hidden)]
            edited = set().union(*needed_lines)
            passages += [
                (*signs, bool(new & edited)) for new, signs in hidden_passages(model, seen)
            ]
    return np.array(names, dtype=float), np.array(passages, dtype=float)


def hidden_passages(model, seen):
    """Newest first, each with the lines that no later one has."""
    for exchange in reversed(exchanges(model.steps[:-RECENT])):
        item = model.editable(exchange)
        found = contents(item).passages if item else ()
        for passage, signs in zip(found, model.passage_signs(exchange, found), strict=True):
            if new := passage.lines - seen:
                yield new, signs
                seen |= new


def fit(rows):
    """Logistic regression by Newton's method, with a little ridge."""
    signs, needed = rows[:, :-1], rows[:, -1]
    weights, ridge = np.zeros(signs.shape[1]), np.eye(signs.shape[1])
    for _ in range(25):
        chance = 1 / (1 + np.exp(-signs @ weights))
        curvature = (signs.T * (chance * (1 - chance))) @ signs + ridge
        weights += np.linalg.solve(curvature, signs.T @ (needed - chance) - weights)
    return weights


def captured(rows, weights):
    """The share of needs that lie in the likeliest tenth of the cases."""
    best = np.argsort(-rows[:, :-1] @ weights)[: len(rows) // 10]
    return rows[best, -1].sum() / rows[:, -1].sum()


def main():
    shared = Path(sys.argv[1])
    tuning, held_out = (cases(run_files(shared, part)) for part in ("tuning", "held-out"))
    for table, seen, unseen in zip(
        ("NAME_WEIGHTS", "PASSAGE_WEIGHTS"), tuning, held_out, strict=True
    ):
        weights = fit(seen)
        print(
            f"# {len(seen):,} cases, {seen[:, -1].sum():.0f} needed. The likeliest tenth holds",
            end=" ",
        )
        print(f"{captured(seen, weights):.0%} of needs; {captured(unseen, weights):.0%} held out.")
        print(f"{table} = {{")
        for name, weight in zip(getattr(chances, table), weights, strict=True):
            print(f'    "{name}": {weight:.2f},')
        print("}")


if __name__ == "__main__":
    main()
