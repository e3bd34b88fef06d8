"""What a cut is planned from, and what is worked out once however many plans are tried."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from satchel.context import profiles
from satchel.context.budget import Budget
from satchel.context.chances import Chances
from satchel.context.edits import Edits
from satchel.context.files import Files
from satchel.context.items import Step, exchanges
from satchel.context.summary import Additions
from satchel.settings import Context
from satchel.text.rules import rules_in

_WORKING_SET_SHARE = 0.6  # of what a cut may keep


@dataclass(frozen=True)
class Brief:
    steps: list[Step]
    words: list[str]  # all that the user has typed, oldest first
    lasting: Edits  # the edits that outlive a cut
    budget: Budget
    options: Context
    folder: str
    search: str  # how the model can search that folder
    bare: bool  # the cut voids thinking, which goes
    turn_opens_with_thinking: bool
    measure: Callable[[Edits], int]  # the size of the view under these edits
    focus: str | None = None  # set if the user asked for the cut
    additions: Additions = field(default_factory=Additions)

    @cached_property
    def files(self) -> Files:
        return Files(exchanges(self.steps))

    @cached_property
    def chances(self) -> Chances:
        return Chances(self.steps, self.files)

    @cached_property
    def rules(self) -> list[str]:
        return [rule for text in self.words for rule in rules_in(text)]

    @cached_property
    def profile(self) -> profiles.Profile:
        return profiles.for_cut(self.options.profile, self.steps)

    @property
    def working_set_tokens(self) -> int:
        room = self.budget.goal - self.budget.head
        return min(self.options.working_set_tokens, int(_WORKING_SET_SHARE * room))

    def ceiling(self, category: str) -> int:
        share = f"{category}_share"
        chosen = self.options if share in self.options.model_fields_set else self.profile
        return int(self.budget.room * getattr(chosen, share))
