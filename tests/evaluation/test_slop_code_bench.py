"""The problem here is made up. It has only the layout of SlopCodeBench's."""

import os
import sys
from pathlib import Path

import pytest

from satchel.agent.evaluation.loading import load
from satchel.agent.evaluation.task import Workshop
from satchel.base.errors import SatchelError
from satchel.base.settings import SandboxRules

CONFTEST = """
import pathlib, shlex, subprocess, pytest

def pytest_addoption(parser):
    parser.addoption("--entrypoint", required=True)
    parser.addoption("--checkpoint", required=True)

@pytest.fixture
def said(request):
    words = pathlib.Path(__file__).parent / "assets/words/one.txt"
    command = [*shlex.split(request.config.getoption("--entrypoint")), words]
    return subprocess.run(command, capture_output=True, text=True).stdout
"""
FILES = {
    "config.yaml": """
        entry_file: echoer
        static_assets: {words: {path: data}}
        checkpoints:
          checkpoint_2: {order: 2}
          checkpoint_1: {order: 1}
          checkpoint_3: {order: 3, include_prior_tests: false}
    """,
    "data/one.txt": "hello",
    "checkpoint_1.md": "`%%%ENTRYPOINT:entry_command%%% FILE` prints the file.",
    "checkpoint_2.md": "Have %%%ENTRYPOINT:entry_file%%% shout too.",
    "checkpoint_3.md": "Only say bye.",
    "tests/conftest.py": CONFTEST,
    "tests/test_checkpoint_1.py": "def test_prints(said): assert 'hello' in said",
    "tests/test_checkpoint_2.py": "def test_shouts(said): assert 'HELLO' in said",
    "tests/test_checkpoint_3.py": "def test_leaves(said): assert said == 'bye\\n'",
    "solutions/checkpoint_1/echoer.py": "import sys; print(open(sys.argv[1]).read())",
    "solutions/checkpoint_2/echoer.py": "print('HELLO')",
    "solutions/checkpoint_3/echoer.py": "print('bye')",
}


@pytest.fixture
def checkout(tmp_path):
    for name, text in FILES.items():
        file = tmp_path / "the problems/echo" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    return tmp_path / "the problems"


def test_a_checkpoint_is_a_turn_and_earlier_tests_hold_unless_it_says_not(
    checkout, confinable, monkeypatch
):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    rules = SandboxRules(pass_variables=("PYTEST_DISABLE_PLUGIN_AUTOLOAD",))
    [task] = load([str(checkout)])
    assert task.turns[0].prompt.endswith("`python3 echoer.py FILE` prints the file.")
    assert task.turns[1].prompt.endswith("Have echoer.py shout too.")
    sound, lines = zip(*Workshop(rules, confined=True).verify(task), strict=True)
    assert sound == (True, False, True), lines
    assert "on its solution: FAILED test_checkpoint_1.py::test_prints" in lines[1]


def test_a_checkpoint_may_be_named_by_a_number(checkout):
    (checkout / "echo/config.yaml").write_text("{entry_file: x, checkpoints: {1: {order: 1}}}")
    (checkout / "echo/1.md").write_text("Echo.")
    [task] = load([str(checkout / "echo")])
    assert [turn.prompt[-5:] for turn in task.turns] == ["Echo."]


@pytest.mark.parametrize(
    "config",
    [
        "",
        "a: [",
        "entry_file: x",
        "{entry_file: x, checkpoints: {}}",
        "{entry_file: x, checkpoints: {checkpoint_1: 1}}",
    ],
)
def test_a_bad_configuration_is_named(checkout, config):
    (checkout / "echo/config.yaml").write_text(config)
    with pytest.raises(SatchelError, match=r"config\.yaml is not a problem of SlopCodeBench"):
        load([str(checkout / "echo")])
