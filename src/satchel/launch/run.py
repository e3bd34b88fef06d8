"""Starts a private service and the client, waits, and says what came of it.

The service runs in this process. Claude Code names its settings file in the command for resuming,
and gives it to background jobs. So a run's folder stays, and the hook in that file starts the
service again whenever it is needed.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from satchel import service
from satchel.account import closing_line
from satchel.base import notices, paths
from satchel.base.errors import SatchelError
from satchel.base.section import as_json
from satchel.base.settings import Settings
from satchel.launch import leaving
from satchel.launch.client import Client, Run
from satchel.launch.mcp import McpServer
from satchel.launch.start import Start, UnmanagedError
from satchel.memory import Memory
from satchel.service import Instance
from satchel.service.server import LoopbackServer, Service

_KEPT_SECONDS = 30 * 86_400  # after its last use; Claude Code keeps a transcript as long


def run(
    client: Client,
    start: Start,
    settings: Settings,
    root: Path,
    say: Callable[[str], None],
    mcp: McpServer | None = None,
    *,
    is_proxy_chosen: bool = True,
) -> int:
    """The client's exit status. A proxy that has drawbacks is used only if the user chose it."""
    listener = service.listen_on_free_port()
    task = f"run-{os.urandom(6).hex()}"
    instance = Instance(leaving.runs_folder() / task, listener.getsockname()[1], task=task)
    try:
        setup = client.inspect(start, instance)
        if setup.drawbacks and not is_proxy_chosen:
            raise UnmanagedError("you have not chosen the proxy for this login")
        _ask_before_leaving_policy(setup.policy_at_stake, say)
    except UnmanagedError as reason:
        listener.close()
        say(f"{reason}, so this run is not managed")
        return wait_for(client, start, mcp)
    if setup.drawbacks and notices.SUBSCRIPTION.take(paths.home()):
        say(setup.drawbacks)

    instance = replace(
        instance,
        routes=setup.routes,
        environment=service.own_variables(),
        settings=as_json(settings, vars),
    )
    held_back: list[str] = []  # since the client owns the terminal
    app = Service(instance, held_back.append, setup.in_force, usual_root=root)
    archive = Path(app.projects.engine(root).archive.folder)  # a bad setting is reported now
    with suppress(OSError):  # the engine reports this if it ever has something to hide
        paths.make_private(archive)
    start = start.with_variables({"SATCHEL_TASK": task})
    is_kept = client.outlives_run and _is_recorded(instance)
    server = LoopbackServer(app, listener.dup())
    scratch = (
        _kept(instance, server, listener, setup.is_background)
        if is_kept
        else tempfile.TemporaryDirectory(prefix="satchel-")
    )
    with listener, server.in_background(), scratch as folder:
        places = Run(root, archive, Path(folder), is_kept)
        status = wait_for(client, client.applied(setup, start, places), mcp)
        with suppress(OSError, SatchelError):
            client.after_run(setup, places)

    if service.is_running(instance.folder):
        held_back.append("work in the background goes on through Satchel; see `satchel stats`")
    else:
        with suppress(OSError, SatchelError):
            Memory(root, paths.home()).tasks.end(task)
        if not app.managed_requests:
            around = f"if {client.command} reached a model, it went around it"
            held_back.append(f"no request came through Satchel; {around}")
    totals = app.projects.engines.totals
    if totals.tallies.managed.summaries:
        held_back.append(notices.NOTES.take(paths.home()))
    held_back += leaving.warnings(totals.latest.values(), [client.command])
    if totals.savings.requests:
        held_back.append(closing_line(totals))
    for line in filter(None, held_back):
        say(line)
    return status


def wait_for(client: Client, start: Start, mcp: McpServer | None = None) -> int:
    """The client's exit status, when it is started with nothing more of Satchel's than `mcp`."""
    if mcp:
        try:
            start = client.with_server(start, mcp)
        except UnmanagedError as reason:
            print(f"satchel: {reason}, so it gets no MCP tools", file=sys.stderr)
    try:
        process = subprocess.Popen([start.program, *start.args], env=start.environment)
    except OSError as error:
        raise SatchelError(f"cannot start {start.program}: {error.strerror}") from None
    # The terminal sends Ctrl-C to the client too, and the proxy must outlive it.
    before = {signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None)}
    for name in ("SIGTERM", "SIGHUP"):
        if number := getattr(signal, name, None):
            before[number] = signal.signal(number, lambda number, _: process.send_signal(number))
    try:
        status = process.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return status if status >= 0 else 128 - status


def _ask_before_leaving_policy(reason: str, say: Callable[[str], None]) -> None:
    """Raises UnmanagedError if an organisation's settings are at stake, unless the user agrees."""
    if not reason:
        return
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise UnmanagedError(f"{reason}. There is no terminal to ask on")
    say(f"{reason}.")
    say("go through Satchel all the same? [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UnmanagedError("you keep your organisation's settings")


def _is_recorded(instance: Instance) -> bool:
    """False where no service can be started later, as on a full disk. Old runs are deleted."""
    if sys.platform == "win32":
        return False
    with suppress(OSError):
        for folder in leaving.runs_folder().glob("run-*"):
            last_used = max(path.stat().st_mtime for path in (folder, *folder.rglob("*")))
            if time.time() - last_used > _KEPT_SECONDS and not service.is_running(folder):
                shutil.rmtree(folder)
        instance.save()
        return True
    return False


@contextmanager
def _kept(
    instance: Instance, server: LoopbackServer, listener: socket.socket, is_background: bool
) -> Iterator[Path]:
    """The run's own folder. Afterwards a keeper gets the port, if a background job needs it."""
    lock = service.mark_listening(instance.folder)
    try:
        yield instance.folder
    finally:
        with listener, suppress(OSError), service.one_at_a_time(instance.folder):
            if is_background or service.has_clients(instance.folder):
                service.start_keeper(instance, listener)
                server.let_streams_finish()
            os.close(lock)
