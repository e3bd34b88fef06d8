import pytest
from agent.conftest import confinable  # noqa: F401


@pytest.fixture
def own_task(tmp_path):
    folder = tmp_path / "tasks/greet"
    (folder / "files").mkdir(parents=True)
    (folder / "files/name.txt").write_text("Ada\n")
    (folder / "answer.txt").write_text("Hello, Ada\n")
    (folder / "task.toml").write_text(
        'prompt = "Write a greeting to hello.txt."\n'
        "check = 'cmp hello.txt $TASK/answer.txt'\n"
        "solution = 'cp $TASK/answer.txt hello.txt'\n"
    )
    return folder
