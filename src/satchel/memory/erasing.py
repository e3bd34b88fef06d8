"""Lists and erases what conversations left. Project pins and memory versions stay."""

from contextlib import suppress
from pathlib import Path

from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.memory import pins, tasks
from satchel.memory.disk import read_state


def known_tasks(home: Path) -> set[str]:
    """The conversations that have a hand-over, scratch notes or a pin, in any project."""
    found = pins.conversations(home)
    for path in home.glob(f"memory/*/tasks/{'[0-9a-f]' * 16}-*.json"):
        with suppress(SatchelError, OSError):
            found.add(read_state(path).get("task", ""))
    return found - {""}


def erase_task(home: Path, task: str) -> None:
    """`task` is a whole conversation id. Its subagents go with it."""
    for path in home.glob(f"memory/*/tasks/{tasks.prefix(task)}*"):
        path.unlink(missing_ok=True)
    pins.erase(home, ConversationId(task).root.includes)


def erase_conversation_pins(home: Path) -> None:
    pins.erase(home, lambda conversation: True)
