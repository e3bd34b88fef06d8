"""Chooses what of the older steps the next ones are likely to need.

A token in view has a price. A step, a passage or a single line stays if the chance that it spares
a look-up is worth its tokens. Steps are weighed newest first and nothing counts twice, so of
several copies of a file the latest stays. If too much is worth keeping, the price goes up.
"""

import math
from collections import Counter
from dataclasses import dataclass, field

from satchel.context import files, markers
from satchel.context.chances import Chances
from satchel.context.items import Act, Exchange, Item, Kind, Step
from satchel.context.passages import LONGEST_LINE, Passage, contents
from satchel.context.profiles import Profile
from satchel.context.selection import MARKER_TOKENS, Selection, category
from satchel.text.terms import search_terms

_EDIT_WEIGHT = 6.0  # a missing line spoils an edit, where a missing name only delays a step
_FOCUS_CHANCE = 0.5
_NEARLY_WHOLE = 0.75  # an excerpt this large gives way to the whole result
_GAP_TOKENS, _OUTLINE_LINE_TOKENS = 4, 16
_IN_HAND_STEPS, _IN_HAND_TOKENS = 10, 16_000
_REQUEST_CHARS = 2_000
_LISTED_STEPS = 40  # the pack can be relied on to list the calls of this many steps
_OUTLINED_STEPS = 60  # a file edited longer ago is left to the pack


@dataclass
class _Choice:
    """What is worth keeping at one price."""

    price: float
    names: set[str]  # in view
    lines: set[int]
    steps: list[int] = field(default_factory=list)
    shown: dict[Exchange, set[int] | None] = field(default_factory=dict)  # lines; None is all
    tokens: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class _Ground:
    """What holds at every price."""

    selection: Selection
    chances: Chances
    profile: Profile
    focus: frozenset[str]
    outlines: dict[Exchange, set[int]]


