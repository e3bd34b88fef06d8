"""A request with all that is known about it, and what goes out if nothing new is decided."""

from dataclasses import dataclass, field, replace

from satchel.clients.profile import GENERIC, ClientProfile, named
from satchel.context.edits import Edits
from satchel.context.items import Kind
from satchel.engine.checkpoints import Checkpoint, Layer, Past, layer, merged
from satchel.engine.log import Log
from satchel.models import Model
from satchel.settings import Settings
from satchel.text.jsonio import Json
from satchel.wire.base import Wire


@dataclass(frozen=True)
class Request:
    wire: Wire
    body: Json
    now: float
    label: str = ""  # the client's name for the conversation
    secrets: tuple[str, ...] = ()  # masked in all that is stored
    side: bool = False  # counting or compaction: the stored edits and no new ones
    provider: str = ""  # lessons about a model hold for one provider
    unseen_head: int = 0  # tokens of system prompt and tools that a transcript does not record
    frozen: bool = False  # nobody will change `body`, so the engine may hold on to it
    runs_errands: bool = False  # the door can make a summary call
    client: ClientProfile = field(default_factory=lambda: named(GENERIC))
    aside: bool = False  # the client marks it as a chore of its own, such as a recap
    # The engine sets the rest, when it comes back to a request.
    answers: tuple[str | None, ...] = ()  # to summary calls; None where one failed
    void_thinking: bool = False
    refused_size: int | None = None


@dataclass(frozen=True)
class Situation:
    request: Request
    log: Log
    past: Past
    model: Model
    settings: Settings
    folder: str
    recall_tool: str = ""  # the model's way to the archive, where it has no shell

    @property
    def search(self) -> str:
        if self.recall_tool:
            return f"call {self.recall_tool} with its path, and any words to look for"
        return f"grep -rn WORD {self.folder}"

    @property
    def conversation(self) -> str:
        return self.request.label or self.log.name(self.log.first_reply)

    @property
    def compacted(self) -> bool:
        """Whether the log holds a summary by the client that is new to us."""
        seen = len(self.log.steps) > 1 and self.log.summary == self.past.checkpoint.summary
        return bool(self.log.summary) and not seen

    @property
    def opens(self) -> bool:
        """Whether nothing of this history can be in the cache: a first request, or a restart."""
        return len(self.log.steps) == 1 or (self.compacted and not self.past.step)

    @property
    def first_new_step(self) -> int:
        step = self.past.step
        return 0 if step is None else min(step + 1, len(self.log.steps) - 1)


@dataclass
class Decision:
    checkpoint: Checkpoint
    layers: tuple[Layer, ...]
    files: dict[str, bytes] = field(default_factory=dict)
    notices: dict[str, str] = field(default_factory=dict)
    summary_call: Json | None = None  # a summary call to make before anything is decided


def unchanged(situation: Situation) -> Decision:
    """The stored edits and no new ones."""
    layers = situation.past.layers
    layers += void_thinking(situation, edited=bool(layers))
    return Decision(checkpoint(situation, layers), layers)


def checkpoint(situation: Situation, layers: tuple[Layer, ...]) -> Checkpoint:
    """The last checkpoint, moved up to this request."""
    log, earlier = situation.log, situation.past.checkpoint
    same_model, exact = earlier.model == situation.model.name, situation.past.exact
    return replace(
        earlier,
        conversation=situation.conversation,
        layers=tuple(one.id for one in layers),
        time=situation.request.now,
        model=situation.model.name,
        head=log.head_key,
        frames=(log.frames[max(0, len(log.frames) - 2)], log.frames[-1]),
        ratio=earlier.ratio if same_model else None,
        ceiling=earlier.ceiling if same_model else None,
        page="",
        cut=earlier.cut if exact else "",
        saving=earlier.saving if exact else 0,
    )


def void_thinking(
    situation: Situation, edited: bool, opening_changed: bool = False
) -> tuple[Layer, ...]:
    """An edit that drops all thinking so far, if what it was signed over has changed."""
    steps = situation.log.steps
    suspect = situation.model.binds_thinking and (
        opening_changed or _frame_changed(situation, edited)
    )
    if not (suspect or situation.request.void_thinking):
        return ()
    last = max((step.number for step in steps if step.holds(Kind.THINKING)), default=len(steps))
    gone = "" if opening_changed else merged(situation.past.layers).bare_through
    if last == len(steps) or any(step.key == gone for step in steps[last:]):
        return ()
    return (layer(Edits(bare_through=steps[-1].key)),)


def _frame_changed(situation: Situation, edited: bool) -> bool:
    log, step = situation.log, situation.past.step
    if step is None or len(log.steps) > step + 2:
        # Some reply answered a request that did not pass through here, so it was signed over the
        # plain log at best.
        return edited
    before, after = situation.past.checkpoint.frames
    replied = step < len(log.steps) - 1
    return after != log.frames[step] if replied else before != log.frames[max(0, step - 1)]
