import json
import os
import shutil
import sys
import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from satchel.cli import main
from satchel.report.server import Dashboard
from satchel.store.sqlite import Database


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "project/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture
def satchel(project, monkeypatch, capsys):
    """Runs the command in this process, in the project."""
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("HOME", str(project.parent / "user"))  # `doctor` reads the clients' files

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["satchel", *map(str, args)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        found = json.loads(out) if "--json" in args and out else None
        return SimpleNamespace(status=ended.value.code, out=out, err=err, json=found)

    return run


@contextmanager
def serving(home):
    with closing(Database(home)) as db:
        server = Dashboard(db, home, 0)
        thread = threading.Thread(target=server.serve)
        thread.start()
        yield server
        server.stop()
        thread.join()


@pytest.fixture
def dashboard(home):
    with serving(home) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        (pytest.fail if os.environ.get("REQUIRE_CLIENTS") else pytest.skip)("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """A tab that fails its test on any error in a script, or any breach of the page's policy."""
    tab = browser.new_page(viewport={"width": 1360, "height": 900})
    tab.errors, tab.asked = [], []
    tab.on("pageerror", lambda error: tab.errors.append(str(error)))
    tab.on("console", lambda line: line.type == "error" and tab.errors.append(line.text))
    tab.on("request", lambda request: tab.asked.append(request.url))
    yield tab
    errors = list(tab.errors)
    tab.close()
    assert not errors
