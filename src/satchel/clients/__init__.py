"""Reads the tools and messages of a coding client, by that client's profile."""

from satchel.clients.calls import arguments
from satchel.clients.meanings import Meanings, text_of
from satchel.clients.messages import is_transient, speech_of, split_reminders, stated_folder
from satchel.clients.profile import GENERIC, ClientProfile, UserChoices, client_named, client_of

__all__ = [
    "GENERIC",
    "ClientProfile",
    "Meanings",
    "UserChoices",
    "arguments",
    "client_named",
    "client_of",
    "is_transient",
    "speech_of",
    "split_reminders",
    "stated_folder",
    "text_of",
]
