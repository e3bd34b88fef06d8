import json
import os
import tarfile
from contextlib import closing
from pathlib import Path

import pytest


@pytest.fixture
def unpack(tmp_path):
    """Unpacks what an earlier release wrote, and gives the requests that came with it."""

    def unpack(name):
        with tarfile.open(Path(__file__).with_name(name)) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)  # since 3.11.4
            archive.extractall(tmp_path)
        return json.loads((tmp_path / "requests.json").read_text())

    return unpack


@pytest.fixture
def format_1(unpack):
    """A home and a project that Satchel 0.1 wrote, and the requests and views that it had."""
    return unpack("format_1.tar.xz")


@pytest.fixture(scope="session")
def postgres():
    from support import postgres

    if not postgres.programs():
        reason = "PostgreSQL's server is not installed"
        (pytest.fail if os.environ.get("REQUIRE_CLIENTS") else pytest.skip)(reason)
    with postgres.Postgres("fsync=off") as server:
        yield server


@pytest.fixture
def shared(postgres, tmp_path):
    """The `[store]` table of a tenant that no other test has."""
    return {
        "database_url": postgres.url,
        "tenant": tmp_path.name,
        "copies_in": str(tmp_path),
        "database_seconds": 30,
    }


@pytest.fixture
def link(postgres):
    from support.postgres import Link

    with closing(Link(postgres)) as link:
        yield link
