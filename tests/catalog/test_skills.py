import json

import pytest

from satchel.base.errors import SatchelError
from satchel.catalog.skills import Library, check, render
from satchel.text import tokens

GOOD = "Fill in PDF forms and extract their tables. Use for scanned invoices."


@pytest.fixture
def skill(write):
    def skill(name, description=GOOD, body="Steps.\n", folder=".claude/skills"):
        text = f"---\nname: {name}\ndescription: {description}\n---\n{body}"
        return write(f"{folder}/{name}/SKILL.md", text).parent

    return skill


def findings(project):
    return [(f.kind, f.path.name, f.line) for f in check(Library(project))]


def test_the_folders_of_every_client_are_searched(project, user, skill):
    places = [".claude/skills", ".agents/skills", ".codex/skills", ".opencode/skills/group"]
    in_home = [*places[:3], ".config/opencode/skills", ".config/opencode/skill", ".pi/agent/skills"]
    places += [".pi/skills", *(user / place for place in in_home)]
    for number, place in enumerate(places):
        skill(f"s{number}", folder=place)
    assert {s.name for s in Library(project).skills} == {f"s{n}" for n in range(len(places))}


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_skill_from_another_system_is_read(satchel, write, newline):
    text = newline.join(["---", "description: Café", "---", "Body"])
    write(".claude/skills/wide/SKILL.md", text.encode("utf-16"))
    assert satchel("skills", "list").stdout == "wide: Café\n"


def test_the_project_wins_a_name_and_a_copy_is_no_problem(project, user, skill):
    skill("pdf", body="ours")
    skill("pdf", body="ours", folder=".agents/skills")
    skill("pdf", body="mine", folder=user / ".claude/skills")
    assert Library(project).get("PDF").body == "ours"
    assert findings(project) == [("shadowed", "SKILL.md", 1)]


@pytest.mark.parametrize(
    "text",
    [
        "---\nname: pdf\ndescription: 'Forms: 填写 them'\n---\nBody\n",
        "\ufeff\r\n---\r\nname: pdf\r\n\r\ndescription: 'Forms: 填写 them'\r\n--- \r\nBody\r\n",
        '---\nname: "pdf"\ndescription: Forms: 填写\n  them\nmetadata:\n  name: x\n---\nBody',
        "---\nname: pdf\ndescription: >-\n  Forms:\n\n  填写 them\nhint: [a] [b]\n---\nBody",
        "---\nname: pdf\nName: Other\nDESCRIPTION: |\n  Forms: 填写 them\n---\nBody",
    ],
)
def test_front_matter_as_people_write_it(project, write, text):
    write(".claude/skills/pdf/skill.md", text)
    (found,) = Library(project).skills
    assert (found.name, found.description, found.body.strip()) == (
        "pdf",
        "Forms: 填写 them",
        "Body",
    )


def test_without_front_matter_the_body_describes_it(project, write):
    write(".claude/skills/qa/SKILL.md", "# 浏览器测试\n\n检查页面布局。\n")
    assert Library(project).index() == "qa: 浏览器测试: 检查页面布局。"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"caf\xe9", "not UTF-8"),
        (b"---\nname: bad\nBody", "no closing"),
        (b"x" * 1_000_001, "larger than"),
    ],
    ids=range(4),
)
def test_a_bad_skill_is_named_and_hides_no_other(satchel, skill, write, content, cause):
    skill("pdf")
    write(".claude/skills/bad/SKILL.md", content)
    listed = satchel("skills", "list")
    assert (listed.status, listed.stdout) == (0, f"pdf: {GOOD}\n")
    assert cause in listed.stderr
    assert cause in satchel("skills", "show", "bad").stderr


def test_three_levels(satchel, skill, write):
    write(skill("pdf", body="The body.\x1b[2J") / "references/api.md", "\ufeffThe API.\r\n")
    assert "body" not in satchel("skills", "list", "--budget", 100).stdout
    body = satchel("skills", "show", "pdf").stdout
    assert body.endswith("The body.[2J\n\n[Files: references/api.md]\n")
    assert satchel("skills", "show", "pdf", "references/api.md").stdout == "The API.\n"
    assert "did you mean pdf?" in satchel("skills", "show", "pdff").stderr


def test_no_path_leads_outside_a_skill(project, skill, write):
    folder, private = skill("pdf"), write("private/note.md", "private")
    write(".claude/skills/pdf-other/note.md", "private")
    (folder / "link.md").symlink_to(private)
    (folder / "assets").symlink_to(private.parent)
    found = Library(project).get("pdf")
    paths = ["../pdf-other/note.md", "..\\pdf-other\\note.md", "link.md", "assets/note.md", "a\0"]
    for path in (*paths, str(private)):
        with pytest.raises(SatchelError, match="outside the skill"):
            found.read(path)
    assert found.files() == []


