"""`distill`."""

import signal
import subprocess
import sys
from math import inf
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from satchel.cli.common import root_of, say
from satchel.errors import SatchelError
from satchel.text.excerpts import line_count

_CONVERT = "Convert it first, as in: iconv -f ENCODING -t UTF-8 FILE | satchel distill"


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
    path = file if file and str(file) != "-" else None
    text = _text_of(path.read_bytes() if path else sys.stdin.buffer.read())
    if text is None:
        raise SatchelError(f"{path or 'standard input'} is not UTF-8. {_CONVERT}")
    _show(text, max_chars)


def _text_of(content: bytes) -> str | None:
    """UTF-8, or the UTF-16 or UTF-32 that a BOM announces. None for any other bytes."""
    from charset_normalizer import from_bytes

    # With no threshold, valid text is never turned down for looking odd.
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "utf_32"], threshold=inf).best()
    if match is None:
        return None
    text = str(match)
    return None if text.count("\0") > len(text) / 4 else text  # valid bytes, but not text


def _show(text: str, max_chars: int) -> None:
    from satchel.distill import distill as distill_text

    sys.stdout.buffer.write(distill_text(text, max_chars).text.encode())
    sys.stdout.flush()


def _run(command: list[str], max_chars: int) -> int:
    try:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except OSError as error:
        say(f"cannot run {command[0]}: {error.strerror}")
        return 127 if isinstance(error, FileNotFoundError) else 126
    # After Ctrl-C or a time limit, what the command had printed is still worth having.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    output, _ = process.communicate()
    status = process.returncode if process.returncode >= 0 else 128 - process.returncode

    path, text = _save(output), _text_of(output)
    if text is not None:
        _show(text, max_chars)
    elif path:
        say(f"the output of {command[0]} is not UTF-8, so it is only in {path}. {_CONVERT}")
    else:
        say(f"the output of {command[0]} is not UTF-8, so it is passed on as it came")
        sys.stdout.buffer.write(output)
    whole = f"Whole output in {path}" if path else "The whole output could not be saved"
    lines = len(output.splitlines()) if text is None else line_count(text)
    print(f"\n[Satchel: exit status {status}. {whole} ({lines} lines, {len(output)} bytes)]")
    return status


def _save(output: bytes) -> Path | None:
    """A file that holds the output, or None if none can be written, as on a full disk."""
    from satchel import paths
    from satchel.store.archive import FileArchive

    path = None
    try:
        with FileArchive(paths.home(), paths.project_id(root_of(None))).new_file() as file:
            path = Path(file.name)
            file.write(output)
    except OSError as error:
        say(f"cannot save the output: {error.strerror}")
        if path:
            path.unlink(missing_ok=True)
        return None
    return path
