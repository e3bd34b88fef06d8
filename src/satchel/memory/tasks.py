"""One task's own: its scratch notes, and any hand-over of 0.2. Both stay out of the project."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from satchel.base import repository
from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.base.paths import make_private, project_id
from satchel.memory.disk import DAY, digest, locked, read_state, write_state
from satchel.memory.document import Document
from satchel.memory.edits import Change, Edit
from satchel.memory.pins import erase_conversation_pins, pinned_conversations

KEPT_DAYS = 14
SCRATCH_LINES = 100
SCRATCH_CHARS = 20_000


@dataclass(frozen=True)
class Handover:
    task: str
    branch: str
    time: float
    goal: str
    progress: str
    next_step: str

    def __str__(self) -> str:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(self.time))
        return (
            f"# Hand-over of {when} (task {self.task}, branch {self.branch or 'none'})\n\n"
            f"Goal: {self.goal}\nProgress: {self.progress}\nNext: {self.next_step}\n"
        )


class Tasks:
    def __init__(self, root: Path, home: Path) -> None:
        self._root = root
        self._folder = home / "memory" / project_id(root) / "tasks"

    def scratch(self, task: str) -> str:
        try:
            return str(read_state(self._scratch_path(task)).get("text", ""))
        except (SatchelError, OSError):
            return ""

    def edit_scratch(self, task: str, plan: Callable[[Document], Edit]) -> Change:
        if not task:
            raise SatchelError("scratch notes belong to a task; name one with --task")
        path = self._scratch_path(task)
        try:
            make_private(self._folder)
            with locked(self._folder):
                before = read_state(path).get("text", "")
                edit = plan(Document(before))
                too_long = edit.text.count("\n") > SCRATCH_LINES or len(edit.text) > SCRATCH_CHARS
                if too_long or edit.archived:
                    raise SatchelError(
                        f"scratch holds {SCRATCH_LINES} lines and {SCRATCH_CHARS:,} characters; "
                        "make room with `forget` or `set`"
                    )
                write_state(path, {"task": task, "text": edit.text})
        except OSError as error:
            raise SatchelError(f"cannot write in {self._folder}: {error.strerror}") from None
        return Change("scratch", edit.text != before, removed=[e.text for e in edit.removed])

    def end(self, task: str) -> None:
        """Drops the task's scratch, and whatever other tasks left more than 14 days ago."""
        ended = self._scratch_path(task).name if "/" in task else f"{_prefix(task)}*.scratch.json"
        for path in self._folder.glob("*"):
            with suppress(OSError):
                if path.match(ended) or time.time() - path.stat().st_mtime > KEPT_DAYS * DAY:
                    path.unlink()

    def handovers(self, now: float) -> list[Handover]:
        """Those that version 0.2 or earlier left on this branch, newest first."""
        found = []
        for path in self._folder.glob(f"*.{digest(repository.branch(self._root))}.handover.json"):
            with suppress(SatchelError, OSError, TypeError):
                handover = Handover(**read_state(path))
                if now - handover.time <= KEPT_DAYS * DAY:
                    found.append(handover)
        return sorted(found, key=lambda handover: -handover.time)

    def _scratch_path(self, task: str) -> Path:
        return self._folder / f"{_prefix(task)}{digest(task)}.scratch.json"


def known_tasks(home: Path) -> set[str]:
    """The conversations that have a hand-over, scratch notes or a pin, in any project."""
    found = pinned_conversations(home)
    for path in home.glob(f"memory/*/tasks/{'[0-9a-f]' * 16}-*.json"):
        with suppress(SatchelError, OSError):
            found.add(read_state(path).get("task", ""))
    return found - {""}


def erase_task(home: Path, task: str) -> None:
    """Erases what a conversation and its subagents left. `task` is its whole id."""
    for path in home.glob(f"memory/*/tasks/{_prefix(task)}*"):
        path.unlink(missing_ok=True)
    erase_conversation_pins(home, ConversationId(task).root)


def _prefix(task: str) -> str:
    """How the names of a task's files start, its subagents' included."""
    return f"{digest(ConversationId(task).root)}-"
