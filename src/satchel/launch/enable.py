"""Turns Satchel on and off for a client. All that it does to files is a list of `Change`s.

To have `enable` do more, add changes in `plan_for`. `disable` and `status` then know them too.
"""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from satchel import paths, service
from satchel.errors import SatchelError
from satchel.launch.changes import Change, Journal
from satchel.launch.client import UnmanagedError
from satchel.launch.known import CLIENTS, client_named
from satchel.memory import locked
from satchel.service import Instance, PortTakenError, Route, managers

MANAGER = "service"  # in the journal, the owner of the service manager's files
_STOP_SECONDS = 10


@dataclass
class Plan:
    """What `enable` will do for one client. With no routes, its requests do not pass the proxy."""

    client: str
    changes: list[Change] = field(default_factory=list)
    routes: dict[str, Route] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # for the user, who is asked first


class SetUp:
    """The service that is set up, or that would be. Making one writes nothing."""

    def __init__(self) -> None:
        if sys.platform == "win32":
            raise SatchelError("there is no service for Windows; use `satchel run`")
        self.manager, self.journal = managers.available(), Journal()
        self.instance = Instance.read(paths.service_folder()) or Instance(
            paths.service_folder(), _free_port()
        )

    def enabled(self) -> list[str]:
        return [name for name in CLIENTS if name in self.journal.owners()]

    def leave_taken_port(self) -> bool:
        """Chooses another port if the service's is taken. Every client must then be told."""
        try:
            if Instance.read(self.instance.folder) and not service.is_port_free(self.instance.port):
                service.ensure_running(self.instance)
        except PortTakenError:
            self.instance = replace(self.instance, port=_free_port())
            return True
        return False

    def plan_for(self, name: str, *, proxy: bool = True) -> Plan:
        """Raises SatchelError if the client is missing, or a file of its cannot be changed."""
        client, plan = client_named(name, [], os.environ), Plan(name)
        client.ignore_project()
        try:
            if not proxy:
                raise UnmanagedError(f"you chose no proxy for {name}")
            client.upstreams()
            if reason := client.policy_at_stake():
                raise UnmanagedError(reason)
            plan.changes += client.changes(self.instance, on_demand=self.manager is None)
            plan.changes += client.plugin_changes()
            plan.routes = client.routes()
        except UnmanagedError as reason:
            plan.changes = client.changes_without_proxy()
            plan.notes.append(
                f"{reason}, so its requests will not go through Satchel{reason.advice}"
            )
        self.journal.check(plan.changes)
        return plan

    def manager_changes(self, plans: Sequence[Plan]) -> list[Change]:
        if not (self.manager and self._routes_after(plans)):
            return []
        purpose = f"{self.manager.name} holds port {self.instance.port}, and starts the service"
        files = self.manager.files(self.instance)
        return [Change.write(path, text, purpose) for path, text in files.items()]

    def enable(self, plans: Sequence[Plan]) -> None:
        """The service comes first, so that no client is ever pointed at nothing."""
        with self._alone():
            routes = self._routes_after(plans)
            self.instance = replace(
                self.instance,
                routes=routes,
                environment=service.own_variables(),
                has_manager=bool(self.manager or self.journal.files(MANAGER)),
            )
            if routes:
                self.instance.save()
                self._start(self.manager_changes(plans))
            for plan in plans:
                self.journal.apply(plan.client, plan.changes)
            if not routes:
                self._stop()

    def disable(self, name: str) -> None:
        with self._alone():
            self.journal.undo(name)
            self.instance = self.instance.with_routes(name, {})
            if self.instance.routes:
                self.instance.save()
            else:
                self._stop()

    def _routes_after(self, plans: Sequence[Plan]) -> dict[str, Route]:
        instance = self.instance
        for plan in plans:
            instance = instance.with_routes(plan.client, plan.routes)
        return instance.routes

    def _start(self, changes: list[Change]) -> None:
        if self.manager:
            if not self.journal.holds(MANAGER, changes):
                self._start_afresh(self.manager, changes)
            else:
                try:
                    self.manager.start()
                except SatchelError:  # a keeper that a hook started may have the port
                    self._start_afresh(self.manager, changes)
        service.ensure_running(self.instance)

    def _start_afresh(self, manager: managers.Manager, changes: list[Change]) -> None:
        self._stop()
        self.instance.save()
        self.journal.apply(MANAGER, changes)
        manager.start()

    def _stop(self) -> None:
        if self.manager and self.journal.files(MANAGER):
            self.manager.stop()
        self.journal.undo(MANAGER)
        service.stop(self.instance, _STOP_SECONDS)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        paths.make_private(self.instance.folder)
        with locked(paths.home()):
            self.journal = Journal()
            yield
        with suppress(OSError):  # it is in use
            self.instance.folder.rmdir()


def installed() -> list[str]:
    return [name for name in CLIENTS if shutil.which(name)]


def _free_port() -> int:
    with service.listen_on_free_port() as listener:
        return int(listener.getsockname()[1])
