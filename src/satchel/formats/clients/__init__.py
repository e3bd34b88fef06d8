"""Reads the tools and messages of a coding client, by that client's profile."""

from satchel.formats.clients.calls import arguments
from satchel.formats.clients.meanings import Meanings, exchange_of, text_of
from satchel.formats.clients.messages import is_transient, speech_of, split_reminders, stated_folder
from satchel.formats.clients.profile import (
    GENERIC,
    PRINT_MODE_HEADER,
    ClientProfile,
    UserChoices,
    client_named,
    client_of,
)
