import pytest

from satchel.memory import FILE_NAME, Memory


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project/.git").mkdir(parents=True)
    (tmp_path / "project/.git/HEAD").write_text("ref: refs/heads/main\n")
    return tmp_path / "project"


@pytest.fixture
def memory(root, home):
    return Memory(root, home)


@pytest.fixture
def file(root):
    return root / FILE_NAME


@pytest.fixture
def worktree(tmp_path, root):
    """A linked worktree on the branch feature/x, laid out as git does it."""
    own = root / ".git/worktrees/linked"
    own.mkdir(parents=True)
    (own / "HEAD").write_text("ref: refs/heads/feature/x\n")
    (own / "commondir").write_text("../..\n")
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/.git").write_text(f"gitdir: {own}\n")
    return tmp_path / "linked"
