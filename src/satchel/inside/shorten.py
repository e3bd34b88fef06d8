"""Shortens a new result with no proxy. The client waits for this, so it loads no engine."""

import json
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from satchel.base import board, paths, settings
from satchel.base.board import Board
from satchel.base.conversation import ConversationId
from satchel.context import entry
from satchel.context.originals import Originals
from satchel.formats.clients import client_named, exchange_of
from satchel.store import Database, FileArchive, keep_originals
from satchel.text.clip import one_line
from satchel.text.secrets import KeyPrint, Secrets, environment_keys, new_prints
from satchel.text.tokens import count
