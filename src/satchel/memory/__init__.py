"""What outlives the window: Markdown memory files, scratch notes, hand-overs and pins."""

from satchel.memory.disk import FORMAT, digest, locked, read_state, write_state
from satchel.memory.edits import Change
from satchel.memory.files import FILE_NAME, file_names, read_text
from satchel.memory.loading import loadable
from satchel.memory.memory import Memory
from satchel.memory.pins import Pin, Pins, erase_conversation_pins, is_place
from satchel.memory.starting import added_by_init, point, started_projects, take_out, unpointed
from satchel.memory.tasks import erase_task, known_tasks

__all__ = [
    "FILE_NAME",
    "FORMAT",
    "Change",
    "Memory",
    "Pin",
    "Pins",
    "added_by_init",
    "digest",
    "erase_conversation_pins",
    "erase_task",
    "file_names",
    "is_place",
    "known_tasks",
    "loadable",
    "locked",
    "point",
    "read_state",
    "read_text",
    "started_projects",
    "take_out",
    "unpointed",
    "write_state",
]
