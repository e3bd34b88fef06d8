"""A history as turns: each is one message of the user's and the steps that answer it."""

from dataclasses import dataclass

from satchel.context.items import Step

_BRIEF_CHARS = 40  # a shorter message, such as "yes" or "go on", leans on the one before


@dataclass(frozen=True, eq=False)
class Turn:
    request: str  # what the user typed; empty if the history opens with something else
    steps: list[Step]  # the user's next message, if there is one, is in the last of them

    @property
    def closing(self) -> Step | None:
        """The reply that ended the turn. None if it is under way or was interrupted."""
        return self.steps[-1] if self.steps and not self.steps[-1].has_calls else None

    @property
    def is_brief(self) -> bool:
        return len(self.request) < _BRIEF_CHARS


def turns_of(steps: list[Step]) -> list[Turn]:
    """The last one is under way. It has no steps if the user has just spoken."""
    turns = [Turn(steps[0].words, [])]
    for step in steps[1:]:
        turns[-1].steps.append(step)
        if step.words:
            turns.append(Turn(step.words, []))
    return turns
