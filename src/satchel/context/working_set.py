"""Chooses what of the older steps the next ones are likely to need.

A token in view has a price. A step, a passage or a single line stays if the chance that it spares
a look-up is worth its tokens. Steps are weighed newest first and nothing counts twice, so of
several copies of a file the latest stays. If too much is worth keeping, the price goes up.
"""

from collections import Counter
from dataclasses import dataclass, field

from satchel.context import files, markers
from satchel.context.chances import Chances
from satchel.context.files import Files
from satchel.context.items import Exchange, Item, Kind, Step
from satchel.context.passages import LONGEST_LINE, Passage, contents
from satchel.context.selection import Selection, category

P = dict(price=0.0005, edit=6.0, whole=0.75, snap=0.12, snap_age=60, ledger=40, gap=4, cap=0.25)


@dataclass
class _Choice:
    """What is worth keeping at one price."""

    names: set[str]  # in view
    lines: set[int]
    steps: list[int] = field(default_factory=list)
    shown: dict[Exchange, set[int] | None] = field(default_factory=dict)  # lines; None is all
    tokens: Counter[str] = field(default_factory=Counter)


def choose(selection: Selection, known: Files, allowance: int) -> None:
    chances = Chances(selection.steps, known)
    names, lines = _in_view(selection, known)
    outlines = _outlines(selection, known, int(allowance * P["snap"]))
    price = P["price"]
    for _ in range(12):
        choice = _Choice(set(names), set(lines))
        for step in reversed(chances.steps):
            _Weighing(selection, chances, choice, price).weigh(step, outlines)
        room = {kind: most - selection.spent[kind] for kind, most in selection.ceilings.items()}
        shares = [choice.tokens[kind] / max(1, left) for kind, left in room.items()]
        excess = max(choice.tokens.total() / max(1, allowance), *shares)
        if excess <= 1:
            break
        price *= min(8, max(1.15, excess))
    else:
        return
    for number in choice.steps:
        selection.keep(number)
    for exchange, chosen in choice.shown.items():
        form = selection.usual_form(exchange)
        if chosen is not None:
            form = markers.excerpt(exchange, selection.draft, chosen)
        selection.show(exchange, form)


def _in_view(selection: Selection, known: Files) -> tuple[set[str], set[int]]:
    """The names and lines that stay in any case, in the pack included."""
    items = [item for number in selection.kept for item in selection.steps[number].reply]
    items += [exchange.result for exchange, form in selection.forms.items() if form is None]
    items += [
        i
        for step in selection.steps
        for i in step.inputs
        if i.kind in (Kind.TYPED, Kind.INSTRUCTION)
    ]
    names = {name for item in items for name in contents(item).names}
    for step in selection.steps[-int(P["ledger"]) :]:
        for exchange in step.exchanges:
            names.update(
                name for name in contents(exchange.call).names if name in exchange.action.label
            )
    lines = {
        line for item in items for passage in contents(item).passages for line in passage.lines
    }
    return names, lines


