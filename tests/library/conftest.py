import importlib.util
import os

import pytest
from library.errand import SMALL, Errand
from support.provider import Provider

from satchel import Satchel


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """No framework traces or reports, and no client takes the developer's provider or proxy."""
    for name in list(os.environ):
        foreign = name.startswith(("ANTHROPIC_", "OPENAI_", "LANGCHAIN_", "LANGSMITH_", "LOGFIRE_"))
        if foreign or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")


@pytest.fixture
def needs():
    def need(*modules):
        for module in modules:
            if not importlib.util.find_spec(module):
                reason = f"{module} is not installed; run `uv sync --group frameworks`"
                (pytest.fail if os.environ.get("REQUIRE_CLIENTS") else pytest.skip)(reason)

    return need


@pytest.fixture
def provider():
    with Provider(Errand(), thinks=True) as provider:
        yield provider


@pytest.fixture
def satchel():
    return Satchel(SMALL)