def test_the_user_may_link_a_skill_from_anywhere_but_a_clone_may_not(
    project, user, tmp_path, skill
):
    for name, base in (("theirs", project), ("mine", user)):
        (base / ".claude/skills").mkdir(parents=True)
        (base / ".claude/skills" / name).symlink_to(skill(name, folder=tmp_path / "elsewhere"))
    (user / ".claude/skills/loop").symlink_to(user / ".claude/skills")
    (project / ".claude/skills/stub").mkdir()
    (project / ".claude/skills/stub/SKILL.md").symlink_to(tmp_path / "elsewhere/mine/SKILL.md")
    library = Library(project)
    assert [s.name for s in library.skills] == ["mine"]
    assert ["outside" in problem.message for problem in library.problems] == [True, True]


def test_with_hundreds_of_skills_the_index_becomes_a_search(project, skill):
    for number in range(300):
        skill(f"deploy-{number}", f"Deploy service {number} to its cluster and watch the rollout.")
    skill("pdf")
    library = Library(project)
    for budget in (50, 2000, 20_000):
        assert tokens.count(library.index(budget)) <= budget
        assert ("Search them" in library.index(budget)) == (budget < 20_000)
    assert render(library.search("a table from an invoice", limit=1)) == f"pdf: {GOOD}"
    assert render(library.search("sourdough")).startswith("No skill matches")


def test_a_manual_skill_is_not_offered_to_a_model(project, skill):
    skill("pdf", f"{GOOD}\ndisable-model-invocation: true")
    library = Library(project)
    assert (library.index(), library.search("pdf").skills) == ("", [])
    assert library.get("pdf").manual


def test_a_sound_skill_has_no_findings(satchel, skill, write):
    body = """See [the API](references/my%20api.md#top), [a site](https://example.org/a.md).
Never use the passive voice. Write the result to report.md. Try `table[0](x)`.
```
[example](missing.md)  # never push to main
```
"""
    write(skill("pdf", body=body) / "references/my api.md", "Back to [the top](../SKILL.md).")
    done = satchel("skills", "check")
    assert (done.status, done.stdout) == (0, "")


@pytest.mark.parametrize(
    ("description", "body", "kind", "line"),
    [
        ("Helps with various coding tasks when needed.", "", "vague", 1),
        ("帮助处理各种任务", "", "vague", 1),
        (GOOD, "\nSee [it](guide.md).", "broken-reference", 6),
        (GOOD, "Run `python {baseDir}/scripts/fill.py`.", "broken-reference", 5),
        (GOOD, "See [it](../../../README.md).", "broken-reference", 5),
        (GOOD, "step\n" * 501, "oversized", 5),
        (GOOD, "step " * 6000, "oversized", 5),
        (GOOD, "Fill it.\n- NEVER push to main.", "hard-rule", 6),
        (GOOD, "Always run the tests before committing.", "hard-rule", 5),
        (GOOD, "禁止提交密钥。", "hard-rule", 5),
        ("PDF forms: fill in scanned invoices", "", "format", 1),
    ],
    ids=range(11),
)
def test_check_flags(project, skill, description, body, kind, line):
    skill("pdf", description, body)
    assert findings(project) == [(kind, "SKILL.md", line)]


def test_nesting_counts_the_shortest_chain(project, skill, write):
    folder = skill("pdf", body="[1](1.md)")
    for level in (1, 2, 3, 4):
        write(folder / f"{level}.md", f"Read `{level + 1}.md`, or [go back](1.md).")
    assert findings(project) == [("nested", "3.md", 1)]
    skill("pdf", body="[1](1.md) [2](2.md)")
    assert findings(project) == []


def test_check_takes_a_path(satchel, skill):
    done = satchel("skills", "check", skill("draft", "Stuff", folder="drafts"), "--json")
    assert (done.status, [row["kind"] for row in json.loads(done.stdout)]) == (1, ["vague"])


def test_colour_codes_do_not_hide_a_key(tmp_path):
    (tmp_path / "SKILL.md").write_text(
        "---\nname: a\n\x1b[1mdescription\x1b[0m: Does b.\n---\nBody."
    )
    (found,) = Library(None, places=[tmp_path]).skills
    assert (found.name, found.description) == ("a", "Does b.")
