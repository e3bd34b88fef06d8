"""Finds each request's provider and project, and hands it to a proxy for those."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from starlette.requests import ClientDisconnect, Request
from starlette.types import Message, Receive, Scope, Send

from satchel import paths
from satchel.clients import GENERIC, UserChoices, client_of
from satchel.engine import Engine
from satchel.errors import SatchelError
from satchel.proxy import Proxy, check_caller, error_response, process_of
from satchel.relay import Pauses, RefusedError, Upstream, bodies
from satchel.service import callers
from satchel.service.exits import Exits
from satchel.service.instance import FOLDER_HEADER, UPSTREAM_HEADER, Instance, Route
from satchel.service.projects import Projects


class Service:
    """An ASGI application. `upstreams`, by path prefix, beat what the instance's routes say.

    `usual_root` is the project of a client whose folder is not found; None means no project.
    """

    def __init__(
        self,
        instance: Instance,
        notify: Callable[[str], None],
        upstreams: Mapping[str, Upstream] | None = None,
        usual_root: Path | None = None,
    ) -> None:
        self._usual_root = usual_root
        self.projects, self.managed_requests = Projects(instance, notify), 0
        self._instance, self._fixed = instance, upstreams or {}
        self._upstreams = callers.Upstreams(instance)
        self.pauses = Pauses()
        self._exits = Exits(self.pauses)

    @property
    def engine(self) -> Engine:
        return self.projects.engine(None)

    async def aclose(self) -> None:
        self.pauses.end_all()
        for upstream in (*self._fixed.values(), *self._upstreams.all()):
            await upstream.client.aclose()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = Request(scope, receive)
        try:
            check_caller(caller.headers)
            stated_bytes = int(caller.headers.get("content-length", 0))
            body = await bodies.receive(caller.stream(), stated_bytes)
            proxy = await asyncio.to_thread(self._proxy_for, caller, body)
        except RefusedError as refusal:
            return await error_response(caller, refusal)(scope, receive, send)
        except ClientDisconnect:
            return None
        unread: list[Message] = [{"type": "http.request", "body": body}]
        del body

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        ours = (FOLDER_HEADER.encode(), UPSTREAM_HEADER.encode())
        scope["headers"] = [header for header in scope["headers"] if header[0] not in ours]
        proxy.pauses = self.pauses
        try:
            await proxy(scope, receive_again, send)
        finally:
            self.managed_requests += proxy.managed_requests
            conversation = client_of(caller.headers).conversation_label(caller.headers)
            if conversation and (pid := process_of(scope)):
                self._exits.watch(conversation, pid)
        return None

    def _proxy_for(self, caller: Request, body: bytes) -> Proxy:
        path = caller.scope["raw_path"].decode("latin-1")
        prefix, route = self._route(path)
        pid, fixed = process_of(caller.scope), self._fixed.get(prefix)
        try:
            if route.cloud:
                known, path = fixed.environment if fixed else None, path.removeprefix(prefix)
                upstream = self._upstreams.of_cloud(route, path, caller.headers, pid, known)
            else:
                upstream = fixed or self._upstreams.of(route, caller.headers, pid)
        except SatchelError as error:
            raise RefusedError(400, str(error)) from None
        if upstream.is_local and upstream.url.port == self._instance.port:
            raise RefusedError(400, "the upstream is the service itself; run `satchel enable`")
        # A program that the client started may have inherited the address. It passes through.
        is_client = client_of(caller.headers).name != GENERIC
        engine = self.projects.engine(self._root(caller, body, pid) if is_client else None)
        return Proxy(
            engine, {prefix: upstream}, lambda _: is_client, UserChoices(**route.user_choices)
        )

    def _route(self, path: str) -> tuple[str, Route]:
        """Read each time, since `enable` may have added a client."""
        instance = self._instance
        with suppress(SatchelError, OSError):
            instance = Instance.read(instance.folder) or instance
        for prefix, route in instance.routes.items():
            if f"{path}/".startswith(f"{prefix}/"):
                return prefix, route
        raise RefusedError(400, "this client is not enabled now; start it again")

    def _root(self, caller: Request, body: bytes, pid: int | None) -> Path | None:
        """A conversation stays in the project of its first request. None if that is not known."""
        headers, client = caller.headers, client_of(caller.headers)
        conversation = client.conversation_label(headers)
        if conversation and (root := self.projects.root_of(conversation)):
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
