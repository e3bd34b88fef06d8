"""`distill`."""

import codecs
import io
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import IO, Annotated, Any

import typer
from typer.core import TyperCommand

from satchel.base.errors import SatchelError
from satchel.cli.common import root_of, say
from satchel.text.encoding import encoding_of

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
    is_alone = command and not file
    if command is not None and not is_alone:
        raise SatchelError("give either a FILE, or a command after --")
    if command:
        raise typer.Exit(_run(command, max_chars))
    path = file if file and str(file) != "-" else None
    with path.open("rb") if path else sys.stdin.buffer as source:
        try:
            _show(_chunks(source), "strict", max_chars)
        except UnicodeError:
            raise SatchelError(f"{path or 'standard input'} is not UTF-8. {_CONVERT}") from None


def _show(chunks: Iterator[bytes], errors: str, max_chars: int) -> int:
    """Prints the distilled text, and gives the number of lines read."""
    from satchel.distill import distill_pieces

    first = next(chunks, b"")
    pieces = codecs.iterdecode(chain([first], chunks), encoding_of(first), errors)
    distilled = distill_pieces(pieces, max_chars)
    sys.stdout.buffer.write(distilled.text.encode())
    sys.stdout.flush()
    return distilled.lines


def _chunks(source: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: source.read(io.DEFAULT_BUFFER_SIZE), b"")


def _run(command: list[str], max_chars: int) -> int:
    from satchel.base import paths
    from satchel.store import FileArchive, mask_file
    from satchel.text.secrets import environment_keys

    try:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except OSError as error:
        say(f"cannot run {command[0]}: {error.strerror}")
        return 127 if isinstance(error, FileNotFoundError) else 126
    # After Ctrl-C or a time limit, what the command had printed is still worth having.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    file: IO[bytes] | None = None
    with suppress(OSError):
        file = FileArchive(paths.home(), paths.project_id(root_of(None))).new_file()
    size = 0
    escaped = False

    def save(chunk: bytes) -> bytes:
        """The chunk, once it is copied to the file. A full disk ends only the copy."""
        nonlocal file, size
        size += len(chunk)
        if file:
            try:
                file.write(chunk)
                file.flush()
            except OSError as error:
                say(f"cannot save the output: {error.strerror}")
                Path(file.name).unlink(missing_ok=True)
                with suppress(OSError):
                    file.close()
                file = None
        return chunk

    def escape(error: UnicodeError) -> tuple[str | bytes, int]:
        nonlocal escaped
        escaped = True
        return codecs.backslashreplace_errors(error)

    codecs.register_error("satchel-escape", escape)
    with process:
        assert process.stdout
        lines = _show(map(save, _chunks(process.stdout)), "satchel-escape", max_chars)
    if file:
        mask_file(Path(file.name), environment_keys())
    status = process.returncode if process.returncode >= 0 else 128 - process.returncode
    if escaped:
        say(f"the output of {command[0]} is not UTF-8, so some bytes are shown as \\xNN")
    whole = f"Whole output in {file.name}" if file else "The output could not be saved"
    print(f"\n[Satchel: exit status {status}. {whole} ({lines} lines, {size} bytes)]")
    return status
