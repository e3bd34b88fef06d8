"""The service as processes: on demand, under a manager, after a crash and across an upgrade."""

import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from support.provider import Provider
from support.services import processes_of, wait_until
from support.serving import HTTP, Caller

import satchel
from satchel import service
from satchel.base import paths
from satchel.service import Instance, Route


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def instance(provider):
    with service.listen_on_free_port() as free:
        port = free.getsockname()[1]
    instance = Instance(
        paths.service_folder(), port, {"/c": Route(provider.url)}, service.own_variables()
    )
    instance.save()
    yield instance
    service.stop(instance, 0)


def crash(instance):
    (worker,) = processes_of(instance.folder, "worker")
    worker.kill()
    wait_until(lambda: not worker.is_running())


def answers(instance):
    return Caller(f"{instance.url}/c").post().status_code == 200


def test_a_crash_an_upgrade_under_a_stream_and_a_broken_upgrade(instance, provider, tmp_path):
    code = shutil.copytree(Path(satchel.__file__).parent, tmp_path / "code/satchel")
    instance.environment["PYTHONPATH"] = str(code.parent)
    instance.save()
    service.ensure_running(instance)
    assert answers(instance)
    crash(instance)
    assert answers(instance)

    (old,), may_finish = processes_of(instance.folder, "worker"), threading.Event()

    def slowly(handler, seen, events):
        handler.send_events(event for event in events if event is events[0] or may_finish.wait(60))

    provider.faults.append(slowly)
    with ThreadPoolExecutor() as pool:
        stream = pool.submit(Caller(f"{instance.url}/c").post, stream=True)
        wait_until(lambda: not provider.faults)
        (code / "errors.py").touch()
        wait_until(lambda: psutil.CONN_LISTEN not in {c.status for c in old.net_connections()})
        assert answers(instance)
        may_finish.set()
        assert "message_stop" in stream.result().text
    wait_until(lambda: len(processes_of(instance.folder, "worker")) == 1)

    (code / "service/app.py").write_text("raise SystemExit")
    crash(instance)
    assert "satchel disable" in HTTP.post(instance.url, content=b"x" * 100_000).text


def test_a_port_that_another_program_has_is_not_taken_for_the_service_s(instance):
    with socket.create_server(("127.0.0.1", instance.port)), pytest.raises(service.PortTakenError):
        service.ensure_running(instance)
