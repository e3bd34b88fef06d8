"""What a cut is planned from, and what is worked out once however many plans are tried."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from satchel.context import profiles
from satchel.context.budget import Budget
from satchel.context.cut.summary import Additions
from satchel.context.edits import Edits
from satchel.context.facts.files import File
from satchel.context.facts.history import History
from satchel.context.facts.passages import Passage, passages_of
from satchel.context.originals import Originals
from satchel.settings import Context
from satchel.text.terms import search_terms

_WORKING_SET_SHARE = 0.6  # of what a cut may keep


@dataclass(frozen=True)
class CutInputs:
    history: History
    sent: Edits  # those that would go out with no cut
    lasting: Edits  # those that outlive a cut
    budget: Budget
    options: Context
    write_price: float  # of a token written to the cache, in fresh input tokens
    folder: str
    search: str  # how the model can search that folder
    drops_thinking: bool  # the model binds its thinking to what precedes it, so a cut voids it
    turn_opens_with_thinking: bool
    measure: Callable[[Edits], int]  # the size of the view under these edits
    focus: str | None = None  # set if the user asked for the cut
    additions: Additions = field(default_factory=Additions)
    _passages: dict[File, list[Passage]] = field(default_factory=dict)

    @cached_property
    def profile(self) -> profiles.Profile:
        return profiles.for_cut(self.options.profile, self.history.steps)

    @cached_property
    def archived(self) -> Originals:
        """Every step, with their index."""
        originals = Originals(self.folder)
        originals.index(self.history.steps)
        return originals

    @cached_property
    def focus_terms(self) -> set[str]:
        terms = search_terms((self.focus or "").replace("_", " "))
        return {term for term in terms if len(term) > 3 or not term.isascii()}

    @property
    def working_set_tokens(self) -> int:
        room = self.budget.goal - self.budget.head
        return min(self.options.working_set_tokens, int(_WORKING_SET_SHARE * room))

    def passages(self, file: File) -> list[Passage]:
        if file not in self._passages:
            self._passages[file] = passages_of(file.content)
        return self._passages[file]

    def ceiling(self, category: str) -> int:
        share = f"{category}_share"
        chosen = self.options if share in self.options.model_fields_set else self.profile
        return int(self.budget.room * getattr(chosen, share))
