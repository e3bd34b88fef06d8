"""Takes out what Satchel added outside its home, apart from `enable`, and lists what is left."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from satchel import memory, service
from satchel.base import paths
from satchel.launch.run_service import runs_folder
from satchel.service import Instance


def projects(here: Path) -> list[Path]:
    """Those in which `memory init` has written, and the one at hand."""
    roots = dict.fromkeys([*memory.started_projects(paths.home()), here])
    return [root for root in roots if root.is_dir()]


def end_runs() -> None:
    """Stops the services that `satchel run` left for background jobs, and deletes its settings."""
    for folder in runs_folder().glob("run-*"):
        if instance := Instance.read(folder):
            service.stop(instance)
        shutil.rmtree(folder)
    for folder in (runs_folder(), paths.service_folder()):
        with suppress(OSError):  # it is not there, or something else is in it
            folder.rmdir()


def data_left(roots: list[Path]) -> Iterator[str]:
    home = paths.home()
    if files := [path for path in home.rglob("*") if path.is_file()]:
        megabytes = sum(path.stat().st_size for path in files) / 1e6
        yield f"{home}: archives, figures, pins and versions of memory ({megabytes:,.1f} MB)"
    if paths.user_settings().is_file():
        yield f"{paths.user_settings()}: your settings"
    for root in roots:
        is_repository = (root / ".git").exists()  # any other folder may be a whole home
        for name in memory.Memory(root, home).files() if is_repository else [memory.FILE_NAME]:
            if (root / name).is_file():
                yield f"{root / name}: the project's memory"
