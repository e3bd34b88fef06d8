"""The command line. Each command imports what it needs when it runs, so that all start quickly."""

import io
import os
import sys

from satchel.base.errors import SatchelError


def main() -> None:
    from satchel.cli.app import app
    from satchel.cli.common import say

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="satchel")
    except SatchelError as error:
        say(str(error))
        sys.exit(2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        say(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(2)
