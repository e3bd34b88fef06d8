"""What outlives the window: Markdown memory files, scratch notes, hand-overs and pins."""

from satchel.memory.archive import Hit
from satchel.memory.disk import FORMAT, digest, locked, read_state, write_state
from satchel.memory.editing import Change
from satchel.memory.erasing import erase_conversation_pins, erase_task, known_tasks
from satchel.memory.files import FILE_NAME
from satchel.memory.loading import Loaded, loadable
from satchel.memory.memory import Memory
from satchel.memory.pins import Pin, Pins, split_place
from satchel.memory.repository import branch, is_worktree, shared_root
from satchel.memory.starting import started_projects
from satchel.memory.tasks import Handover
from satchel.memory.versions import Version

__all__ = [
    "FILE_NAME",
    "FORMAT",
    "Change",
    "Handover",
    "Hit",
    "Loaded",
    "Memory",
    "Pin",
    "Pins",
    "Version",
    "branch",
    "digest",
    "erase_conversation_pins",
    "erase_task",
    "is_worktree",
    "known_tasks",
    "loadable",
    "locked",
    "read_state",
    "shared_root",
    "split_place",
    "started_projects",
    "write_state",
]
