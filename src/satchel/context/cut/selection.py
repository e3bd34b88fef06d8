"""What a cut has chosen to keep so far, and what that comes to."""

from collections import Counter
from dataclasses import dataclass, field

from satchel.context.cut.inputs import CutInputs
from satchel.context.facts.files import File
from satchel.context.facts.passages import Passage
from satchel.context.items import ITEM_OVERHEAD, Act, Exchange, Item, Kind, Step
from satchel.context.originals import Originals
from satchel.text.tokens import count

MARKER_TOKENS = 60  # a result no larger than the marker for it stays as it is
_CHEAP_STEP = 200  # tokens
_FILE_ACTS = (Act.READ, Act.DIFF, Act.EDIT, Act.WRITE)


def category(exchange: Exchange) -> str:
    return "files" if exchange.action.act in _FILE_ACTS else "results"


@dataclass
class Copy:
    """The one place where a file is shown: the result of a call on it."""

    carrier: Exchange
    passages: set[Passage] = field(default_factory=set)


class Selection:
    """A kept step keeps its whole reply. Each of its results is shown somehow, or cleared."""

    def __init__(self, inputs: CutInputs) -> None:
        self.inputs, self.steps = inputs, inputs.history.steps
        self.draft = Originals(inputs.folder)  # for markers that are only being measured
        self.kept: set[int] = set()
        self.forms: dict[Exchange, str | None] = {}  # the results shown; None is as it came
        self.copies: dict[File, Copy] = {}
        self.notices: set[Item] = set()  # those that stay whole
        self.spent: Counter[str] = Counter()

    @property
    def total(self) -> int:
        return self.spent.total()

    def usual_form(self, exchange: Exchange) -> str | None:
        """The result as the model first saw it."""
        return self.inputs.lasting.on_entry.get(exchange.result.key)

    def size(self, exchange: Exchange, form: str | None) -> int:
        return exchange.result.tokens if form is None else count(form) + ITEM_OVERHEAD

    def step_cost(self, number: int) -> int:
        """What it takes to keep the step with its results cleared, and the call that it needs."""
        if number in self.kept:
            return 0
        evidence = self._missing_evidence(number)
        return self._own_cost(self.steps[number]) + (self._own_cost(evidence) if evidence else 0)

    def cost(self, exchange: Exchange, form: str | None) -> int:
        if exchange in self.forms:
            return self.size(exchange, form) - self.size(exchange, self.forms[exchange])
        extra = self.size(exchange, form) - _cleared_size(exchange.result)
        return self.step_cost(exchange.step) + max(0, extra)

    def has_room(self, category: str, cost: int) -> bool:
        return self.spent[category] + cost <= self.inputs.ceiling(category)

    def keep(self, number: int) -> None:
        """A reply that reports on work is never kept without one of the calls that did it."""
        calls = self.steps[number].exchanges
        self.spent[category(calls[0]) if calls else "history"] += self.step_cost(number)
        if evidence := self._missing_evidence(number):
            self.kept.add(evidence.number)
        self.kept.add(number)

    def show(self, exchange: Exchange, form: str | None) -> None:
        self.keep(exchange.step)
        self.spent[category(exchange)] += self.cost(exchange, form)
        self.forms[exchange] = form

    def best_evidence(self, steps: list[Step]) -> Step:
        """Of steps that make calls, a cheap one that shows how the work went."""

        def fitness(step: Step) -> tuple[int, bool, bool, bool, int]:
            outcomes = [exchange.outcome for exchange in step.exchanges]
            return (
                -(self._own_cost(step) // _CHEAP_STEP),
                not any(outcome.failed or outcome.running for outcome in outcomes),
                any(outcome.line or outcome.commit for outcome in outcomes),
                any(exchange.action.program for exchange in step.exchanges),
                step.number,
            )

        return max(steps, key=fitness)

    def holds_an_old_file(self, step: Step) -> bool:
        """Whether one of its calls spells out a whole file that has been changed since."""
        files = self.inputs.history.files
        writes = (e for e in step.exchanges if e.action.act is Act.WRITE and e.changes_files)
        return any(files.changes_after(write) for write in writes)

    def _missing_evidence(self, number: int) -> Step | None:
        if self.steps[number].has_calls:
            return None
        work: list[Step] = []
        for at in range(number - 1, 0, -1):
            step = self.steps[at]
            if not step.has_calls or (work and step.words):
                break
            if at in self.kept:
                return None
            work.append(step)
        return self.best_evidence(work) if work else None

    def _own_cost(self, step: Step) -> int:
        reply = (
            i for i in step.reply if not (self.inputs.drops_thinking and i.kind is Kind.THINKING)
        )
        results = (_cleared_size(exchange.result) for exchange in step.exchanges)
        return sum(item.tokens for item in reply) + sum(results)


def _cleared_size(result: Item) -> int:
    return min(result.tokens, MARKER_TOKENS)
