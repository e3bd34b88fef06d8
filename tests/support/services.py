"""Finds the processes of a service that a test has started."""

import time
from contextlib import suppress

import psutil

from satchel.service import Instance, is_port_free


def processes_of(folder, part):
    """`part` is "keeper" or "worker"."""
    mark = [f"satchel.service.{part}", str(folder)]
    return [p for p in psutil.process_iter(["cmdline"]) if (p.info["cmdline"] or [])[3:5] == mark]


def wait_until(condition, describe=lambda: "it did not come about"):
    for _ in range(1_200):
        if found := condition():
            return found
        time.sleep(0.05)
    raise AssertionError(describe())


def kill_service(folder):
    found = [*processes_of(folder, "keeper"), *processes_of(folder, "worker")]
    for signal in ("suspend", "kill"):  # so that neither can replace the other
        for process in found:
            getattr(process, signal)()
    wait_until(lambda: is_port_free(Instance.read(folder).port))


def end_processes_with_home(home):
    """Ends what a test has left in its throwaway home, such as Claude Code's daemon."""
    for process in psutil.process_iter(["environ"]):
        if (process.info["environ"] or {}).get("HOME") == str(home):
            with suppress(psutil.Error):
                process.kill()
