import os

import pytest
from support import forked


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project/.git").mkdir(parents=True)
    return tmp_path / "project"


@pytest.fixture
def satchel(tmp_path, project, home):
    """Runs the command in the project, with a home that holds nothing."""

    def run(*args, stdin=b"", **variables):
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(tmp_path / "user"),
            "SATCHEL_HOME": str(home),
        }
        done = forked.run(args, project, environment | variables, stdin)
        assert "Traceback" not in done.stderr
        return done

    return run
