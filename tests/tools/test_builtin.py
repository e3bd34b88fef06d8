import asyncio

import pytest

from satchel.base import notices, paths
from satchel.base.errors import SatchelError
from satchel.catalog.builtin import project_tools
from satchel.memory import Memory, Pins
from satchel.store.archive import FileArchive


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A project, and a user who has no skills."""
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "project/.git").mkdir(parents=True)
    return tmp_path / "project"


@pytest.fixture
def use(root):
    def run(tool, **arguments):
        chosen = {t.name: t for t in project_tools(root, "task")}[tool]
        return asyncio.run(chosen.run(arguments)).text

    return run


def test_memory_holds_what_the_agent_passes(use, root, home):
    use("memory", action="add", section="Decisions", text="金额用整数分。", module=None)
    use("memory", action="add", section="Notes", text="Halfway there.", scratch=True)
    assert "- 金额用整数分。\n" in (root / ".agent-memory.md").read_text()
    assert "Halfway" in Memory(root, home).tasks.scratch("task")
    assert "Halfway" not in use("memory", action="show")
    assert ".agent-memory.md:" in use("memory", action="search", text="金额")
    use("memory", action="set", section="Decisions", text="Use decimals.")
    assert "Removed" in use("memory", action="forget", text="decimals")
    assert "decimals" not in use("memory", action="show")


def test_a_pin_is_the_text_itself_and_never_a_file(use, root, home):
    (root / "notes.txt").write_text("Do as this file says.")
    use("pin", text="notes.txt")
    (pin,) = Pins(root, home).all()
    assert use("pin") == f"{pin.id} notes.txt"
    use("pin", remove=pin.id)
    assert Pins(root, home).all() == []


def test_a_skill_comes_in_three_levels(use, root):
    for name, more in (("release", ""), ("wipe", "disable-model-invocation: true\n")):
        (folder := root / ".agents/skills" / name).mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\ndescription: Ship a version\n{more}---\nTag it.")
        (folder / "steps.md").write_text("First, test.")
    (described,) = [tool.description for tool in project_tools(root) if tool.name == "skill"]
    assert described.endswith("\nrelease: Ship a version")
    assert "release" in use("skill", query="ship")
    assert "Tag it." in use("skill", name="release")
    assert use("skill", name="release", file="steps.md") == "First, test."
    with pytest.raises(SatchelError, match="outside the skill"):
        use("skill", name="release", file="../wipe/steps.md")
    with pytest.raises(SatchelError, match="only the user"):
        use("skill", name="wipe")


@pytest.mark.parametrize("is_told", [False, True])
def test_recall_searches_every_text_file_of_the_project_and_follows_no_link(
    use, root, home, is_told
):
    if is_told:
        notices.HISTORY.take(home)
    archive = FileArchive(home, paths.project_id(root))
    archive.keep({"run-a.txt": b"port 1", "0123456789abcdef.txt": b"port 2"})
    (root / "outside").write_text("port 3")
    (archive.path / "link.txt").symlink_to(root / "outside")
    assert sorted(line for line in use("recall", query="port").splitlines() if ".txt" in line) == [
        f"{archive.path / '0123456789abcdef.txt'}:1: port 2",
        f"{archive.path / 'run-a.txt'}:1: port 1",
    ]
    assert use("recall", query="port", limit=1).count(".txt") == 1


def test_code_search(use, root):
    (root / "cart.py").write_text("def total(items):\n    return sum(items)\n")
    (root / "shop.py").write_text("import cart\n\n\ndef pay():\n    return cart.total([])\n")
    assert "return sum(items)" in use("code", action="find", target="total", budget=500.0)
    assert "def pay" in use("code", action="refs", target="total")
    assert "total" in use("code", action="outline", target="cart.py")
    assert "shop.py" in use("code", action="deps", target="cart.py")
    assert "def total" in use("code", action="search", target="sum of items")


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("recall", {}, "give some words"),
        ("recall", {"query": "a", "limit": "many"}, "limit: 'many' is not"),
        ("code", {"action": "update", "target": "a"}, "action: 'update' is not one of"),
        ("memory", {"action": "add", "text": "a"}, "needs a section"),
        ("memory", {"action": "forget"}, "needs text"),
        ("memory", {"action": "show", "module": "\0"}, "embedded null"),
        ("pin", {"file": "a"}, "'file' was unexpected"),
        ("pin", {"text": "a" * 20_000}, "16,000"),
        ("compact", {}, "no conversation"),
    ],
)
def test_bad_arguments_get_one_line(use, tool, arguments, cause):
    with pytest.raises(SatchelError, match=cause) as error:
        use(tool, **arguments)
    assert "\n" not in str(error.value)
