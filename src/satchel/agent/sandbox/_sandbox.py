"""Runs one command: confined, for a limited time, with its output bounded."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from satchel.agent.sandbox import _systems
from satchel.agent.sandbox._bounds import Access, Bounds, Table, access
from satchel.agent.sandbox._obeyed import Survey
from satchel.agent.sandbox._warden import warden
from satchel.base.errors import SatchelError

# Not looked for on PATH first: that may lead into a project, where a command can write.
_SYSTEM_PATH = "/usr/bin:/usr/local/bin:/bin"
_DRAIN_SECONDS = 2


@dataclass
class Run:
    """A program to run. The rest is filled in as it goes, so a stopped run keeps what it has."""

    args: list[str]
    # With this, each line on the program's stdout is answered on its stdin, and only its stderr
    # counts as output.
    answer: Callable[[bytes], Awaitable[bytes]] | None = None
    output: bytearray = field(default_factory=bytearray)
    status: int | None = None
    ended: str = ""  # why it was not left to finish
    set_aside: list[Path] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")


@cache
def _program() -> str | None:
    name = {"linux": "bwrap", "darwin": "sandbox-exec"}.get(sys.platform)
    return name and (shutil.which(name, path=_SYSTEM_PATH) or shutil.which(name))


@cache
def obstacle() -> str:
    """Why this machine cannot make a sandbox; empty if it can."""
    if not (program := _program()):
        linux = sys.platform == "linux"
        return "bubblewrap is not installed" if linux else "this system has no sandbox"
    trial = "--unshare-all --ro-bind / / --dev /dev --proc /proc".split()  # noqa: SIM905
    trial = trial if sys.platform == "linux" else ["-p", "(version 1)(allow default)"]
    done = subprocess.run([program, *trial, "true"], capture_output=True, text=True)
    return f"{program} does not work here ({done.stderr.strip()})" if done.returncode else ""


class Sandbox:
    """Without `confined`, the limits and the cleared environment hold, but the bounds do not."""

    def __init__(self, bounds: Bounds, folder: Path, confined: bool = True) -> None:
        """`folder` is an empty private one, and lasts as long as the sandbox."""
        if confined and bounds.holds_home:
            raise SatchelError(
                f"{bounds.root} holds your whole home; start in a project's own folder"
            )
        self.bounds, self.confined = bounds, confined
        self._folder = folder.resolve()
        # One writer at a time: no command can move a link between a check and a write.
        self.writing = asyncio.Lock()

    def temporary(self, read_only: bool = False) -> Path:
        """Readers have their own, so that they can leave nothing for a writer to run."""
        path = self._folder / ("readers" if read_only else "writers")
        path.mkdir(mode=0o700, exist_ok=True)
        return path

    def writable(self, name: str) -> Path:
        """Where the name leads, if a command could write there. The caller holds `writing`."""
        path = Path(os.path.realpath(self.bounds.root / os.path.expanduser(name)))  # noqa: PTH111
        watchlist = self.bounds.guards.watchlist
        survey = watchlist.survey()
        linked_to = any(map(path.is_relative_to, survey.guarded.values()))
        allowed = access(self._table(survey, read_only=False), path)
        if allowed is not Access.WRITE or linked_to or watchlist.covers(path):
            raise SatchelError(f"{name} is outside what the sandbox lets you change")
        return path

    async def execute(self, run: Run, read_only: bool = False) -> None:
        if read_only and not self.confined:
            raise SatchelError("without a sandbox, no command can be kept read-only")
        environment = self.bounds.environment(self.temporary(read_only))
        if not self.confined:
            return await self._watch(run, run.args, environment)
        watchlist = self.bounds.guards.watchlist
        if read_only:
            survey = await asyncio.to_thread(watchlist.survey)
            return await self._watch(run, self._wrapper(survey, read_only) + run.args, environment)
        async with self.writing:
            before = await asyncio.to_thread(watchlist.survey)
            args = self._wrapper(before, read_only) + run.args
            with warden(watchlist, before) as tell:
                try:
                    await self._watch(run, args, environment, lambda pid: tell(f"{pid}\n"))
                finally:
                    run.set_aside = watchlist.set_aside_new(before)
                    tell("\n\n")

    def _table(self, survey: Survey, read_only: bool) -> Table:
        table = self.bounds.table(self.temporary(read_only), survey.guarded, read_only)
        return table | dict.fromkeys([*survey.sockets, *survey.locked], Access.HIDDEN)

    def _wrapper(self, survey: Survey, read_only: bool) -> list[str]:
        table = self._table(survey, read_only)
        network = self.bounds.rules.network and not read_only
        if sys.platform == "darwin":
            options = _systems.seatbelt(table, network)
        else:
            options = _systems.bubblewrap(
                table, self.bounds.root, self.temporary(read_only), network
            )
        return [str(_program()), *options]

    async def _watch(
        self,
        run: Run,
        args: list[str],
        environment: dict[str, str],
        started: Callable[[int], None] = lambda pid: None,
    ) -> None:
        rules = self.bounds.rules
        transport, pipes = await asyncio.get_running_loop().subprocess_exec(
            lambda: _Pipes(run, rules.output_megabytes),
            *args,
            stdin=subprocess.PIPE if run.answer else subprocess.DEVNULL,
            stderr=subprocess.PIPE if run.answer else subprocess.STDOUT,
            cwd=self.bounds.root,
            env=environment,
            start_new_session=True,
        )
        started(transport.get_pid())
        answering = asyncio.create_task(pipes.answer(transport))
        try:
            await asyncio.wait_for(pipes.over.wait(), rules.command_seconds)
        except TimeoutError:
            run.ended = f"it reached the time limit of {rules.command_seconds:g} s"
        finally:
            answering.cancel()
            _kill_tree(transport.get_pid())
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(pipes.closed.wait(), _DRAIN_SECONDS)
            finally:
                status = transport.get_returncode()
                run.status = status if status is None or status >= 0 else 128 - status
                transport.close()


class _Pipes(asyncio.SubprocessProtocol):
    def __init__(self, run: Run, megabytes: float) -> None:
        self._run = run
        self._most = int(megabytes * 1e6)
        self.over = asyncio.Event()
        self.closed = asyncio.Event()
        self._questions = asyncio.StreamReader(limit=self._most + 1)
        self._unanswered = 0

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if self._run.answer and fd == 1:
            room = self._most - self._unanswered
            self._unanswered += len(data[:room])
            self._questions.feed_data(data[:room])
        else:
            room = self._most - len(self._run.output)
            self._run.output += data[:room]
        if len(data) > room:
            self._run.ended = f"its output reached the limit of {self._most / 1e6:g} MB"
            self.over.set()

    def process_exited(self) -> None:
        self.over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()

    async def answer(self, transport: asyncio.SubprocessTransport) -> None:
        stdin = transport.get_pipe_transport(0)
        while self._run.answer and isinstance(stdin, asyncio.WriteTransport):
            line = await self._questions.readline()
            self._unanswered -= len(line)
            stdin.write(await self._run.answer(line) + b"\n")


def _kill_tree(pid: int) -> None:
    """Under bubblewrap this ends the process namespace, and so whatever left the group."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