def _outlines(selection: Selection, known: Files, allowance: int) -> dict[Exchange, set[int]]:
    """For the files that were edited last: the lines of definitions, in the fullest copy."""
    now, found = len(selection.steps), {}
    for touches in sorted(known.touches.values(), key=lambda touches: -touches[-1].step):
        copies = [
            touch for touch in touches if files.is_one_range(touch) and now - touch.step < 200
        ]
        if now - touches[-1].step > P["snap_age"]:
            break
        if not copies or not any(touch.changes_files for touch in touches):
            continue
        fullest = max(
            copies, key=lambda touch: (not touch.action.span and touch.step, touch.result.tokens)
        )
        copy = files.copy_of(fullest)
        places = files.definitions(fullest, copy, most=80)
        cost = selection.step_cost(fullest.step) + sum(len(copy.code[at]) // 4 + 4 for at in places)
        if places and cost <= allowance:
            found[fullest] = {copy.start + at for at in places}
            allowance -= cost
    return found


class _Weighing:
    """One step. What it would bring into view counts only once the step proves worth keeping."""

    def __init__(
        self, selection: Selection, chances: Chances, choice: _Choice, price: float
    ) -> None:
        self.selection, self.chances, self.choice, self.price = selection, chances, choice, price
        self.names: set[str] = set()
        self.lines: set[int] = set()

    def weigh(self, step: Step, outlines: dict[Exchange, set[int]]) -> None:
        selection, choice = self.selection, self.choice
        cost = selection.step_cost(step.number)
        gain = self._reply(step) - self.price * cost if cost else 0
        shown, tokens = (
            {},
            Counter({category(step.exchanges[0]) if step.exchanges else "history": cost}),
        )
        for exchange in step.exchanges:
            if exchange not in selection.forms and not exchange.result.media:
                worth, chosen, size = self._result(exchange, outlines.get(exchange, set()))
                if size:
                    gain += worth
                    shown[exchange] = chosen
                    tokens[category(exchange)] += size
        if gain > 0 or any(exchange in outlines for exchange in shown):
            choice.steps.append(step.number)
            choice.shown |= shown
            choice.tokens.update(tokens)
            choice.names |= self.names
            choice.lines |= self.lines

    def _reply(self, step: Step) -> float:
        worth = 0.0
        for item in step.reply:
            exchange = next((e for e in step.exchanges if e.call is item), None)
            for passage, chance in self._passages(exchange, item):
                worth += self._worth(passage, chance)
                self._take(passage)
        return worth

    def _result(self, exchange: Exchange, chosen: set[int]) -> tuple[float, set[int] | None, int]:
        """The gain from the best excerpt, its lines and its size."""
        result, chosen = exchange.result, set(chosen)
        found, per_char = contents(result), result.tokens / max(1, len(result.text))
        gain, size = 0.0, len(chosen) * 16.0
        for passage, chance in self._passages(exchange, result):
            tokens = passage.chars * per_char
            names = passage.names - self.choice.names - self.names
            singles: dict[tuple[int, int], float] = {}
            for name in sorted(names):
                place = found.names[name]
                if place[0] >= passage.start and place[1] <= LONGEST_LINE:
                    singles[place] = singles.get(place, 0) + min(
                        P["cap"], self.chances.of_name(name)
                    )
            costs = {place: place[1] * per_char + P["gap"] for place in singles}
            good = [place for place in singles if singles[place] > self.price * costs[place]]
            by_line = sum(singles[place] - self.price * costs[place] for place in good)
            whole = self._worth(passage, chance) - self.price * tokens
            if whole > by_line:
                gain, size = gain + whole, size + tokens
                chosen.update(range(passage.start, passage.end))
                self._take(passage)
            else:
                gain, size = gain + by_line, size + sum(costs[place] for place in good)
                chosen.update(at for at, _ in good)
                self.names.update(name for name in names if found.names[name] in good)
        usual = self.selection.usual_form(exchange)
        if usual is None and chosen and size + 40 > P["whole"] * result.tokens:
            for passage in found.passages:
                self._take(passage)
            return gain, None, max(1, result.tokens - 60)
        return gain, chosen, int(size)

    def _passages(self, exchange: Exchange | None, item: Item) -> list[tuple[Passage, float]]:
        if exchange and item is self.chances.editable(exchange):
            return self.chances.of_passages(exchange, item)
        return [(passage, 0.0) for passage in contents(item).passages]

    def _worth(self, passage: Passage, chance: float) -> float:
        names = passage.names - self.choice.names - self.names
        new = len(passage.lines - self.choice.lines - self.lines) / max(1, len(passage.lines))
        return P["edit"] * chance * min(1, 2 * new) + sum(
            min(P["cap"], self.chances.of_name(name)) for name in sorted(names)
        )

    def _take(self, passage: Passage) -> None:
        self.names |= passage.names
        self.lines |= passage.lines
