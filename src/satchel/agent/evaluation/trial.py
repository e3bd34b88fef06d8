"""One run of one task, as a process with state of its own, measured by its receipts."""

import os
import shutil
import subprocess
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from satchel.agent import Exit
from satchel.agent.evaluation.task import Task, Workshop
from satchel.agent.evaluation.worker import Limits, Worker
from satchel.base import paths
from satchel.base.errors import SatchelError
from satchel.store import Database, Reports, Selection
from satchel.text.clip import one_line
from satchel.text.secrets import environment_keys, mask

_POLL_SECONDS, _GRACE_SECONDS = 0.2, 10


@dataclass(frozen=True)
class Meter:
    """Satchel's own calls, such as those for notes, add tokens and dollars, but no turns."""

    turns: int
    tokens: int
    dollars: float | None  # None if a model had no price
    peak_context: int
    cuts: int
    known_dollars: float


@dataclass(frozen=True)
class Trial:
    task: str
    repeat: int
    managed: bool
    passed: bool
    failure: str
    ended: str  # why the worker did not end of itself, if it did not
    out_of_money: bool
    meter: Meter


def run(
    task: Task,
    repeat: int,
    managed: bool,
    worker: Worker,
    workshop: Workshop,
    dollars: float,
    folder: Path,
) -> Trial:
    """Leaves the work, the state and the worker's output in `folder`."""
    work, home, output = folder / "work", folder / "state", folder / "output.txt"
    paths.make_private(home)
    workshop.set_up(task, work)
    if paths.user_settings().is_file():
        shutil.copy(paths.user_settings(), home / paths.SETTINGS_FILE)
    hidden = [*workshop.rules.hide_paths, str(task.folder), str(paths.home())]
    with output.open("wb") as log, closing(Database(home)) as db:
        process = subprocess.Popen(
            worker.command(task.prompt, managed, dollars, hidden),
            cwd=work,
            env=os.environ | {"SATCHEL_HOME": str(home), "PWD": str(work)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        try:
            ended = _watch(process, db, worker.limits, dollars)
        finally:
            _end(process)
            said = mask(output.read_text(encoding="utf-8", errors="replace"), environment_keys())
            output.write_text(said, encoding="utf-8")
        meter = _meter(db)
    refused_to_spend = not worker.client and process.returncode == Exit.OVER_BUDGET
    out_of_money = refused_to_spend or meter.known_dollars > dollars
    if not (meter.turns or out_of_money):
        cause = ended or one_line(" ".join(said.strip().split("\n")[-3:]), 400)
        raise SatchelError(f"{task.name}: no request was answered: {cause}")
    ended = ended or (f"exit status {process.returncode}" if process.returncode else "")
    failure = workshop.failure(task, task.check, work)
    return Trial(task.name, repeat, managed, not failure, failure, ended, out_of_money, meter)


def _watch(process: subprocess.Popen[bytes], db: Reports, limits: Limits, dollars: float) -> str:
    deadline = time.monotonic() + 60 * limits.minutes
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
            return ""
        meter = _meter(db)
        if meter.known_dollars > dollars:
            return "the spending limit"
        if meter.turns > limits.turns:
            return f"the limit of {limits.turns} turns"
        if time.monotonic() > deadline:
            return f"the limit of {limits.minutes:g} minutes"


def _end(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()  # a client's proxy goes with it, so nothing more can be spent
        process.wait()


def _meter(db: Reports) -> Meter:
    receipts = db.select(Selection())
    known = sum(receipt.dollars(receipt.billed.cost) for receipt in receipts)
    all_priced = all(receipt.dollars_per_million is not None for receipt in receipts)
    own_calls = sum(receipt.trace.summary or receipt.trace.keep_alive for receipt in receipts)
    return Meter(
        turns=len(receipts) - own_calls,
        tokens=sum(receipt.billed.tokens + receipt.output for receipt in receipts),
        dollars=known if all_priced else None,
        peak_context=max((receipt.billed.tokens for receipt in receipts), default=0),
        cuts=sum(1 for receipt in receipts if receipt.was_cut),
        known_dollars=known,
    )
