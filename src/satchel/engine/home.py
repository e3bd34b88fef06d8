"""An engine on the user's own store."""

import gc
import logging
import os
import time
from collections.abc import Callable
from functools import partial
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

from satchel.account import RunningTotal, watcher_for
from satchel.base import models, notices, paths
from satchel.base.errors import SatchelError
from satchel.base.settings import Retention, Settings
from satchel.engine.engine import Engine
from satchel.engine.inputs.checkout import Checkout
from satchel.engine.inputs.memory import ProjectMemory
from satchel.engine.inputs.working_tree import WorkingTree
from satchel.engine.notices import logger
from satchel.engine.reading.reader import ReaderCaches
from satchel.store import (
    LOG_NAME,
    CopiedArchive,
    Copies,
    Database,
    FileArchive,
    Receipt,
    daily,
    open_shared,
)


class _PrivateLog(RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        paths.make_private(Path(self.baseFilename).parent)
        handle = os.open(self.baseFilename, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        return os.fdopen(handle, "a", encoding="utf-8", errors="backslashreplace")

    def handleError(self, record: logging.LogRecord) -> None:
        pass  # a full disk has been reported already, and must not stop a request


def _log_to(home: Path) -> None:
    handler = _PrivateLog(home / LOG_NAME, maxBytes=1_000_000, backupCount=1, delay=True)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logger.handlers = [handler]
    logger.propagate = False


def _tell(notify: Callable[[str], None], message: str) -> None:
    logger.warning(message)
    notify(message)


def _tell_of_notes(notify: Callable[[str], None], receipt: Receipt) -> None:
    if receipt.trace.summary and (notice := notices.NOTES.take(paths.home())):
        notify(notice)


class Engines:
    """Opens engines that share the user's store, the log, the totals and a bound on memory."""

    def __init__(self, keeping: Retention, notify: Callable[[str], None]) -> None:
        self._home = paths.home()
        self._notify = notify
        self._caches = ReaderCaches()
        _log_to(self._home)
        self.keeping = keeping
        self.totals = RunningTotal()
        self.after_receipt: Callable[[Receipt], None] = lambda receipt: None
        self.store = Database(self._home, self._tidy)
        if keeping.database_url:
            self.tell("only `satchel proxy` and the library use database_url; this is kept here")

    def tell(self, message: str) -> None:
        _tell(self._notify, message)

    def open(
        self,
        settings: Settings,
        root: Path | None,
        task: str = "",
        *,
        has_memory_tool: bool = False,
    ) -> Engine:
        home = self._home
        project = paths.project_id(root)
        memory = ProjectMemory(root, home, task, has_memory_tool=has_memory_tool) if root else None
        archive = FileArchive(home, project)
        watch = None
        try:
            watch = watcher_for(settings)
        except SatchelError as error:  # a service goes on without
            self.tell(str(error))
        return Engine(
            settings,
            self.store,
            archive,
            project,
            self.tell,
            memory,
            after_receipt=self.after_receipt,
            caches=self._caches,
            watch=watch,
            checkout=Checkout(root) if root else None,
            disk=WorkingTree(root) if root else None,
            totals=self.totals,
        )

    def _tidy(self, db: Database, now: float) -> None:
        daily(self._home, self.keeping)(db, now)


def open_engine(
    settings: Settings,
    root: Path | None,
    notify: Callable[[str], None],
    task: str = "",
    *,
    has_memory_tool: bool = False,
) -> Engine:
    engines = Engines(settings.store, notify)
    engines.after_receipt = partial(_tell_of_notes, notify)
    return engines.open(settings, root, task, has_memory_tool=has_memory_tool)


def open_replica(settings: Settings, root: Path | None, notify: Callable[[str], None]) -> Engine:
    """An engine on the settings' shared store, for a client that reads originals as files."""
    home = paths.home()
    project = paths.project_id(root)
    _log_to(home)
    store = open_shared(settings.store)
    copies = Copies(store, settings.store)
    copies.check()
    return Engine(
        settings,
        store,
        CopiedArchive(copies, project),
        project,
        partial(_tell, notify),
        ProjectMemory(root, home) if root else None,
        watch=watcher_for(settings),
        checkout=Checkout(root) if root else None,
        after_receipt=partial(_tell_of_notes, notify),
    )


def warm_up(settings: Settings) -> None:
    """Loads the price list, so that the first request need not."""
    models.describe("claude", settings)
    # Left alone, the collector would walk all that is loaded, and do so several times a request.
    gc.freeze()
    gc.set_threshold(5_000)


def run_retention(engine: Engine) -> None:
    """Frees what is due. A store that no request has used is neither opened nor created."""
    if engine.store.is_open:
        engine.store.tidy(time.time())
