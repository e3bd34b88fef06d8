import json
import re
import shlex
from pathlib import Path

import pytest
from support.api_replies import Call
from support.chat import source
from support.clients import CLOSING_LINE_WITH_A_CUT, RULE, Desk, offered, using
from support.provider import Provider
from support.serving import SATCHEL

from satchel.formats.clients import client_of, stated_folder

each_client = pytest.mark.parametrize(
    "client", [using("claude"), using("codex"), using("opencode")]
)
HIDDEN_LINE = source("mod0", 240).split("\n")[100].strip()


def archived_read(seen):
    """Follows the pack's index to the file that holds the first module."""
    assert HIDDEN_LINE not in seen.text
    index = Path(re.search(r"is listed in (\S+\.txt)", seen.text)[1])
    return index.parent / re.search(r"(\w+\.txt) .*mod0\.py", index.read_text())[1]


@pytest.mark.parametrize(
    ("client", "model"),
    [
        using("claude", "claude-opus-5-6"),
        using("claude", "claude-opus-4-5"),
        using("codex", "gpt-6.1-sol"),
        using("opencode", "anthropic/claude-opus-4-5"),
        using("opencode", "deepseek/deepseek-v4-pro"),
        using("opencode", "openai/gpt-5.5"),
    ],
)
def test_a_run_with_a_cut_and_a_read_of_the_archive(tmp_path, client, model):
    with Provider(thinks=True, binds_thinking="5-6" in model, window=50_000) as provider:
        desk = Desk(tmp_path, client, provider, model)
        config = desk.config.read_bytes()
        desk.environment["ENABLE_TOOL_SEARCH"] = "true"  # as a user of such a gateway would
        calls = [*desk.reads_of_all_modules(), lambda seen: desk.read(archived_read(seen))]
        if client == "claude":
            calls.append(Call("Agent", {"description": "Look", "prompt": "Look at mod1.py"}))
        desk.play(calls)
        done = desk.through_satchel(*desk.task, f"Read every module. {RULE}")
    assert (done.returncode, provider.refused) == (0, []), done.stderr
    assert "All done." in done.stdout
    assert CLOSING_LINE_WITH_A_CUT.search(done.stderr), done.stderr
    assert all(seen.path.startswith("/gateway/v1/") for seen in provider.seen)
    assert all(RULE in seen.text for seen in desk.main)
    assert any(HIDDEN_LINE in seen.text for seen in desk.main[15:])
    assert "is listed in" in desk.main[14].text
    first = desk.main[0]
    assert stated_folder([first.text], client_of(first.headers)) == str(desk.project)
    assert desk.config.read_bytes() == config
    if client == "claude":
        assert any("x-claude-code-agent-id" in seen.headers for seen in provider.seen)
        classes = {seen.headers["x-claude-code-request-class"] for seen in provider.seen}
        assert classes >= {"main", "subagent"}
        assert "ToolSearch" in [tool["name"] for tool in desk.main[0].body["tools"]]
    replayed = json.loads(desk.call(*SATCHEL, "replay", "--json").stdout)
    assert replayed["managed"] and not replayed["skipped"]


@each_client
def test_the_way_out_that_run_prints_works_and_compaction_keeps_the_rule(tmp_path, client):
    model = "anthropic/claude-opus-5-6" if client == "opencode" else None
    with Provider(binds_thinking=True, window=50_000) as provider:
        desk = Desk(tmp_path, client, provider, model)
        desk.play(desk.reads_of_all_modules())
        done = desk.through_satchel(*desk.task, f"Read every module. {RULE}")
        way_out = re.search(r"compact it first: satchel run \w+ (.*)", done.stderr)
        assert way_out, done.stderr
        assert desk.through_satchel(*desk.resume, "And now?").returncode == 0
        command, _, keys = way_out[1].partition(", then type ")
        if keys:
            desk.type_through_satchel(shlex.split(command), keys, until="Some modules were read.")
        else:
            assert desk.through_satchel(*shlex.split(command)).returncode == 0

        desk.play([])
        assert desk.through_satchel(*desk.resume, "Carry on.").returncode == 0
        assert provider.refused == []
        assert all(text in desk.main[-1].text for text in (RULE, "Some modules were read."))

        desk.play([])
        left = desk.alone(*desk.resume, "Finish.")
    assert "All done." in left.stdout, left.stdout + left.stderr
    assert "Satchel" not in desk.main[-1].text


@pytest.mark.client("claude")
def test_claude_may_search_its_own_archive_only_and_its_commands_go_around_satchel(tmp_path):
    with Provider() as provider:
        desk = Desk(tmp_path, "claude", provider)
        archive = desk.home / ".local/share/satchel/archive"
        (archive / "other").mkdir(parents=True)
        (archive / "other/a.txt").write_text("another project's secret")

        def own(seen):
            (folder,) = archive.glob("project-*")
            (folder / "a.txt").write_text("needle in my own archive")
            (folder / "c.txt").write_text("a line for sed")
            return folder

        desk.play(
            [
                desk.read(archive / "other/a.txt"),
                lambda seen: desk.shell(f"grep -rn needle {own(seen)}"),
                lambda seen: Call("Write", {"file_path": f"{own(seen)}/b.txt", "content": "x"}),
                lambda seen: desk.shell(f"sed -n 1,9p {own(seen)}/c.txt 2>/dev/null"),
                lambda seen: desk.shell(f"{offered(seen)} recall needle --limit 1"),
                desk.shell("printenv ANTHROPIC_BASE_URL"),
            ]
        )
        allowed = json.dumps({"permissions": {"allow": ["Bash(printenv:*)", "Write"]}})
        desk.through_satchel("--settings", allowed, "--permission-mode", "acceptEdits", "-p", "Go.")
    text = desk.main[-1].text
    assert "project's secret" not in text
    assert all(part in text for part in ("needle in my own archive", "a line for sed", "--read"))
    assert not list(archive.glob("*/b.txt"))
    assert f"{provider.url}/gateway" in text


@pytest.mark.client("codex")
def test_codex_s_built_in_provider_and_the_user_s_own_overrides(tmp_path):
    with Provider() as provider:
        desk = Desk(tmp_path, "codex", provider)
        desk.config.write_text(f'openai_base_url = "{provider.url}/v1"\n')
        desk.environment["CODEX_API_KEY"] = "dummy"
        desk.play([])
        done = desk.through_satchel("exec", "-c", 'model="gpt-5.5"', "Hello.")
    assert desk.main[0].body["model"] == "gpt-5.5"
    assert "Satchel manages" in desk.main[0].text, done.stderr
