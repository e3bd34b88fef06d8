import json
import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def format_1(tmp_path):
    """A home and a project that Satchel 0.1 wrote, and the requests and views that it had."""
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return json.loads((tmp_path / "requests.json").read_text())
