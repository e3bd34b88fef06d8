"""What outlives the window: Markdown memory files, scratch notes, hand-overs and pins."""

from satchel.memory.archive import Hit
from satchel.memory.editing import Change
from satchel.memory.erasing import erase_task, erase_tasks
from satchel.memory.files import FILE_NAME
from satchel.memory.loading import Loaded
from satchel.memory.memory import Memory
from satchel.memory.pins import Pin, Pins
from satchel.memory.tasks import Handover
from satchel.memory.versions import Version

__all__ = [
    "FILE_NAME",
    "Change",
    "Handover",
    "Hit",
    "Loaded",
    "Memory",
    "Pin",
    "Pins",
    "Version",
    "erase_task",
    "erase_tasks",
]
