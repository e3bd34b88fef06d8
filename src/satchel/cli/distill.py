"""`distill`."""

import io
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import IO, Annotated, Any

import typer
from typer.core import TyperCommand

from satchel.cli.common import root_of, say
from satchel.errors import SatchelError


class WithCommand(TyperCommand):
    """Whatever follows `--` is a command to run."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--" in args:
            ctx.meta["command"] = args[args.index("--") + 1 :]
            args = args[: args.index("--")]
        return super().parse_args(ctx, args)


def distill(
    ctx: typer.Context,
    file: Annotated[Path | None, typer.Argument(help="By default, standard input.")] = None,
    max_chars: Annotated[
        int, typer.Option(min=1, help="The longest output, markers included.")
    ] = 7_000,
) -> None:
    """Keep what matters of a log, a test run, a diff or JSON.

    As a filter: pytest | satchel distill. Or with the command's exit status kept, and its whole
    output in a file: satchel distill -- pytest -x
    """
    command = ctx.meta.get("command")
    if command is not None and (file or not command):
        raise SatchelError("give either a FILE, or a command after --")
    if command:
        raise typer.Exit(_run(command, max_chars))
    with file.open("rb") if file and str(file) != "-" else sys.stdin.buffer as source:
        _filter(source, max_chars)


def _filter(source: IO[bytes], max_chars: int) -> int:
    """Prints the distilled text, and gives the number of lines read."""
    from satchel.distill import distill_stream

    text = io.TextIOWrapper(source, encoding="utf-8-sig", errors="replace", newline="")
    distilled = distill_stream(text, max_chars)
    text.detach()
    sys.stdout.buffer.write(distilled.text.encode())
    sys.stdout.flush()
    return distilled.lines


def _run(command: list[str], max_chars: int) -> int:
    from satchel import paths
    from satchel.store.archive import FileArchive

    archive = FileArchive(paths.home(), paths.project_id(root_of(None)))
    with archive.new_file() as output:
        try:
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        except OSError as error:
            Path(output.name).unlink()
            say(f"cannot run {command[0]}: {error.strerror}")
            return 127 if isinstance(error, FileNotFoundError) else 126
        # After Ctrl-C or a time limit, what the command had printed is still worth having.
        signal.signal(signal.SIGINT, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        with process:
            assert process.stdout
            shutil.copyfileobj(process.stdout, output)
        status = process.returncode
    status, path = status if status >= 0 else 128 - status, Path(output.name)
    with path.open("rb") as source:
        lines = _filter(source, max_chars)
    size = f"{lines} lines, {path.stat().st_size} bytes"
    print(f"\n[Satchel: exit status {status}. Whole output in {path} ({size})]")
    return status
