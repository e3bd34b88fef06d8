"""What a cut is planned from, and what is worked out once however many plans are tried."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from satchel.base.settings import Context
from satchel.context import file_text, profiles
from satchel.context.budget import Budget
from satchel.context.edits import Edits
from satchel.context.facts.files import File
from satchel.context.facts.history import History
from satchel.context.file_text import FileText
from satchel.context.originals import Originals
from satchel.text.terms import search_terms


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
    count: Callable[[str], int]  # the tokens of a text, which `measure` then need not count again
    focus: str | None = None  # set if the user asked for the cut
    _texts: dict[File, FileText] = field(default_factory=dict)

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

    def text_of(self, file: File) -> FileText:
        if file not in self._texts:
            self._texts[file] = file_text.text_of(file, self.history)
        return self._texts[file]

    def ceiling(self, category: str) -> int:
        share = f"{category}_share"
        chosen = self.options if share in self.options.model_fields_set else self.profile
        return int(self.budget.room * getattr(chosen, share))
