"""Finds tasks by name or folder, and reads `task.toml`."""

import importlib
import shlex
import tomllib
from collections.abc import Sequence
from pathlib import Path

from satchel.agent.evaluation import slop_code_bench, tasks
from satchel.agent.evaluation.task import Task, Turn
from satchel.base.errors import SatchelError
from satchel.text.jsonio import Json

_FILE_NAME = "task.toml"
_SHIPPED = Path(tasks.__file__).parent.resolve()


def load(names: Sequence[str]) -> list[Task]:
    """Each name is a task's folder, a folder of those, or a shipped task. No name: all shipped."""
    shipped = {task.name: task for task in (*map(_generated, tasks.NAMES), *_within(_SHIPPED))}
    found = [] if names else list(shipped.values())
    for name in names:
        if own := _at(Path(name)) or _within(Path(name)):
            found += own
        elif name in shipped:
            found.append(shipped[name])
        else:
            known = ", ".join(shipped)
            raise SatchelError(f"{name} holds no {_FILE_NAME}, and is not one of {known}")
    if len({task.name for task in found}) < len(found):
        raise SatchelError("two of the tasks have the same name")
    return found


def _within(folder: Path) -> list[Task]:
    return [task for child in sorted(folder.glob("*/")) for task in _at(child)]


def _at(folder: Path) -> list[Task]:
    """The folder's own task, if it is one."""
    try:
        if any(folder.glob(_FILE_NAME)):
            return [_read(folder.resolve())]
        if any(folder.glob(slop_code_bench.FIRST_PROMPT)):
            return [slop_code_bench.read(folder.resolve())]
    except UnicodeDecodeError:
        raise SatchelError(f"{folder}: a file is not UTF-8 text; save it as UTF-8") from None
    return []


def _read(folder: Path) -> Task:
    file = folder / _FILE_NAME
    try:
        fields = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except tomllib.TOMLDecodeError as error:
        raise SatchelError(f"{file}: {error}") from None
    if "turns" in fields:
        tables = fields.pop("turns")
        _require_texts(fields, (), ("setup", "turns"), f"{file}, beside [[turns]]")
        if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
            raise SatchelError(f"{file}: each turn must be a table under its own [[turns]]")
    else:
        tables = [fields]
    for number, table in enumerate(tables, 1):
        _require_texts(table, ("prompt", "check"), ("setup", "solution"), f"{file}, turn {number}")
    setup = fields.pop("setup", "")
    files = {".": folder / "files"} if (folder / "files").is_dir() else {}
    return Task(folder.name, folder, [Turn(**table) for table in tables], setup, files)


def _require_texts(table: Json, needed: Sequence[str], optional: Sequence[str], where: str) -> None:
    known = (*needed, *optional)
    for key in dict.fromkeys([*table, *needed]):
        if key not in known:
            raise SatchelError(f"{where}: unknown key {key!r}; the keys are {', '.join(known)}")
        if not (isinstance(text := table.get(key), str) and text.strip() and "\0" not in text):
            raise SatchelError(f"{where}: {key} must be given, as text")


def _generated(name: str) -> Task:
    prompt = importlib.import_module(f"{tasks.__name__}.{name}").PROMPT
    run = f'PYTHONPATH={shlex.quote(str(_SHIPPED.parent))} "$PYTHON" -BP -m tasks {name}'
    turn = Turn(prompt, f"{run} check", solution=f"{run} solve")
    return Task(name, _SHIPPED, [turn], f"{run} setup")
