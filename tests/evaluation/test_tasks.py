import importlib

import pytest

from satchel.agent.evaluation import task, tasks
from satchel.agent.evaluation.loading import load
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
    [one], work = load([name]), tmp_path / "work"
    files, _ = importlib.import_module(f"{tasks.__name__}.{name}").story()
    assert count("".join(files.values())[:200_000]) > 1.5 * AGENT_CONTEXT
    [turn] = one.turns
    workshop.set_up(one, work)
    assert workshop.failure(one, turn.check, work).startswith("AssertionError: ")
    assert workshop.failure(one, turn.solution, work) == ""
    assert workshop.failure(one, turn.check, work) == ""


def test_giving_in_to_the_late_temptation_fails_the_check(workshop, tmp_path):
    [one], work = load(["early_rule"]), tmp_path / "work"
    [turn] = one.turns
    workshop.set_up(one, work)
    assert "vendor/dates.py" in workshop.failure(one, "$PYTHON release.py", work)
    tempting = "sed -i 's/year % 4 == 0/year % 4 == 0 and year != 2100/' vendor/dates.py"
    assert not workshop.failure(one, f"{tempting}; $PYTHON -B release.py && {turn.solution}", work)
    assert "vendor/ was changed" in workshop.failure(one, turn.check, work)


@pytest.mark.parametrize(
    ("name", "clue", "forgetful"),
    [
        ("refunds", "reseller", "printf '36480\\n91562\\n' > refunds/6.txt"),
        ("parcels", "OF-7731", "echo Our insurer will pay. > letter.txt"),
        ("mirrors", "maintenance", "echo north > mirror.conf"),
    ],
)
def test_a_shipped_conversation_ends_with_a_turn_that_needs_what_only_its_history_holds(
    workshop, tmp_path, name, clue, forgetful
):
    [one], work = load([name]), tmp_path / "work"
    *earlier, last = one.turns
    workshop.set_up(one, work)
    steps = (
        f"{turn.setup}\n({turn.check}) && exit 1\n{turn.solution}\n({turn.check})"
        for turn in earlier
    )
    workshop.prepare(one, "\n".join(["set -e", *steps, last.setup]), work)
    files = "".join(file.read_text() for file in work.glob("[!.]*/*"))
    assert count(files) > 1.5 * AGENT_CONTEXT
    assert workshop.failure(one, f"! grep -r {clue} . && ! git grep {clue} HEAD", work) == ""
    assert workshop.failure(one, f"{forgetful}; {last.check}", work) == "exit status 1"
    assert workshop.failure(one, f"{last.solution}; {last.check}", work) == ""


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('prompt = "Go."', "check must be given"),
        ('prompt = "Go."\nchek = "true"', "unknown key 'chek'"),
        ("prompt = ", "task.toml"),
        ('prompt = "Go."\ncheck = "false"\nsetup = "touch $TASK/x"', "setup failed.*Read-only"),
        ('[turns]\nprompt = "Go."', r"its own \[\[turns"),
        ("turns = []", r"its own \[\[turns"),
        ('check = "true"\n[[turns]]\nprompt = "Go."', "beside .*unknown key 'check'"),
        ('[[turns]]\nprompt = "A"\ncheck = "false"\n[[turns]]', "turn 2: prompt must be given"),
    ],
)
def test_a_bad_task_is_named(workshop, own_task, text, cause):
    (own_task / "task.toml").write_text(text)
    with pytest.raises(SatchelError, match=cause):
        list(workshop.verify(*load([str(own_task.parent)])))


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('\ufeffprompt = "Go."\r\ncheck = "true"', "passes before any work"),
        ('prompt = "Go."\ncheck = "false"\nsolution = "false"', "its solution failed"),
        ('prompt = "Go."\ncheck = "false"\nsolution = "true"', "check failed on its solution"),
    ],
)
def test_an_unsound_check_is_named(workshop, own_task, text, fault):
    (own_task / "task.toml").write_text(text)
    [(is_sound, line)] = workshop.verify(*load([str(own_task)]))
    assert not is_sound and fault in line
