"""The opt-in trial, which leaves a random share of conversations unmanaged."""

from satchel.base.conversation import ConversationId
from satchel.base.settings import Settings
from satchel.store import digest


def observing(settings: Settings) -> Settings:
    """The settings for a conversation that is only observed. With `--mode observe`, all are."""
    was_observing = settings.context.mode == "observe"
    changes = {"mode": "observe"} | ({"trial_share": 0} if was_observing else {})
    return settings.model_copy(update={"context": settings.context.model_copy(update=changes)})


def takes_part(label: ConversationId, settings: Settings) -> bool:
    """Only a conversation that its client names can be kept on one side from its first request."""
    return bool(label and settings.context.trial_share)


def leaves_unmanaged(label: ConversationId, settings: Settings) -> bool:
    """The id is the draw, so every process agrees, and a subagent goes with its parent."""
    if not takes_part(label, settings):
        return False
    draw = digest("trial", label.root)
    return bool(int(draw, 16) / 16 ** len(draw) < settings.context.trial_share)
