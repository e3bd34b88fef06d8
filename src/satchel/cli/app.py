"""The list of commands."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from satchel.cli import (
    agent,
    code,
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

_GROUPS = {
    "Every day": "run continue stats dashboard recall handover compact pin memory",
    "Setting up": "replay enable doctor status config disable uninstall gc",
    "For agents and programs": "",  # all the others
}


class _Grouped(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        left = {name: command for name, command in self.commands.items() if not command.hidden}
        width = max(map(len, left))
        for title, names in _GROUPS.items():
            rows = [(name, left.pop(name)) for name in names.split() or list(left)]
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(width), command.get_short_help_str(200)) for name, command in rows]
                )


app = typer.Typer(
    cls=_Grouped,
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
app.command("continue")(serve.continue_)
app.command()(serve.proxy)
app.command()(replay.replay)
app.command(cls=distill.WithCommand)(distill.distill)
app.command()(history.recall)
app.command()(history.handover)
app.command()(state.compact)
app.add_typer(memory.app, name="memory")
app.command()(pin.pin)
app.add_typer(tools.app, name="tools")
app.add_typer(skills.app, name="skills")
app.add_typer(code.app, name="code")
app.command()(mcp.mcp)
app.add_typer(agent.app)
app.add_typer(report.app)
app.command()(state.gc)
app.command()(state.config)
