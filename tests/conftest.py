import os
import re

import pytest
from hypothesis import settings
from support import view_rules

from satchel.engine import Engine

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
OUTSIDE = re.compile(r"tests/launch/|evaluation/clients/|test_browser|test_frameworks")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has its own state, and none of the developer's settings."""
    for name in [name for name in os.environ if name.startswith("SATCHEL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SATCHEL_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def every_view_keeps_the_rules(monkeypatch):
    """Whichever door a test uses, each view that a cut makes is checked against its log."""
    prepare, broken = Engine.prepare, []

    def checked(engine, asked, *attempt):
        prepared = prepare(engine, asked, *attempt)
        if prepared.changed and prepared.cut:
            broken.extend(view_rules.broken(asked.body, prepared.body))
        return prepared

    monkeypatch.setattr(Engine, "prepare", checked)
    yield
    assert broken == []


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if OUTSIDE.search(item.nodeid):
            item.add_marker(pytest.mark.outside)
