"""What outlives the window: Markdown memory files, scratch notes, hand-overs and pins."""

from satchel.memory.archive import Hit
from satchel.memory.disk import FORMAT, digest, locked, read_state, write_state
from satchel.memory.edits import Change
from satchel.memory.files import FILE_NAME, file_names, read_text
from satchel.memory.loading import Loaded, loadable
from satchel.memory.memory import Memory
from satchel.memory.pins import Pin, Pins, erase_conversation_pins, split_place
from satchel.memory.starting import started_projects
from satchel.memory.tasks import Handover, erase_task, known_tasks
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
    "digest",
    "erase_conversation_pins",
    "erase_task",
    "file_names",
    "known_tasks",
    "loadable",
    "locked",
    "read_state",
    "read_text",
    "split_place",
    "started_projects",
    "write_state",
]
