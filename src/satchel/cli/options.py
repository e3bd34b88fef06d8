"""The options that several commands take."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from satchel.base.errors import SatchelError

Mode = Annotated[str | None, typer.Option(help="manage, observe or lossless.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting, as `satchel config` lists them."),
]
Since = Annotated[str, typer.Option(metavar="WHEN", help="As 12h, 7d, 4w or 2026-01-31.")]
Until = Annotated[str, typer.Option(metavar="WHEN", help="A date is included.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Project = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The project; by default, the repository that you are in."),
]


def confirm(question: str, *, yes: bool, on_stderr: bool = False) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise SatchelError("nothing was changed, since there is no terminal to ask on; add --yes")
    if not typer.confirm(question, err=on_stderr):
        print("Nothing was changed.")
        raise typer.Exit(1)
