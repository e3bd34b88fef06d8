"""Which of a caller's proxy variables the service obeys."""

import json
import subprocess
import sys

import pytest
from support.company import HOST, Company, make_certificates

from satchel import service
from satchel.base import paths
from satchel.service import Address, Instance, Route, meaning
from satchel.service.app import Service
from satchel.service.server import LoopbackServer

POST = """import sys, urllib.request as u
try: u.build_opener(u.ProxyHandler({})).open(sys.argv[1], b"{}")
except u.HTTPError: pass"""


@pytest.mark.parametrize(
    ("files", "arguments", "way"),
    [
        ([], ["-p"], "a"),
        (["user.json"], [], "b"),
        (["project.json"], ["-p"], "b"),
        (["project.json"], [], "a"),  # the folder is not trusted
        (["project.json"], ["-p", "--setting-sources=user"], "a"),
        (["managed-settings.json"], [], "b"),
    ],
)
def test_settings_count_as_for_claude_code(tmp_path, monkeypatch, files, arguments, way):
    monkeypatch.setattr(meaning, "_MANAGED", [tmp_path])
    added = {"NO_PROXY": HOST}  # as the shell had it at `enable`
    with Company(make_certificates(tmp_path), None) as company:
        (tmp_path / "user.json").write_text(json.dumps({"env": added}))
        for name in files:
            variables = {"HTTP_PROXY": company.places["b"]}
            (tmp_path / name).write_text(json.dumps({"env": variables}))
        address = Address("claude", f"http://{HOST}:{company.port}")
        route = Route(
            settings_file=str(tmp_path / "user.json"),
            added_variables=added,
            project_settings=["project.json"],
        )
        listener = service.listen_on_free_port()
        port = listener.getsockname()[1]
        instance = Instance(paths.service_folder(), port, {address.path: route})
        instance.save()
        app = Service(instance, print)
        with LoopbackServer(app, listener).in_background():
            subprocess.run(
                [sys.executable, "-IS", "-c", POST, address.at(port), *arguments],
                cwd=tmp_path,
                env={"HOME": str(tmp_path), "HTTP_PROXY": company.places["a"]},
                check=True,
            )
        app.engine.store.close()
    assert company.way == way
