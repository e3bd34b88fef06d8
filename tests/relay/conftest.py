import os
from contextlib import ExitStack

import pytest
from support.chat import settings_of
from support.doors import DOORS, reads_the_next_file
from support.provider import Provider
from support.serving import KEY


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    """No client takes the developer's key, provider or proxy."""
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, KEY)


@pytest.fixture
def provider():
    with Provider(reads_the_next_file, thinks=True) as provider:
        yield provider


@pytest.fixture(params=DOORS)
def kind(request):
    """A test runs through every door, unless it gives `kind` its own values."""
    return request.param


@pytest.fixture
def open_door(kind, provider):
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(
            DOORS[kind](provider.url, settings_of(**settings))
        )


@pytest.fixture
def door(open_door):
    """With a window small enough that a few steps bring a cut."""
    return open_door(window=20_000)
