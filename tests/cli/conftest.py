import os
import subprocess

import pytest
from support.serving import SATCHEL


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
        done = subprocess.run(
            [*SATCHEL, *map(str, args)],
            cwd=project,
            env=environment | variables,
            input=stdin,
            capture_output=True,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr
        return done

    return run
