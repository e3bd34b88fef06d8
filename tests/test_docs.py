"""The manual's examples are real. Its Python examples run beside the code that they show."""

import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer

from satchel.base import settings
from satchel.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [
    page for page in (*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")) if page.stem != "commands"
]
MAKE_REFERENCE = "typer satchel.cli.app utils docs --name satchel --title Commands"
each_page = pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def test_the_command_reference_is_current():
    made = subprocess.run(
        [sys.executable, "-m", *MAKE_REFERENCE.split()], capture_output=True, text=True
    )
    current = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    assert current.strip() == made.stdout.strip(), f"uv run {MAKE_REFERENCE} > docs/commands.md"


@each_page
def test_each_command_shown_exists_and_takes_its_options(page):
    for line in re.findall(r"(?m)^(?:.*\| *|uv run )?satchel (.*)", "\n".join(blocks(page, "sh"))):
        command, words = typer.main.get_command(app), shlex.split(line.rstrip("\\"), comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {
            name
            for parameter in command.params
            for name in (*parameter.opts, *parameter.secondary_opts)
        }
        for word in (word.strip("[]").partition("=")[0] for word in words):
            if word in ("--", "|", "claude", "codex", "opencode", "pi"):
                break
            assert not word.startswith("--") or word in options, line


@each_page
def test_each_settings_example_loads(page, home):
    home.mkdir()
    for example in blocks(page, "toml"):
        if tomllib.loads(example).keys() & settings.Settings().values().keys():
            (home / "satchel.toml").write_text(example, encoding="utf-8")
            assert settings.load().sources


@each_page
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_setting_is_in_the_manual():
    manual = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    names = [name.rpartition(".")[2] for name, _, _ in settings.load().rows()]
    assert [
        name
        for name in names
        if not re.search(rf"`{name}[` ]|^{name} =|`\w+\.{name}`", manual, re.M)
    ] == []
