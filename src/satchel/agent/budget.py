"""What an agent may spend, and what it has spent."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from satchel.base.errors import SatchelError
from satchel.base.models import Usage
from satchel.text.clip import counted


class StoppedError(SatchelError):
    """The agent cannot go on with this turn. The conversation can."""


class OverBudgetError(StoppedError):
    pass


@dataclass
class Budget:
    """Tokens are the agent's own. Dollars include its subagents', and so does the limit."""

    limit: float
    parent: "Budget | None" = None
    dollars: float = 0
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    _held: float = 0

    @contextmanager
    def holding(self, most: float) -> Iterator[None]:
        """Sets aside the most that a call can cost, so that parallel calls cannot overspend."""
        for budget in self._upwards():
            if most and budget.dollars + budget._held + most > budget.limit:
                raise OverBudgetError(
                    f"the next call could cost ${most:.2f}, and ${budget.dollars:.2f} of the limit "
                    f"of ${budget.limit:.2f} is spent"
                )
        for budget in self._upwards():
            budget._held += most
        try:
            yield
        finally:
            for budget in self._upwards():
                budget._held -= most

    def charge(self, usage: Usage, dollars: float) -> None:
        self.requests += 1
        self.input_tokens += usage.prompt + usage.other_input
        self.output_tokens += sum(each.output for each in (usage, *usage.other_rounds))
        for budget in self._upwards():
            budget.dollars += dollars

    def __str__(self) -> str:
        tokens = f"{self.input_tokens:,} tokens in, {self.output_tokens:,} out"
        return f"{counted(self.requests, 'request')}, {tokens}"

    def _upwards(self) -> list["Budget"]:
        return [self, *(self.parent._upwards() if self.parent else ())]
