"""Finds the processes of a service that a test has started."""

import time

import psutil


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
