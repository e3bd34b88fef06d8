import asyncio
import gc
import os
import re
import sys
from types import SimpleNamespace

import pytest
import uvicorn.server
from hypothesis import settings
from support import cache_rule, view_rules

from satchel.engine import Engine
from satchel.formats.known_clients import known_clients
from satchel.formats.transcript_places import own_transcripts
from satchel.history import sources

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
OUTSIDE = re.compile(r"tests/launch/|evaluation/clients/|test_browser|test_frameworks")


def pytest_configure():
    # Where the machine turns bytecode files off, each process would compile all that it imports.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    gc.set_threshold(50_000)


def pytest_collection_finish():
    """Spares the garbage collector from going over the imported modules again and again."""
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def servers_and_clients_are_quick(tmp_path_factory):
    """No HTTP client loads the machine's certificates (20 ms), and no server waits 0.2 s to end."""
    hurried = vars(asyncio) | {"sleep": lambda seconds: asyncio.sleep(seconds / 10)}
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("SSL_CERT_FILE", raising=False)
        patch.setenv("SSL_CERT_DIR", str(tmp_path_factory.mktemp("no-certificates")))
        patch.setattr(uvicorn.server, "asyncio", SimpleNamespace(**hurried))
        yield


def _within(folder):
    """The developer's own transcripts are never indexed."""
    return [path for path in own_transcripts() if path.startswith(str(folder))]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has its own state, and none of the developer's settings."""
    for name in [name for name in os.environ if name.startswith("SATCHEL_")]:
        monkeypatch.delenv(name)
    for client in known_clients():
        monkeypatch.delenv(client.session_variable, raising=False)
    monkeypatch.setenv("SATCHEL_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(sources, "own_transcripts", lambda: _within(tmp_path))
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def every_view_keeps_the_rules(monkeypatch):
    """Whichever door a test uses, each view that a cut makes is checked against its log."""
    prepare, broken = Engine.prepare, []

    def checked(engine, asked, *attempt):
        prepared = prepare(engine, asked, *attempt)
        if prepared.changed and prepared.cut:
            broken.extend(view_rules.broken(prepared.state.request.body, prepared.view))
        return prepared

    monkeypatch.setattr(Engine, "prepare", checked)
    yield
    assert broken == []


@pytest.fixture(autouse=True)
def each_request_extends_the_last(request, monkeypatch):
    """A test that breaks the cache on purpose says why, with the marker `breaks_the_cache`."""
    record, extensions = Engine.record, cache_rule.Extensions()

    def checked(engine, prepared, reply):
        asked = prepared.state.request if prepared.state else prepared.request
        conversation = engine.project, asked.label
        was_refused = prepared.state and prepared.state.attempt.remedies
        may_differ = bool(prepared.cut or was_refused)
        view = prepared.view or prepared.body
        extensions.answered(conversation, asked.body, view, may_differ=may_differ)
        return record(engine, prepared, reply)

    monkeypatch.setattr(Engine, "record", checked)
    yield
    if not request.node.get_closest_marker("breaks_the_cache"):
        assert extensions.broken == []


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if OUTSIDE.search(item.nodeid):
            item.add_marker(pytest.mark.outside)
