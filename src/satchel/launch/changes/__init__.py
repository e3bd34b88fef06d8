"""Changes to the user's files that can be taken back. Start with `change.py`."""

from satchel.launch.changes.change import Change
from satchel.launch.changes.journal import Journal, original_text

__all__ = ["Change", "Journal", "original_text"]
