"""Satchel's own agent. Start reading at `loop`; `session` puts its parts together."""

import shutil
from pathlib import Path

FOLDER_NAME = "agent"


def erase(home: Path, conversation: str | None) -> None:
    """Removes the history and audit log of a conversation and its subagents; with None, of all."""
    for folder in (home / FOLDER_NAME).glob("*"):
        if conversation is None or folder.name == conversation.partition("/")[0]:
            shutil.rmtree(folder)
