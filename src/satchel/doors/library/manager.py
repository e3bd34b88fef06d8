"""`Satchel`, the one object that a program needs."""

import copy
import math
import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Self

import httpx2

from satchel import engine
from satchel import store as stores
from satchel.account import Savings, watcher_for
from satchel.base import paths
from satchel.base import settings as configuration
from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.base.section import BadSettingError
from satchel.base.settings import Settings
from satchel.doors.library import apis, recall
from satchel.doors.library.apis import Api
from satchel.doors.library.parts import Folder, folder_of, project_of
from satchel.doors.relay import Door, Signer, keys_of, managed_client
from satchel.engine import ProjectMemory, logger
from satchel.text.jsonio import Json
from satchel.text.secrets import environment_keys

_EDITS_SHARE = 0.25  # of the bound on memory; the rest is for originals


@dataclass(frozen=True)
class Prepared:
    body: Json
    """What to send in place of the request."""
    _state: engine.Prepared = field(repr=False)

    @property
    def cut(self) -> str:
        """Why this request is a cut; empty if it is not one."""
        return self._state.cut


class Satchel:
    """Manages the context of any number of conversations. Threads and tasks can share it.

    Args:
        settings: The tables of `satchel.toml`, as a dict. No file or variable is read.
        home: A folder for edits and originals. With none, they stay in memory.
        store: The URL of a PostgreSQL database to keep them in, which replicas can share.
        tenant: Whose they are in that database. Nothing passes from one tenant to another.
        project: A folder whose memory files and pins the model is given. It needs `home`.
        max_megabytes: The bound on edits and originals in memory.
        secrets: Texts to mask in all that is kept. The HTTP clients add each request's key.
        notify: Takes each notice. By default it is a warning of the `satchel` logger.
        aws_session: The boto3 or botocore session whose credentials the SDK signs with. The HTTP
            clients sign with it again. With none, they look in the usual credential chain.
    """

    def __init__(
        self,
        settings: Settings | Mapping[str, Any] | None = None,
        *,
        home: Folder | None = None,
        store: str | None = None,
        tenant: str | None = None,
        project: Folder | None = None,
        max_megabytes: float = 128,
        secrets: Iterable[str] = (),
        notify: Callable[[str], None] = logger.warning,
        aws_session: Any = None,
    ) -> None:
        chosen = _with_store(_settings_of(settings), database_url=store, tenant=tenant)
        root = None if project is None else project_of(project)
        if root and home is None:
            raise SatchelError("a project's memory keeps its history on disk, so give `home` too")
        name = paths.project_id(root)
        remembering = ProjectMemory(root, folder_of(home)) if root and home is not None else None
        take_receipt = None
        kept: stores.Store
        archive: stores.Archive
        if chosen.store.database_url:
            kept = stores.open_shared(chosen.store)
            archive = stores.SharedArchive(kept, name)
        elif home is not None:  # the command line's layout, so that its reports and `gc` work
            kept = stores.Database(folder_of(home), stores.daily(folder_of(home), chosen.store))
            archive = stores.FileArchive(folder_of(home), name)
        elif isinstance(max_megabytes, int | float) and 1 <= max_megabytes < math.inf:
            edit_bytes = int(_EDITS_SHARE * max_megabytes * 1e6)
            archive = stores.MemoryArchive(int(max_megabytes * 1e6) - edit_bytes)
            kept = stores.Database(None, stores.bounded(archive, edit_bytes))
            take_receipt = _discard
        else:
            raise SatchelError(f"max_megabytes must be a number from 1 up, not {max_megabytes!r}")
        self._secrets = (secrets,) if isinstance(secrets, str) else tuple(secrets)
        if not all(isinstance(secret, str) for secret in self._secrets):
            raise SatchelError("each of `secrets` must be a string")
        self._engine = engine.Engine(
            chosen,
            kept,
            archive,
            name,
            notify,
            remembering,
            recall.NAME,
            take_receipt=take_receipt,
            watch=watcher_for(chosen),
        )
        self._conversation = ConversationId()
        self._notify_once = cache(notify)
        if aws_session is not None and not hasattr(aws_session, "get_credentials"):
            raise SatchelError("aws_session must be a boto3 or botocore session")
        self._signer = Signer(partial(keys_of, aws_session), same_chain=aws_session is not None)

    @classmethod
    def for_project(cls, folder: Folder = os.curdir) -> Self:
        """As the command line runs there: your settings, your store and the project's memory."""
        root = paths.project_root(project_of(folder))
        return cls(configuration.load(root).settings, home=paths.home(), project=root)

    def conversation(self, name: str) -> Self:
        """This Satchel for one conversation, whose `recall` reaches all of it and nothing else."""
        is_a_name = isinstance(name, str) and name.strip() and name.isprintable()
        if not is_a_name:
            raise SatchelError(f"a conversation's name must be a printable string, not {name!r}")
        named = copy.copy(self)
        named._conversation = ConversationId.named(name)
        return named

    def prepare(self, body: Mapping[str, Any], *, api: Api) -> Prepared:
        """What to send for a request with its whole history. `body` is left as it is."""
        wire = apis.wire_of(api)
        state = self._prepare(engine.Request(wire, apis.request_of(wire, body), time.time()))
        return Prepared(state.body, state)

    def record(self, prepared: Prepared, reply: object) -> None:
        """Takes the reply: a dict, the SDK's object, or a list of a stream's events."""
        state = _state_of(prepared)
        progress = apis.progress_of(state.request.wire, reply)
        if not progress.error:
            self._engine.record(state, progress)

    def recover(self, prepared: Prepared, error: object) -> Prepared | None:
        """Another request to try, given the SDK's exception or the refusal's body; or None."""
        text = f"{error} {getattr(error, 'body', '')}"
        status = getattr(error, "status_code", None)
        recover = partial(self._engine.recover, _state_of(prepared), text, status=status)
        # A caller may try only once, so what is certain to be needed is stored now.
        again = recover(resends=False) or recover(resends=True)
        return Prepared(again.body, again) if again else None

    @property
    def savings(self) -> Savings:
        """So far, over all conversations."""
        return self._engine.totals.savings

    @property
    def recall(self) -> recall.RecallFunction:
        """The `satchel_recall` tool, as a plain function that returns text for the model."""
        return recall.recall_function(self._engine, self._conversation)

    def recall_tool(self, api: Api) -> Any:
        """Its definition, a dict for a request's `tools`."""
        return recall.recall_definition(api, self._conversation)

    def http_client(self, through: httpx2.Client | None = None) -> httpx2.Client:
        """A client that prepares, records and recovers. `through` is one of yours to send with."""
        return managed_client(httpx2.Client, self._door, through)

    def async_http_client(self, through: httpx2.AsyncClient | None = None) -> httpx2.AsyncClient:
        """As `http_client`, for asyncio."""
        return managed_client(httpx2.AsyncClient, self._door, through)

    def close(self) -> None:
        """Closes the store, for all conversations."""
        self._engine.store.close()

    @property
    def _door(self) -> Door:
        return Door(
            self._engine,
            self._prepare,
            keeps_alive=self._engine.settings.cache.keep_alive == "on",
            signer=self._signer,
            on_cannot_sign=self._tell_why_unsigned,
        )

    def _tell_why_unsigned(self, reason: str) -> None:
        self._notify_once(
            f"requests that are signed for AWS go unmanaged: {reason}. If the SDK has "
            "credentials of its own, give them to Satchel as `aws_session`"
        )

    def _prepare(self, request: engine.Request) -> engine.Prepared:
        self._engine.store.tidy(time.time())
        secrets = (*request.secrets, *environment_keys(), *self._secrets)
        if self._engine.settings.context.summary_model is None:  # a program must ask for notes
            request = replace(request, allows_notes=False)
        state = self._engine.prepare(replace(request, label=self._conversation, secrets=secrets))
        if _hides_with_no_way_back(state):
            self._notify_once(
                f"text is being hidden from a model that has no {recall.NAME} tool to read it "
                "back with; add `recall` or `recall_tool` to the agent's tools"
            )
        return state


def _discard(*receipt_and_pages: object) -> None:
    """No report can read a store in memory."""


def _hides_with_no_way_back(state: engine.Prepared) -> bool:
    if not (state.changed and state.state and state.decision and state.decision.files):
        return False
    reading = state.state.log.parsed
    return reading.has_tools and recall.NAME not in reading.tool_names


def _state_of(prepared: Prepared) -> engine.Prepared:
    if not isinstance(prepared, Prepared):
        raise SatchelError(f"pass what `prepare` returned, not a {type(prepared).__name__}")
    return prepared._state


def _with_store(settings: Settings, **arguments: str | None) -> Settings:
    """The settings, with those of the store's arguments that are given."""
    given = {key: value for key, value in arguments.items() if value is not None}
    if not given:
        return settings
    return _settings_of(vars(settings) | {"store": vars(settings.store) | given})


def _settings_of(given: Settings | Mapping[str, Any] | None) -> Settings:
    try:
        return Settings.model_validate({} if given is None else given)
    except BadSettingError as error:
        raise SatchelError(str(error)) from None
