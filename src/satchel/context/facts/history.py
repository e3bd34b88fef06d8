"""All the facts of one history, each worked out when it is first needed."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

from satchel.context.facts.files import Files
from satchel.context.facts.runs import Run, runs_in
from satchel.context.facts.to_do import OpenEntry, open_entries
from satchel.context.facts.turns import Turn, turns_of
from satchel.context.items import Act, Exchange, Step, exchanges

_STALE_TURNS, _STALE_STEPS = 2, 40


@dataclass(frozen=True)
class History:
    steps: list[Step]

    @property
    def now(self) -> int:
        """The number of the newest step."""
        return len(self.steps) - 1

    @cached_property
    def exchanges(self) -> list[Exchange]:
        return exchanges(self.steps)

    @cached_property
    def turns(self) -> list[Turn]:
        return turns_of(self.steps)

    @cached_property
    def files(self) -> Files:
        return Files(self.steps)

    @cached_property
    def runs(self) -> list[Run]:
        return runs_in(self.steps)

    @cached_property
    def to_do(self) -> list[OpenEntry]:
        """The open entries, unless the agent has left the list alone for several tasks."""
        on_list = [call for call in self.exchanges if call.action.act in (Act.TODO, Act.TASK)]
        last = on_list[-1].step if on_list else self.now
        is_old = self.turns_since(last) >= _STALE_TURNS and self.now - last > _STALE_STEPS
        return [] if is_old else open_entries(on_list)

    @cached_property
    def task(self) -> list[Turn]:
        """The turn under way, and before it those that its request leans on."""
        start = len(self.turns) - 1
        while start and (self.turns[start].is_brief or not self.turns[start - 1].closing):
            start -= 1
        return self.turns[start:]

    def turns_since(self, step: int) -> int:
        """How many times the user has spoken since the reply of this step."""
        return len(self._spoken) - bisect_left(self._spoken, step)

    @cached_property
    def _spoken(self) -> list[int]:
        return [step.number for step in self.steps if step.words]
