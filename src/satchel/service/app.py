"""The proxy with many routes: it finds each request's provider and project."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from starlette.requests import Request

from satchel.base import board, paths, settings
from satchel.base.errors import SatchelError
from satchel.doors.relay import RefusedError
from satchel.engine import Engine
from satchel.formats.clients import GENERIC, UserChoices, client_of
from satchel.service import callers
from satchel.service.instance import Instance
from satchel.service.projects import Projects
from satchel.service.proxy import Proxy, Way
from satchel.service.upstreams import Upstreams


class Service(Proxy):
    """Serves the addresses of an instance.

    `variables` are those in force in the client that a run has started; None outside a run.
    `usual_root` is the project of a client whose folder is not found; None means no project.
    """

    def __init__(
        self,
        instance: Instance,
        notify: Callable[[str], None],
        variables: Mapping[str, str] | None = None,
        usual_root: Path | None = None,
    ) -> None:
        self.projects = Projects(instance, notify)
        self._instance = instance
        self._upstreams = Upstreams(variables)
        self._usual_root = usual_root
        is_fixed = instance.settings is not None
        super().__init__(self.projects.engine(None), self._way_of, has_fixed_settings=is_fixed)
        if variables is not None:  # a bad URL or certificate is reported before the run begins
            self._upstreams.check(instance)

    def _way_of(self, caller: Request, body: bytes) -> Way:
        instance = self._as_recorded()
        whole_path = caller.scope["raw_path"].decode("latin-1")
        found = instance.find(whole_path)
        if not found:
            raise RefusedError(
                400, "this address is not enabled; start the client again, or run `satchel enable`"
            )
        path = whole_path.removeprefix(found.prefix) or "/"
        pid = callers.process_of(caller.scope)
        try:
            upstream = self._upstreams.of(instance, found, path, caller.headers, pid)
        except SatchelError as error:
            raise RefusedError(400, str(error)) from None
        # A program that the client started may have inherited the address. It passes through.
        is_managed = found.is_enabled and client_of(caller.headers).name != GENERIC
        return Way(
            upstream,
            path.encode("latin-1"),
            self._engine(caller, body, pid) if is_managed else None,
            UserChoices(**found.route.user_choices),
            partial(self._is_open, found.prefix, pid, caller.headers),
        )

    def _engine(self, caller: Request, body: bytes, pid: int | None) -> Engine:
        variables = settings.among(callers.fact_of_process(pid, "environ") or {})
        return self.projects.engine(self._root(caller, body, pid), _mode(caller.headers), variables)

    def _is_open(self, prefix: str, pid: int | None, headers: Mapping[str, str]) -> bool:
        """Whether the address is still enabled, and its caller has not exited or turned us off."""
        has_left = (pid and not callers.is_alive(pid)) or _mode(headers) == "observe"
        return prefix in self._as_recorded().routes and not has_left

    def _as_recorded(self) -> Instance:
        """The instance as `enable` and `disable` have left it. A run's never changes."""
        if not self._instance.task:
            with suppress(SatchelError, OSError):
                recorded = Instance.read(self._instance.folder)
                self._instance = recorded or replace(self._instance, routes={})
        return self._instance

    def _root(self, caller: Request, body: bytes, pid: int | None) -> Path | None:
        """The project of the conversation's first request. None if that is not known."""
        headers = caller.headers
        client = client_of(headers)
        conversation = client.conversation_label(headers)
        root = self.projects.root_of(conversation) if conversation else None
        if root:
            return root
        if client.messages["folder"]:
            encoding = headers.get("content-encoding", "")
            folder = callers.folder_in_body(client, caller.scope["path"], encoding, body)
        else:
            folder = callers.folder_in_header(headers) or callers.folder_of_process(pid)
        root = paths.project_root(folder) if folder else self._usual_root
        if root and conversation:
            self.projects.assign(conversation, root)
        return root


def _mode(headers: Mapping[str, str]) -> str:
    """The one that the user has chosen for the caller's conversation; empty if none."""
    return board.chosen_mode(paths.home(), client_of(headers).conversation_label(headers).root)
