"""`distill`."""

import codecs
import io
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, Annotated, Any, TextIO, cast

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
            _show(_as_text(cast(io.BufferedReader, source)), max_chars)
        except UnicodeError:
            raise SatchelError(f"{path or 'standard input'} is not UTF-8. {_CONVERT}") from None


def _as_text(source: io.BufferedReader, errors: str = "strict") -> TextIO:
    """UTF-8, or the UTF-16 or UTF-32 that its first bytes announce."""
    return io.TextIOWrapper(source, encoding_of(source.peek(4)), errors, newline="")


def _show(text: TextIO, max_chars: int) -> int:
    """Prints the distilled text, and gives the number of lines read."""
    from satchel.distill import distill_stream

    distilled = distill_stream(text, max_chars)
    sys.stdout.buffer.write(distilled.text.encode())
    sys.stdout.flush()
    return distilled.lines


class _Saved(io.RawIOBase):
    """A command's output, copied to a file as it is read. A full disk ends only the copy."""

    def __init__(self, pipe: IO[bytes]) -> None:
        from satchel.base import paths
        from satchel.store import FileArchive

        self.pipe = pipe
        self.size = 0
        self.file: IO[bytes] | None = None
        with suppress(OSError):
            self.file = FileArchive(paths.home(), paths.project_id(root_of(None))).new_file()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self.pipe.read(len(buffer))
        buffer[: len(chunk)] = chunk
        self.size += len(chunk)
        if self.file:
            try:
                self.file.write(chunk)
                self.file.flush()
            except OSError as error:
                say(f"cannot save the output: {error.strerror}")
                Path(self.file.name).unlink(missing_ok=True)
                with suppress(OSError):
                    self.file.close()
                self.file = None
        return len(chunk)

    def mask_keys(self) -> None:
        from satchel.store import mask_file
        from satchel.text.secrets import environment_keys

        if self.file:
            mask_file(Path(self.file.name), environment_keys())


def _run(command: list[str], max_chars: int) -> int:
    try:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except OSError as error:
        say(f"cannot run {command[0]}: {error.strerror}")
        return 127 if isinstance(error, FileNotFoundError) else 126
    # After Ctrl-C or a time limit, what the command had printed is still worth having.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    escaped = False

    def escape(error: UnicodeError) -> tuple[str | bytes, int]:
        nonlocal escaped
        escaped = True
        return codecs.backslashreplace_errors(error)

    codecs.register_error("satchel-escape", escape)
    with process:
        assert process.stdout
        saved = _Saved(process.stdout)
        lines = _show(_as_text(io.BufferedReader(saved), "satchel-escape"), max_chars)
    saved.mask_keys()
    status = process.returncode if process.returncode >= 0 else 128 - process.returncode
    if escaped:
        say(f"the output of {command[0]} is not UTF-8, so some bytes are shown as \\xNN")
    whole = f"Whole output in {saved.file.name}" if saved.file else "The output could not be saved"
    print(f"\n[Satchel: exit status {status}. {whole} ({lines} lines, {saved.size} bytes)]")
    return status
