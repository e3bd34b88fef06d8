"""The command line. Each command imports what it needs when it runs, so that all start quickly."""

import atexit
import gc
import io
import os
import sys

from satchel.base.errors import SatchelError


def main() -> None:
    from satchel.cli.common import say

    atexit.register(gc.freeze)  # a last collection would take a fifth of a short command's time
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(sys.argv[1:])
    except SatchelError as error:
        say(str(error))
        sys.exit(2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        say(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(2)


def _run(words: list[str]) -> None:
    """Loading the parser of options would take as long as all else that a plain `recall` does."""
    has_options = any(word.startswith("-") for word in words)
    if words[:1] == ["recall"] and not has_options:
        from satchel.cli.recalling import print_hits, reach

        print_hits(reach(), " ".join(words[1:]))
    else:
        from satchel.cli.app import app

        app(prog_name="satchel")
