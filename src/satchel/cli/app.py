"""The list of commands."""

from typing import Annotated

import typer

from satchel.cli import (
    agent,
    code,
    continuing,
    distill,
    enable,
    history,
    mcp,
    memory,
    pin,
    replay,
    report,
    serve,
    skills,
    state,
    tools,
)

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"satchel {version('satchel')}")
        raise typer.Exit


@app.callback()
def _satchel(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A context engine for coding agents: a smaller context and a lower bill, with nothing lost."""


app.add_typer(enable.app)
app.command(context_settings={"allow_interspersed_args": False})(serve.run)
app.command("continue")(continuing.continue_)
app.command()(serve.proxy)
app.command()(replay.replay)
app.command(cls=distill.WithCommand)(distill.distill)
app.command()(history.recall)
app.command()(history.handover)
app.command()(state.compact)
app.add_typer(memory.app, name="memory")
app.add_typer(pin.app)
app.add_typer(tools.app, name="tools")
app.add_typer(skills.app, name="skills")
app.add_typer(code.app, name="code")
app.add_typer(mcp.app)
app.add_typer(agent.app)
app.add_typer(report.app)
app.command()(state.gc)
app.command()(state.config)
