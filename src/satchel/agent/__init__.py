"""Satchel's own agent. Start reading at `loop`; `session` puts its parts together."""

from enum import IntEnum

from satchel.agent.sandbox import obstacle

__all__ = ["FOLDER_NAME", "Exit", "obstacle"]

FOLDER_NAME = "agent"


class Exit(IntEnum):
    """The status of `satchel agent`. As for any command, 2 is a mistake in how it was called."""

    DONE = 0
    STOPPED = 1
    OVER_BUDGET = 3
    INTERRUPTED = 130
    TERMINATED = 143
