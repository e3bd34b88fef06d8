"""The private service of one `satchel run`. It serves from this process while the client runs.

Claude Code names its settings file in the command for resuming, and gives it to background jobs.
So a run's folder stays, and the hook in that file starts the service again whenever it is needed.
"""

import os
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from satchel import service
from satchel.base import paths
from satchel.base.section import as_json
from satchel.base.settings import Settings
from satchel.launch.client import Client, Run, Setup
from satchel.launch.start import Start
from satchel.service import Instance
from satchel.service.server import LoopbackServer, Service
from satchel.store import FileArchive

_KEPT_SECONDS = 30 * 86_400  # after its last use; Claude Code keeps a transcript as long


def runs_folder() -> Path:
    return paths.service_folder() / "runs"


def new_instance(settings: Settings) -> tuple[socket.socket, Instance]:
    """A port for one run, and its service, which has no routes yet."""
    listener = service.listen_on_free_port()
    task = f"run-{os.urandom(6).hex()}"
    return listener, Instance(
        runs_folder() / task,
        listener.getsockname()[1],
        environment=service.own_variables(),
        task=task,
        settings=as_json(settings, vars),
    )


class RunService:
    def __init__(
        self,
        listener: socket.socket,
        instance: Instance,
        setup: Setup,
        root: Path,
        notify: Callable[[str], None],
    ) -> None:
        self._listener = listener
        self._instance = replace(instance, routes=dict(setup.routes))
        self._root = root
        self.app = Service(self._instance, notify, setup.in_force, usual_root=root)
        self.app.check()
        self.app.projects.engine(root)  # a mistake in the settings is reported now
        self.goes_on = False  # for a background job, after the client has exited

    @contextmanager
    def serving(self, client: Client, start: Start) -> Iterator[Run]:
        folder = self._instance.folder
        archive = FileArchive(paths.home(), paths.project_id(self._root)).path
        with suppress(OSError):  # the engine reports this if it ever has something to hide
            paths.make_private(archive)
        server = LoopbackServer(self.app, self._listener.dup())
        with ExitStack() as stack:
            stack.enter_context(server.in_background())
            if client.outlives_run and self._is_recorded():
                self.goes_on = client.starts_a_background_job(start)
                stack.callback(self._hand_over, server, service.mark_listening(folder))
                yield Run(self._root, archive, folder, is_kept=True)
            else:
                self._listener.close()
                scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="satchel-"))
                yield Run(self._root, archive, Path(scratch))

    def _is_recorded(self) -> bool:
        """False where no service can be started later, as on a full disk."""
        if sys.platform == "win32":
            return False
        try:
            for folder in runs_folder().glob("run-*"):
                last_used = max(path.stat().st_mtime for path in (folder, *folder.rglob("*")))
                if time.time() - last_used > _KEPT_SECONDS and not service.is_running(folder):
                    shutil.rmtree(folder)
            self._instance.save()
        except OSError:
            return False
        return True

    def _hand_over(self, server: LoopbackServer, lock: int) -> None:
        """Leaves the port to a keeper if a background job needs it, or else gives it up."""
        with self._listener, suppress(OSError), service.one_at_a_time(self._instance.folder):
            self.goes_on |= service.has_clients(self._instance.folder)
            if self.goes_on:
                service.start_keeper(self._instance, self._listener)
                server.let_streams_finish()
            os.close(lock)
