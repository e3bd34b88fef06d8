"""Satchel's own agent. Start reading at `loop`; `session` puts its parts together."""

import shutil
from enum import IntEnum
from pathlib import Path

from satchel.conversation import ConversationId

FOLDER_NAME = "agent"


class Exit(IntEnum):
    """The status of `satchel agent`. As for any command, 2 is a mistake in how it was called."""

    DONE = 0
    STOPPED = 1
    OVER_BUDGET = 3
    INTERRUPTED = 130
    TERMINATED = 143


def erase(home: Path, conversation: str | None) -> None:
    """Removes the history and audit log of a conversation and its subagents; with None, of all."""
    for folder in (home / FOLDER_NAME).glob("*"):
        if conversation is None or folder.name == ConversationId(conversation).root:
            shutil.rmtree(folder)
