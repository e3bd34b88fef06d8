"""Puts one conversation's parts together: engine, provider, sandbox, servers and agents."""

import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from satchel.agent import prompt, records, subagents
from satchel.agent.apis import api_named, usual_api
from satchel.agent.budget import Budget
from satchel.agent.loop import Agent, User
from satchel.agent.model import Model
from satchel.agent.records import About, Records
from satchel.agent.sandbox import Bounds, Sandbox, obstacle
from satchel.agent.shell import Shell
from satchel.base import paths
from satchel.base.errors import SatchelError
from satchel.base.settings import Settings
from satchel.catalog import servers_file
from satchel.catalog.builtin import Tool, project_tools
from satchel.catalog.skills import Library
from satchel.context.items import Kind
from satchel.engine import Engine, open_engine, run_retention
from satchel.formats.wire import Result
from satchel.memory import locked
from satchel.text import syntax
from satchel.text.rules import rules_in

if TYPE_CHECKING:  # the MCP SDK would double the start of a session that has no servers
    from satchel.catalog.mcp import Pool

# Not `pin`: a pin speaks for the user.
_SIDE_TOOLS = {"recall", "memory", "skill", "code"}


@dataclass(frozen=True)
class Options:
    root: Path
    settings: Settings
    own_settings: Settings  # the same, without the project's file
    model: str | None = None
    api: str | None = None
    base_url: str | None = None
    resume: str | None = None  # the start of an id; empty for the project's latest
    mcp: Path | None = None
    no_sandbox: bool = False
    attended: bool = False  # someone is there to be asked


@dataclass
class Session:
    id: str
    options: Options
    user: User
    _model: Model
    _records: Records
    _sandbox: Sandbox
    _pool: "Pool | None"

    def __post_init__(self) -> None:
        limits = self.options.settings.agent
        self.subagents = subagents.Subagents(limits, self._subagent)
        self.agent = self._agent(self.id, False, Budget(limits.max_dollars), limits.max_steps)

    async def run(self, text: str) -> str:
        self.subagents.started = 0
        return await self.agent.run(text)

    def _agent(self, label: str, read_only: bool, budget: Budget, steps: int) -> Agent:
        sandbox = self._sandbox
        records = self._records
        asks = not (sandbox.confined or self.options.no_sandbox)
        shell = Shell(label, sandbox, records, self.user, read_only, asks)
        tools = shell.tools() + self._side_tools(read_only)
        # A server runs outside the sandbox, so nothing could keep its tools read-only.
        if self._pool and self._pool.tools and not read_only:
            from satchel.agent.code_mode import CodeMode

            tools += CodeMode(self._pool, shell).tools()
        tools += self.subagents.tools(label, budget, read_only)
        system = prompt.system(sandbox, read_only, self.user.notify)
        history = records.load(label)
        return Agent(label, system, tools, self._model, budget, steps, records, self.user, history)

    def _subagent(self, label: str, read_only: bool, budget: Budget) -> Agent:
        steps = self.options.settings.agent.subagent_steps
        agent = self._agent(label, read_only, budget, steps)
        typed = (item.text for item in subagents.items_of(self.agent) if item.kind is Kind.TYPED)
        rules = list(dict.fromkeys(rule for text in typed for rule in rules_in(text)))
        agent.system += "\n\n" + prompt.subagent(rules, steps, subagents.REPORT_WORDS)
        return agent

    def _side_tools(self, read_only: bool) -> list[Tool]:
        bounds = self._sandbox.bounds
        # Code search reads outside the sandbox, so it would show source that the user has hidden.
        hidden = (path for path in bounds.hidden if path.is_relative_to(bounds.root))
        hides_source = any(path.is_dir() or syntax.language(path.name) for path in hidden)
        names = _SIDE_TOOLS - {"code"} if hides_source else _SIDE_TOOLS
        tools = (tool for tool in project_tools(bounds.root, self.id) if tool.name in names)
        return [_between_commands(t, self._sandbox) for t in tools if t.read_only or not read_only]


@asynccontextmanager
async def open_session(options: Options, user: User) -> AsyncIterator[Session]:
    confined = _decide_confinement(options, user)
    entries = servers_file.load(options.mcp) if options.mcp else {}
    async with AsyncExitStack() as stack:
        engine = open_engine(options.settings, options.root, user.notify, has_memory_tool=True)
        stack.callback(engine.store.close)
        stack.callback(run_retention, engine)
        about, model = _conversation(options, engine)
        stack.push_async_callback(model.close)
        _check_price(model, options, user)
        archive = Path(engine.archive.folder)
        paths.make_private(archive)
        readable = [archive, *(skill.folder for skill in Library(options.root).skills)]
        bounds = Bounds(options.root, options.settings.sandbox, readable)
        folder = tempfile.TemporaryDirectory(prefix="satchel-", ignore_cleanup_errors=True)
        sandbox = Sandbox(bounds, Path(stack.enter_context(folder)), confined)
        kept = Records(about, engine, user.notify)
        try:
            stack.enter_context(locked(kept.folder, wait=False))
        except OSError:
            raise SatchelError(f"conversation {about.id} is open in another terminal") from None
        pool = None
        if entries:
            from satchel.catalog.mcp import open_pool

            quiet = stack.enter_context(Path(os.devnull).open("w"))  # noqa: SIM115
            pool = await stack.enter_async_context(open_pool(entries, errors=quiet))
            for name, problem in pool.problems.items():
                user.notify(f"the MCP server {name} is not available: {problem}")
        yield Session(about.id, options, user, model, kept, sandbox, pool)


def _decide_confinement(options: Options, user: User) -> bool:
    if options.no_sandbox:
        user.notify("the sandbox is OFF: commands can do whatever you can")
        return False
    reason = obstacle()
    if not reason:
        return True
    if not options.attended:
        raise SatchelError(
            f"{reason}, and nobody is there to approve commands; --no-sandbox runs them unconfined"
        )
    user.notify(f"{reason}, so commands run unconfined and you are asked about each")
    return False


def _conversation(options: Options, engine: Engine) -> tuple[About, Model]:
    earlier = None if options.resume is None else records.find(engine.project, options.resume)
    name = options.model or (earlier and earlier.model)
    if not name:
        raise SatchelError("name a model with --model")
    usual = usual_api(name, own_server=bool(options.base_url))
    api = options.api or (earlier.api if earlier else usual)
    model = Model(name, api_named(api), options.base_url, engine, options.own_settings)
    if earlier and earlier.api != api:
        raise SatchelError(f"conversation {earlier.id} is in the form of --api {earlier.api}")
    if earlier and earlier.provider != model.upstream.name and not options.base_url:
        raise SatchelError(f"conversation {earlier.id} ran on --base-url {earlier.provider}")
    id_ = earlier.id if earlier else os.urandom(8).hex()
    return About(id_, engine.project, name, api, model.upstream.name), model


def _check_price(model: Model, options: Options, user: User) -> None:
    name = model.name
    if model.priced(name).dollars_per_million is not None:
        return
    if "max_dollars" in options.own_settings.agent.model_fields_set:
        raise SatchelError(
            f"{name} has no known price, so a limit in dollars cannot be kept; set input_price "
            f'and output_price under [models."{name}"] in {paths.user_settings()}'
        )
    user.notify(f"{name} has no known price, so only the limits on steps hold")


def _between_commands(tool: Tool, sandbox: Sandbox) -> Tool:
    async def run(**arguments: object) -> Result:
        async with sandbox.writing:  # it runs unconfined, so no command may move a link meanwhile
            return await tool.function(**arguments)

    return replace(tool, function=run)
