"""`agent` and `eval`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from satchel.base.errors import SatchelError
from satchel.cli.common import (
    ANY_CLIENT,
    load_settings,
    root_of,
    say,
    step_behind_users_tools,
    tell_of_history,
)
from satchel.cli.options import AsJson, Mode, Project, Set
from satchel.text.clip import printable

app = typer.Typer()

Model = Annotated[str | None, typer.Option(metavar="NAME", help="The model.")]
BaseUrl = Annotated[str | None, typer.Option(metavar="URL", help="The provider's base URL.")]
Api = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="anthropic, responses or chat; by default, the model's."),
]
NoSandbox = Annotated[
    bool, typer.Option("--no-sandbox", help="Run commands unconfined, without asking.")
]


@app.command()
def agent(
    task: Annotated[
        list[str] | None, typer.Argument(metavar="[TASK]", help="Without one, a conversation.")
    ] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    api: Api = None,
    resume: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Go on with a conversation; the id's start will do."),
    ] = None,
    latest: Annotated[
        bool, typer.Option("--continue", "-c", help="Go on with the project's latest.")
    ] = False,
    max_steps: Annotated[int | None, typer.Option(metavar="N", help="For each message.")] = None,
    max_dollars: Annotated[float | None, typer.Option(metavar="N", help="For this run.")] = None,
    mcp: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An mcpServers file, for code mode.")
    ] = None,
    no_sandbox: NoSandbox = False,
    project: Project = None,
    mode: Mode = None,
    set_: Set = None,
) -> None:
    """Work on a task with Satchel's own agent, in a sandbox."""
    import asyncio

    from satchel.agent import terminal
    from satchel.agent.session import Options

    if task and not "".join(task).strip():
        raise SatchelError("the task is empty")
    limits = {"max_steps": max_steps, "max_dollars": max_dollars}
    flags = [*(set_ or []), *(f"{key}={n}" for key, n in limits.items() if n is not None)]
    root = root_of(project)
    step_behind_users_tools(root)
    options = Options(
        root,
        load_settings(root, mode, flags).settings,
        load_settings(None, mode, flags).settings,
        model,
        api and api.lower(),
        base_url,
        "" if latest and not resume else resume,
        mcp,
        no_sandbox,
        attended=sys.stdin.isatty(),
    )
    tell_of_history(options.settings)
    raise typer.Exit(asyncio.run(terminal.main(options, " ".join(task or ()), say)))


@app.command("eval")
def evaluate(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TASK]...", help="Folders or shipped tasks; by default, those."),
    ] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    api: Api = None,
    client: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help=f"{ANY_CLIENT}, with any arguments."),
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Runs of each task on each side.")] = 3,
    max_dollars: Annotated[float, typer.Option(metavar="N", help="For all runs.")] = 10,
    max_requests: Annotated[
        int, typer.Option("--max-requests", "--max-turns", min=1, help="For each turn.")
    ] = 150,
    max_minutes: Annotated[float, typer.Option(min=0.01, help="For each turn.")] = 30,
    keep: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep each run's work and state here.")
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Only test the tasks' checks; needs no model.")
    ] = False,
    no_sandbox: NoSandbox = False,
    as_json: AsJson = False,
    set_: Set = None,
) -> None:
    """Run tasks with management on and off, and compare completion and cost."""
    import json

    from satchel.agent.evaluation import loading, study, summary, task, worker
    from satchel.agent.sandbox import obstacle
    from satchel.base import paths

    loaded = load_settings(None, None, [*(set_ or []), f"max_dollars={max_dollars}"])
    tasks = loading.load(names or [])
    if no_sandbox:
        say("the sandbox is OFF: commands can do whatever you can")
    elif reason := obstacle():
        raise SatchelError(f"{reason}; --no-sandbox runs the tasks unconfined")
    workshop = task.Workshop(loaded.settings.sandbox, not no_sandbox)
    verdicts = (verdict for one in tasks for verdict in workshop.verify(one))
    if verify:
        sound = []
        for is_sound, line in verdicts:
            sound.append(is_sound)
            print(printable(line), flush=True)
        if not all(sound):
            raise SatchelError(f"{sound.count(False)} of {len(sound)} turns have a fault")
        return
    if keep and keep.exists() and any(keep.iterdir()):
        raise SatchelError(f"--keep: {keep} is not empty")
    chosen = worker.choose(loaded, set_ or [], client, model, base_url, api, no_sandbox)
    planned = study.Study(
        tasks, repeats, chosen, workshop, max_dollars, max_requests, max_minutes, keep
    )
    say(planned.plan)
    if fault := next((line for is_sound, line in verdicts if not is_sound), ""):
        raise SatchelError(fault)
    if keep:
        paths.make_private(keep)
    planned.run(say)
    text = json.dumps(summary.as_json(planned), indent=2) if as_json else summary.as_text(planned)
    print(printable(text))
    raise typer.Exit(bool(planned.cut_short))
