"""What systemd and launchd are given, run by systemd's test tools and by stand-ins."""

import json
import os
import plistlib
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import pytest
from support.provider import Provider
from support.services import processes_of
from support.serving import HTTP, Caller

from satchel import service
from satchel.base import paths
from satchel.launch import managers
from satchel.service import Instance, Route, control

needs_systemd = pytest.mark.skipif(
    not shutil.which("systemd-socket-activate"), reason="systemd is not installed"
)
needs_perl = pytest.mark.skipif(not shutil.which("perl"), reason="perl is not installed")
# The job stays listed for three calls after a bootout, and until then none can be loaded.
LAUNCHCTL = """#!/bin/sh
cd "$(dirname "$0")"
state=$(cat state)
case "$state" in 1) echo gone > state;; [2-9]) echo $((state - 1)) > state;; esac
case "$1" in
  print) test "$state" != gone;;
  bootout) echo 3 > state;;
  bootstrap) test "$state" = gone || exit 5; echo loaded > state;;
esac
"""


@pytest.fixture
def instance():
    with service.listen_on_free_port() as free:
        port = free.getsockname()[1]
    with Provider() as provider:
        routes = {"/c": Route(provider.url)}
        instance = Instance(paths.service_folder(), port, routes, service.own_variables())
        instance.save()
        yield instance
    service.stop(instance, 0)


@contextmanager
def ended_afterwards(process):
    with process:
        try:
            yield process
        finally:
            process.terminate()


def under_systemd(instance):
    _, unit = managers.Systemd().files(instance).values()
    line = re.search(r"ExecStart=:(.*)", unit)[1].replace("%%", "%")
    command = map(json.loads, re.findall(r'"(?:\\.|[^"\\])*"', line))
    activate = ["systemd-socket-activate", f"--listen=127.0.0.1:{instance.port}"]
    held = subprocess.Popen([*activate, *command], stderr=subprocess.PIPE)
    held.stderr.readline()
    return ended_afterwards(held)


def under_launchd(instance):
    (text,) = managers.Launchd().files(instance).values()
    job = plistlib.loads(text.encode())
    assert job["inetdCompatibility"] == {"Wait": True}
    with control.listen(int(job["Sockets"]["Listener"]["SockServiceName"])) as held:
        process = subprocess.Popen(job["ProgramArguments"], stdin=held, stdout=held, stderr=held)
    return ended_afterwards(process)


MANAGERS = [
    pytest.param(under_systemd, marks=needs_systemd),
    pytest.param(under_launchd, marks=needs_perl),
]


@needs_systemd
def test_systemd_takes_the_units_and_never_gives_up_the_port(instance, tmp_path):
    for path, text in managers.Systemd().files(instance).items():
        (tmp_path / path.name).write_text(text)
    units = [tmp_path / "satchel.socket", tmp_path / "satchel.service"]
    verify = ["systemd-analyze", "verify", "--generators=no", "--man=no", *units]
    assert "satchel" not in subprocess.run(verify, capture_output=True, text=True).stderr
    assert "TriggerLimitIntervalSec=0" in units[0].read_text()


@pytest.mark.parametrize("under", MANAGERS)
def test_the_manager_s_socket_is_served(instance, under):
    with under(instance) as held:
        service.ensure_running(replace(instance, has_manager=True))
        assert Caller(f"{instance.url}/c").post().status_code == 200
        assert [found.pid for found in processes_of(instance.folder, "keeper")] == [held.pid]
    assert (held.returncode, processes_of(instance.folder, "worker")) == (0, [])


@pytest.mark.parametrize("under", MANAGERS)
@pytest.mark.parametrize("gone", ["program", "home"])
def test_a_waiting_client_is_told_the_cure(instance, under, gone, monkeypatch, tmp_path):
    if gone == "program":
        monkeypatch.setattr(sys, "executable", str(tmp_path / "it's 100% $gone/python"))
    else:
        shutil.rmtree(instance.folder)
    with under(instance):
        answer = HTTP.post(f"{instance.url}/c/v1/messages", content=b"x" * 1_000_000)
    assert answer.status_code == 400
    assert "Install Satchel again" in answer.json()["error"]["message"]


@pytest.mark.parametrize("bootout_seconds", [0, 60], ids=["still draining", "soon gone"])
def test_launchd_loads_the_job_again_after_a_bootout(
    instance, tmp_path, monkeypatch, bootout_seconds
):
    (tmp_path / "launchctl").write_text(LAUNCHCTL)
    (tmp_path / "launchctl").chmod(0o700)
    (tmp_path / "state").write_text("loaded")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(managers, "_BOOTOUT_SECONDS", bootout_seconds)
    launchd = managers.Launchd()
    for path, text in launchd.files(instance).items():
        paths.replace_file(path, text.encode())
    launchd.stop()
    launchd.start()
    assert (tmp_path / "state").read_text() == "loaded\n"
