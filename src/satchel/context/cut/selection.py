"""What a cut has chosen to keep so far, and what that comes to."""

from collections import Counter
from dataclasses import dataclass, field

from satchel.context import markers
from satchel.context.cut.inputs import CutInputs
from satchel.context.facts.files import File
from satchel.context.facts.history import Turn
from satchel.context.facts.passages import Passage
from satchel.context.items import ITEM_OVERHEAD, Act, Exchange, Item, Kind, Step
from satchel.context.notes import Note
from satchel.context.originals import Originals

SHORT_RESULT = 2 * markers.TOKENS  # a marker would save too little of such a result, so it stays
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
        self.inputs = inputs
        self.steps = inputs.history.steps
        self.originals = Originals(inputs.folder)  # what the view points to
        self.draft = Originals(inputs.folder)  # for markers that are only being measured
        self.kept: set[int] = set()
        self.quoted: set[int] = set()  # the steps whose prose stays, though they are not kept
        self.listed: dict[Exchange, str] = {}  # the commands of which one line stays
        self.anchored: set[Turn] = set()  # the turns of which a call stays that notes can follow
        self.notes: list[tuple[Note, str]] = []  # the model's, each with its text in the view
        self.forms: dict[Exchange, str | None] = {}  # the results shown; None is as it came
        self.copies: dict[File, Copy] = {}
        self.notices: set[Item] = set()  # those that stay whole
        self.spent: Counter[str] = Counter()
        self.limit = 0  # on the `total`

    @property
    def total(self) -> int:
        return self.spent.total()

    @property
    def room(self) -> int:
        return max(0, self.limit - self.total)

    def usual_form(self, exchange: Exchange) -> str | None:
        """The result as the model first saw it."""
        return self.inputs.lasting.on_entry.get(exchange.result.key)

    def size(self, exchange: Exchange, form: str | None) -> int:
        return exchange.result.tokens if form is None else self.inputs.count(form) + ITEM_OVERHEAD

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

    def keep_result(self, exchange: Exchange, room: int) -> bool:
        """Whether the result stays as the model first saw it, for at most so many more tokens."""
        form = self.usual_form(exchange)
        cost = self.cost(exchange, form)
        fits = cost <= 0 or (cost <= room and self.has_room(category(exchange), cost))
        if fits and cost >= 0:
            self.show(exchange, form)
        return fits

    def keep_notice(self, notice: Item, room: int) -> bool:
        """Whether the notice, or the result that holds it, stays for at most so many tokens."""
        for call in self.inputs.history.exchanges if notice.kind is Kind.RESULT else ():
            if call.result is notice:
                return self.keep_result(call, room)
        fits = notice.tokens <= room and self.has_room("results", notice.tokens)
        if fits and notice not in self.notices:
            self.notices.add(notice)
            self.spent["results"] += notice.tokens
        return notice in self.notices

    def quote(self, step: Step) -> bool:
        """Whether there was room to quote the step's prose."""
        fits = step.said_tokens <= self.room
        if fits:
            self.quoted.add(step.number)
            self.spent["history"] += step.said_tokens
        return fits

    def can_host(self, step: Step) -> bool:
        """Whether a note may be added to the step's last result."""
        if not step.exchanges:
            return False
        last = step.exchanges[-1]
        is_fixed = last.call.fixed or last.result.fixed
        is_stub = last.outcome.unchanged and step is self.steps[-1]
        return not (is_fixed or is_stub or last.result.attachments or last.outcome.user_words)

    def best_evidence(self, steps: list[Step]) -> Step:
        """Of steps that make calls, a cheap one that shows how the work went."""

        def fitness(step: Step) -> tuple[int, bool, bool, bool, int]:
            calls = step.exchanges
            return (
                -(self._own_cost(step) // _CHEAP_STEP),
                not any(call.outcome.failed or call.outcome.running for call in calls),
                all(call.result.tokens <= SHORT_RESULT for call in calls),
                any(call.action.commands for call in calls),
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
        quoted = step.said_tokens if step.number in self.quoted else 0  # and so paid for
        return sum(item.tokens for item in reply) + sum(results) - quoted


def _cleared_size(result: Item) -> int:
    return result.tokens if result.tokens <= SHORT_RESULT else markers.TOKENS