def choose(
    selection: Selection,
    chances: Chances,
    profile: Profile,
    focus: str,
    allowance: int,
    price: float,
) -> None:
    """`price` is that of one token, in look-ups."""
    before = selection.total
    _keep_files_in_hand(selection, chances, min(allowance // 2, _IN_HAND_TOKENS))
    allowance -= selection.total - before
    names, lines = _in_view(selection)
    outlines = _outlines(selection, chances, int(allowance * profile.outline_share))
    terms = frozenset(term for term in search_terms(focus) if len(term) > 3 or not term.isascii())
    ground = _Ground(selection, chances, profile, terms, outlines)
    room = {kind: most - selection.spent[kind] for kind, most in selection.ceilings.items()}
    for _ in range(12 if allowance > MARKER_TOKENS else 0):
        choice = _Choice(price, set(names), set(lines))
        for step in reversed(chances.steps):
            _Weighing(ground, choice).weigh(step)
        shares = [choice.tokens[kind] / max(1, left) for kind, left in room.items()]
        excess = max(choice.tokens.total() / allowance, *shares)
        if excess <= 1:
            return _apply(selection, choice)
        price *= min(8, max(1.3, excess**1.5))
    return None


def _keep_files_in_hand(selection: Selection, chances: Chances, allowance: int) -> None:
    """Whatever the odds, a file stays whole while it is being edited: its last copy and the edits
    since. So does one that the latest request names and that was read for it but not yet edited.
    """
    asked = next((step for step in reversed(selection.steps) if step.holds(Kind.TYPED)), Step(0))
    request = " ".join(
        item.text[:_REQUEST_CHARS] for item in asked.inputs if item.kind is Kind.TYPED
    )
    for path, touches in sorted(chances.files.touches.items(), key=lambda pair: -pair[1][-1].step):
        edited = max((touch.step for touch in touches if touch.changes_files), default=-math.inf)
        due = edited <= asked.number < touches[-1].step and path.rpartition("/")[2] in request
        if chances.now - edited >= _IN_HAND_STEPS and not (
            due and chances.now - touches[-1].step < _OUTLINED_STEPS
        ):
            continue
        whole = [
            t for t in touches if t.action.act is Act.WRITE or (t.shows_file and not t.action.span)
        ]
        state = [whole[-1], *chances.files.changes_after(whole[-1])] if whole else []
        cost = sum(selection.cost(exchange, selection.usual_form(exchange)) for exchange in state)
        if state and cost <= allowance and selection.has_room(state[0], cost):
            allowance -= cost
            for exchange in state:
                selection.show(exchange, selection.usual_form(exchange))


def _apply(selection: Selection, choice: _Choice) -> None:
    for number in choice.steps:
        selection.keep(number)
    for exchange, chosen in choice.shown.items():
        form = selection.usual_form(exchange)
        if chosen is not None:
            form = markers.excerpt(exchange, selection.draft, chosen)
        selection.show(exchange, form)


def _in_view(selection: Selection) -> tuple[set[str], set[int]]:
    """The names and lines that stay in any case, those in the pack included."""
    spoken = (Kind.TYPED, Kind.INSTRUCTION)
    items = [item for number in selection.kept for item in selection.steps[number].reply]
    items += [exchange.result for exchange, form in selection.forms.items() if form is None]
    items += [item for step in selection.steps for item in step.inputs if item.kind in spoken]
    names = {name for item in items for name in contents(item).names}
    for exchange in (e for step in selection.steps[-_LISTED_STEPS:] for e in step.exchanges):
        names.update(
            name for name in contents(exchange.call).names if name in exchange.action.label
        )
    passages = (passage for item in items for passage in contents(item).passages)
    return names, {line for passage in passages for line in passage.lines}


def _outlines(selection: Selection, chances: Chances, allowance: int) -> dict[Exchange, set[int]]:
    """For the files that were edited last: the lines of definitions, in the fullest copy."""
    found, oldest = {}, chances.steps[0].number
    for touches in sorted(chances.files.touches.values(), key=lambda touches: -touches[-1].step):
        if chances.now - touches[-1].step > _OUTLINED_STEPS:
            break
        copies = [touch for touch in touches if touch.step >= oldest and files.is_one_range(touch)]
        if not copies or not any(touch.changes_files for touch in touches):
            continue
        fullest = max(copies, key=lambda c: (0 if c.action.span else c.step, c.result.tokens))
        copy = files.copy_of(fullest)
        places = files.definitions(fullest, copy, most=80)
        cost = selection.step_cost(fullest.step) + len(places) * _OUTLINE_LINE_TOKENS
        if places and cost <= allowance:
            found[fullest] = {copy.start + at for at in places}
            allowance -= cost
    return found


class _Weighing:
    """One step. What it would bring into view counts only once the step proves worth keeping."""

    def __init__(self, ground: _Ground, choice: _Choice) -> None:
        self.ground, self.choice, self.chances = ground, choice, ground.chances
        self.names: set[str] = set()
        self.lines: set[int] = set()

    def weigh(self, step: Step) -> None:
        selection, choice = self.ground.selection, self.choice
        cost = selection.step_cost(step.number)
        gain = self._reply(step) - choice.price * cost if cost else 0
        tokens = Counter({category(step.exchanges[0]) if step.exchanges else "history": cost})
        shown = {}
        for exchange in step.exchanges:
            if exchange not in selection.forms and not exchange.result.media:
                worth, chosen, size = self._result(exchange)
                if size:
                    gain += worth
                    shown[exchange] = chosen
                    tokens[category(exchange)] += size
        if gain > 0 or any(exchange in self.ground.outlines for exchange in shown):
            choice.steps.append(step.number)
            choice.shown |= shown
            choice.tokens.update(tokens)
            choice.names |= self.names
            choice.lines |= self.lines

    def _reply(self, step: Step) -> float:
        worth = 0.0
        for item in step.reply:
            exchange = next((e for e in step.exchanges if e.call is item), None)
            favour = self.ground.profile.favour(exchange) if exchange else 1
            for passage, chance in self._passages(exchange, item):
                worth += favour * self._worth(passage, chance, self._new_names(passage))
                self._take(passage)
        return worth

    def _result(self, exchange: Exchange) -> tuple[float, set[int] | None, int]:
        """The gain from the best excerpt, its lines and its size."""
        result, chosen = exchange.result, set(self.ground.outlines.get(exchange, ()))
        places, per_char = contents(result).names, result.tokens / max(1, len(result.text))
        favour = max(1e-6, self.ground.profile.favour(exchange))
        price = self.choice.price / favour
        gain, size = 0.0, float(len(chosen) * _OUTLINE_LINE_TOKENS)
        for passage, chance in self._passages(exchange, result):
            names = self._new_names(passage)
            singles: dict[tuple[int, int], float] = {}
            for name, worth in names.items():
                at, length = place = places[name]
                if at >= passage.start and length <= LONGEST_LINE:
                    singles[place] = (
                        singles.get(place, -price * (length * per_char + _GAP_TOKENS)) + worth
                    )
            good = {place: net for place, net in singles.items() if net > 0}
            whole = self._worth(passage, chance, names) - price * passage.chars * per_char
            if whole > sum(good.values()):
                gain, size = gain + whole, size + passage.chars * per_char
                chosen.update(range(passage.start, passage.end))
                self._take(passage)
            elif good:
                gain += sum(good.values())
                size += sum(length * per_char + _GAP_TOKENS for _, length in good)
                chosen.update(at for at, _ in good)
                self.names.update(name for name in names if places[name] in good)
        seen_whole = self.ground.selection.usual_form(exchange) is None
        if seen_whole and chosen and size + MARKER_TOKENS > _NEARLY_WHOLE * result.tokens:
            for passage in contents(result).passages:
                self._take(passage)
            return gain * favour, None, max(1, result.tokens - MARKER_TOKENS)
        return gain * favour, chosen, int(size)

    def _passages(self, exchange: Exchange | None, item: Item) -> list[tuple[Passage, float]]:
        """Each passage, with the chance that its very lines will be needed."""
        if exchange and item is self.chances.editable(exchange):
            found = self.chances.of_passages(exchange, item)
        else:
            found = [(passage, 0.0) for passage in contents(item).passages]
        if not (focus := self.ground.focus):
            return found
        label, lines = exchange.action.label if exchange else "", item.text.split("\n")
        texts = ("\n".join([label, *lines[p.start : p.end]]).lower() for p, _ in found)
        shares = (sum(term in text for term in focus) / len(focus) for text in texts)
        return [
            (p, chance + _FOCUS_CHANCE * share)
            for (p, chance), share in zip(found, shares, strict=True)
        ]

    def _new_names(self, passage: Passage) -> dict[str, float]:
        new = passage.names - self.choice.names - self.names
        return {name: self.chances.of_name(name) for name in sorted(new)}

    def _worth(self, passage: Passage, chance: float, names: dict[str, float]) -> float:
        new = len(passage.lines - self.choice.lines - self.lines) / max(1, len(passage.lines))
        return _EDIT_WEIGHT * chance * min(1, 2 * new) + sum(names.values())

    def _take(self, passage: Passage) -> None:
        self.names |= passage.names
        self.lines |= passage.lines
