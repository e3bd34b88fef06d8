"""Erases what conversations left. Project pins and memory versions stay."""

from pathlib import Path

from satchel.conversation import ConversationId
from satchel.memory import pins, tasks


def erase_task(home: Path, task: str) -> None:
    """`task` is a whole conversation id. Its subagents go with it."""
    for path in home.glob(f"memory/*/tasks/{tasks.prefix(task)}*"):
        path.unlink(missing_ok=True)
    pins.erase(home, ConversationId(task).root.includes)


def erase_tasks(home: Path) -> None:
    for path in home.glob("memory/*/tasks/*"):
        path.unlink(missing_ok=True)
    pins.erase(home, lambda conversation: True)
