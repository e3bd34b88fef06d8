"""Tests with the real clients. Each runs again in a network namespace that has loopback alone."""

import os
import shutil
import subprocess
import sys

import pytest
from support.clients import CLIENT_PATH

INSIDE = "TEST_IN_NAMESPACE"
UNSHARE = ["unshare", "--net"] + ([] if os.getuid() == 0 else ["--map-root-user"])


def missing(clients):
    absent = [name for name in clients if not shutil.which(name, path=CLIENT_PATH)]
    absent += [name for name in ("unshare", "ip", "git", "tmux") if not shutil.which(name)]
    if absent:
        return f"not installed: {', '.join(absent)} (.ci/run installs the clients)"
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        return "this user cannot make a network namespace"
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if os.environ.get(INSIDE):
        return None
    if reason := missing([mark.args[0] for mark in pyfuncitem.iter_markers("client")]):
        (pytest.fail if os.environ.get("REQUIRE_CLIENTS") else pytest.skip)(reason)
    again = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-n0", "-moutside"]
    again.append(pyfuncitem.nodeid)
    done = subprocess.run(
        [*UNSHARE, "sh", "-c", 'ip link set lo up && exec "$@"', "-", *again],
        cwd=pyfuncitem.config.rootpath,
        env={"PATH": os.environ["PATH"], INSIDE: "1"},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        pytest.fail(done.stdout + done.stderr, pytrace=False)
    return True
