"""The private service of one `satchel run`. It serves from this process while the client runs.

Claude Code names its settings file in the command for resuming, and gives it to background jobs.
So a run's folder stays, and the hook in that file starts the service again whenever it is needed.
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from satchel import paths, service
from satchel.launch.client import Client, LaunchTarget
from satchel.relay import Upstream
from satchel.service import Instance
from satchel.service.app import Service
from satchel.service.server import LoopbackServer
from satchel.settings import Settings
from satchel.store import FileArchive

_KEPT_SECONDS = 30 * 86_400  # after its last use; Claude Code keeps a transcript as long


def runs_folder() -> Path:
    return paths.service_folder() / "runs"


class RunService:
    def __init__(
        self,
        client: Client,
        upstreams: Mapping[str, Upstream],
        settings: Settings,
        root: Path,
        notify: Callable[[str], None],
    ) -> None:
        for upstream in upstreams.values():
            upstream.client  # noqa: B018  (a bad certificate file is reported now)
        self._client, self._root = client, root
        self._listener, self.task = service.listen_on_free_port(), f"run-{os.urandom(6).hex()}"
        self._instance = Instance(
            runs_folder() / self.task,
            self._listener.getsockname()[1],
            environment=service.own_variables(),
            task=self.task,
            settings=settings.model_dump(mode="json"),
        ).with_routes(client.command, client.routes())
        fixed = {f"/{client.command}{prefix}": found for prefix, found in upstreams.items()}
        self.app = Service(self._instance, notify, fixed, usual_root=root)
        self.app.projects.engine(root)  # a mistake in the settings is reported now
        self.goes_on = False  # for a background job, after the client has exited

    @contextmanager
    def serving(self) -> Iterator[LaunchTarget]:
        instance, archive = self._instance, FileArchive(paths.home(), paths.project_id(self._root))
        with suppress(OSError):  # the engine reports this if it ever has something to hide
            paths.make_private(archive.path)
        url = instance.url_for(self._client.command)
        server = LoopbackServer(self.app, self._listener.dup())
        with ExitStack() as stack:
            stack.enter_context(server.in_background())
            if self._client.outlives_run and self._is_recorded():
                stack.callback(self._hand_over, server, service.mark_listening(instance.folder))
                yield LaunchTarget(url, self._root, archive.path, instance.folder, instance)
            else:
                self._listener.close()
                scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="satchel-"))
                yield LaunchTarget(url, self._root, archive.path, Path(scratch))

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
            has_jobs = service.has_clients(self._instance.folder)
            self.goes_on = has_jobs or self._client.starts_a_background_job()
            if self.goes_on:
                service.start_keeper(self._instance, self._listener)
                server.let_streams_finish()
            os.close(lock)
