"""An engine on the user's own store."""

import gc
import logging
import os
import time
from collections.abc import Callable
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

from satchel import models, paths
from satchel.engine.engine import Engine
from satchel.engine.inputs.memory import ProjectMemory
from satchel.engine.notices import logger
from satchel.settings import Settings
from satchel.store import LOG_NAME, Database, FileArchive, retention
from satchel.text.tokens import count


class _PrivateLog(RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        paths.make_private(Path(self.baseFilename).parent)
        handle = os.open(self.baseFilename, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        return os.fdopen(handle, "a", encoding="utf-8", errors="backslashreplace")

    def handleError(self, record: logging.LogRecord) -> None:
        pass  # a full disk has been reported already, and must not stop a request


def open_engine(
    settings: Settings,
    root: Path | None,
    notify: Callable[[str], None],
    task: str = "",
    *,
    has_memory_tool: bool = False,
) -> Engine:
    home, project = paths.home(), paths.project_id(root)
    handler = _PrivateLog(home / LOG_NAME, maxBytes=1_000_000, backupCount=1, delay=True)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logger.handlers, logger.propagate = [handler], False

    def tell(message: str) -> None:
        logger.warning(message)
        notify(message)

    remembering = ProjectMemory(root, home, task, has_memory_tool=has_memory_tool) if root else None
    store = Database(home, retention.daily(home, settings.store))
    return Engine(settings, store, FileArchive(home, project), project, tell, remembering)


def warm_up(settings: Settings) -> None:
    """Loads the tokenizer and the price list, so that the first request need not."""
    count("satchel")
    models.describe("claude", settings)
    # Left alone, the collector would walk all that is loaded, and do so several times a request.
    gc.freeze()
    gc.set_threshold(5_000)


def run_retention(engine: Engine) -> None:
    """Frees what is due. A store that no request has used is neither opened nor created."""
    if engine.store.is_open:
        engine.store.tidy(time.time())
