"""How the window is shared."""

from dataclasses import dataclass

from satchel.base.models import Model
from satchel.base.settings import Settings

_USUAL_OUTPUT = 8_192


@dataclass(frozen=True)
class Budget:
    """Sizes in tokens as Satchel counts them. The shares are ceilings on what a cut keeps."""

    limit: int  # the largest request that leaves room for the reply
    trigger: int  # a request this large is cut, whatever that costs
    head: int  # the system prompt and tools
    room: int  # what the categories share
    shared: float  # the part of that room which is not buffer
    least_gain: int
    dearer_above: int | None = None  # a larger request is in a dearer tier; None if there is none

    @property
    def goal(self) -> int:
        """A cut aims no higher than this: halfway from the head to the trigger."""
        ceiling = self.trigger if self.head < self.trigger else self.limit
        shares = int(self.room * self.shared)
        return self.head + min(shares, max(0, ceiling - self.head) // 2)


def budget(
    model: Model,
    settings: Settings,
    head: int,
    asked_output: int,
    ratio: float,
    ceiling: int | None = None,
) -> Budget:
    """`ratio` is the provider's tokens for each of ours.

    `ceiling` is a limit below the model's, in our tokens; None if refusals have shown none.
    """
    reserve = settings.model.max_output_tokens or asked_output or _USUAL_OUTPUT
    if reserve > model.window // 2:
        reserve = model.window // (2 if settings.model.max_output_tokens else 4)
    context = settings.context
    limit = ceiling or int((model.window - reserve) / ratio)
    longest = int(min(context.max_context_tokens, model.dearer_above or model.window) / ratio)
    trigger = min(int(limit * settings.model.compression_threshold), longest)
    room = max(0, (min(limit, longest) if head < longest else limit) - head)
    return Budget(
        limit=limit,
        trigger=trigger,
        head=head,
        room=room,
        shared=1 - context.buffer_share,
        least_gain=min(int(context.clear_at_least / ratio), room // 5),
        dearer_above=model.dearer_above and int(model.dearer_above / ratio),
    )
