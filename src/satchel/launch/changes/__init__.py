"""Changes to the user's files that can be taken back. Start with `change.py`."""

from satchel.launch.changes.change import Change, Json, edited, parsed
from satchel.launch.changes.files import SettingsFile, place_of
from satchel.launch.changes.journal import Journal, Rewrite
