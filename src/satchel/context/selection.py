"""What a cut has chosen to keep so far, and what that comes to."""

from collections import Counter

from satchel.context import markers
from satchel.context.items import Act, Exchange, Item, Kind, Step
from satchel.context.originals import Originals
from satchel.text.tokens import count

ITEM_OVERHEAD = 8
MARKER_TOKENS = 60
_FILE_ACTS = (Act.READ, Act.DIFF, Act.EDIT, Act.WRITE)


def category(exchange: Exchange) -> str:
    return "files" if exchange.action.act in _FILE_ACTS else "results"


class Selection:
    """A kept step keeps its reply and calls. Each of its results is shown somehow, or cleared."""

    def __init__(
        self,
        steps: list[Step],
        on_entry: dict[str, str],
        ceilings: dict[str, int],
        folder: str,
        bare: bool,
    ) -> None:
        self.steps = steps
        self.on_entry = on_entry  # results that the model has only ever seen in another form
        self.ceilings = ceilings
        self.bare = bare  # thinking is left out
        self.draft = Originals(folder)
        self.kept: set[int] = set()
        self.forms: dict[Exchange, str | None] = {}
        self.spent: Counter[str] = Counter()

    @property
    def total(self) -> int:
        return self.spent.total()

    def usual_form(self, exchange: Exchange) -> str | None:
        return self.on_entry.get(exchange.result.key)

    def size(self, exchange: Exchange, form: str | None) -> int:
        return exchange.result.tokens if form is None else count(form) + ITEM_OVERHEAD

    def step_cost(self, number: int) -> int:
        """What it takes to keep the step with its results cleared."""
        if number in self.kept:
            return 0
        step = self.steps[number]
        reply = sum(i.tokens for i in step.reply if not (self.bare and i.kind is Kind.THINKING))
        return reply + sum(_cleared_size(item) for item in step.inputs if item.kind is Kind.RESULT)

    def cost(self, exchange: Exchange, form: str | None) -> int:
        if exchange in self.forms:
            return self.size(exchange, form) - self.size(exchange, self.forms[exchange])
        extra = self.size(exchange, form) - _cleared_size(exchange.result)
        return self.step_cost(exchange.step) + max(0, extra)

    def has_room(self, exchange: Exchange, cost: int) -> bool:
        return self.spent[category(exchange)] + cost <= self.ceilings[category(exchange)]

    def keep(self, number: int) -> None:
        calls = self.steps[number].exchanges
        self.spent[category(calls[0]) if calls else "history"] += self.step_cost(number)
        self.kept.add(number)

    def show(self, exchange: Exchange, form: str | None) -> None:
        self.keep(exchange.step)
        self.spent[category(exchange)] += self.cost(exchange, form)
        self.forms[exchange] = form

    def final_form(self, exchange: Exchange) -> str | None:
        if exchange in self.forms:
            return self.forms[exchange]
        small = exchange.result.tokens <= MARKER_TOKENS
        return None if small else markers.cleared(exchange, self.draft)


def _cleared_size(result: Item) -> int:
    return min(result.tokens, MARKER_TOKENS)
