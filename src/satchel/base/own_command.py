"""The command that a model is given for running Satchel."""

import os
import shlex
import shutil
import sysconfig

from satchel.base import paths


def own_command() -> str:
    """Words of shell that work from any folder, whatever the PATH is.

    They name Satchel's own program. With `python -m`, "don't ask again" would allow any Python.
    """
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    folders = os.pathsep.join(sysconfig.get_path("scripts", scheme) for scheme in schemes)
    return with_own_home([shutil.which("satchel", path=folders) or "satchel"])


def with_own_home(command: list[str]) -> str:
    """The command for a shell that may lack the user's SATCHEL_HOME, as an editor's does."""
    home = f"SATCHEL_HOME={shlex.quote(str(paths.home()))} " if os.getenv("SATCHEL_HOME") else ""
    return home + shlex.join(command)
