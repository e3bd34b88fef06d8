"""`agent` and `eval`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from satchel.cli.common import Mode, Project, Set, load_settings, root_of, say
from satchel.errors import SatchelError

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
    raise typer.Exit(asyncio.run(terminal.main(options, " ".join(task or ()), say)))
