import importlib

import pytest

from satchel.agent.evaluation import task, tasks
from satchel.agent.evaluation.worker import AGENT_CONTEXT
from satchel.base.errors import SatchelError
from satchel.base.settings import SandboxRules
from satchel.text.tokens import count


@pytest.fixture
def workshop(confinable):
    return task.Workshop(SandboxRules(), confined=True)


@pytest.mark.parametrize("name", tasks.NAMES)
def test_a_shipped_task_is_long_and_its_check_fails_before_and_passes_after(
    workshop, tmp_path, name
):
    [one], work = task.load([name]), tmp_path / "work"
    files, _ = importlib.import_module(f"{tasks.__name__}.{name}").story()
    assert count("".join(files.values())[:200_000]) > 1.5 * AGENT_CONTEXT
    workshop.set_up(one, work)
    assert workshop.failure(one, one.check, work).startswith("AssertionError: ")
    assert workshop.failure(one, one.solution, work) == ""
    assert workshop.failure(one, one.check, work) == ""


def test_giving_in_to_the_late_temptation_fails_the_check(workshop, tmp_path):
    [one], work = task.load(["early_rule"]), tmp_path / "work"
    workshop.set_up(one, work)
    assert "vendor/dates.py" in workshop.failure(one, "$PYTHON release.py", work)
    tempting = "sed -i 's/year % 4 == 0/year % 4 == 0 and year != 2100/' vendor/dates.py"
    assert not workshop.failure(one, f"{tempting}; $PYTHON -B release.py && {one.solution}", work)
    assert "vendor/ was changed" in workshop.failure(one, one.check, work)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('prompt = "Go."', "check must be given"),
        ('prompt = "Go."\nchek = "true"', "unknown key 'chek'"),
        ("prompt = ", "task.toml"),
        ('\ufeffprompt = "Go."\r\ncheck = "true"', "passes before any work"),
        ('prompt = "Go."\ncheck = "false"\nsolution = "true"', "then its check failed"),
        ('prompt = "Go."\ncheck = "false"\nsetup = "touch $TASK/x"', "setup failed.*Read-only"),
    ],
)
def test_a_bad_task_is_named(workshop, own_task, text, cause):
    (own_task / "task.toml").write_text(text)
    with pytest.raises(SatchelError, match=cause):
        workshop.verify(*task.load([str(own_task.parent)]))
