import pytest
from support.chat import settings_of
from support.provider import Provider
from support.serving import in_thread, reads_a_file


@pytest.fixture
def provider():
    with Provider(reads_a_file, thinks=True) as provider:
        yield provider


@pytest.fixture
def proxy(provider):
    with in_thread(provider.url, settings_of(window=20_000)) as server:
        yield server
