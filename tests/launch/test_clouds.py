"""The real Claude Code on each cloud's stand-in, with dummy credentials."""

import json
from contextlib import contextmanager

import pytest
from support.clients import CLOSING_LINE_WITH_A_CUT, RULE, Desk
from support.clouds import KEY_ID, NO_METADATA, REGION, SECRET, TOKEN, Cloud
from support.services import end_processes_with_home
from support.serving import SATCHEL

pytestmark = pytest.mark.client("claude")
ON_AWS = {"AWS_PROFILE": "team", "AWS_REGION": REGION}
ON_VERTEX = {
    "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1",
    "ANTHROPIC_CUSTOM_HEADERS": f"Authorization: Bearer {TOKEN}",
    "ANTHROPIC_VERTEX_PROJECT_ID": "p",
    "CLOUD_ML_REGION": "europe-west1",
}
ON_GOOGLE = {
    "CLAUDE_CODE_SKIP_ANTHROPIC_GOOGLE_CLOUD_AUTH": "1",
    "ANTHROPIC_CUSTOM_HEADERS": f"Authorization: Bearer {TOKEN}",
}
SET_UPS = {  # the flag, the base URL's variable and path, the model, and other variables
    "bedrock": ("BEDROCK", "BEDROCK", "", "eu.anthropic.claude-opus-5-6", ON_AWS),
    "mantle": ("MANTLE", "BEDROCK_MANTLE", "/anthropic", "anthropic.claude-opus-5-5", ON_AWS),
    "aws": ("ANTHROPIC_AWS", "AWS", "", "claude-opus-5-6", ON_AWS),
    "vertex": ("VERTEX", "VERTEX", "/v1", "claude-opus-5-6", ON_VERTEX),
    "google": ("ANTHROPIC_GOOGLE_CLOUD", "GOOGLE_CLOUD", "", "claude-opus-5-6", ON_GOOGLE),
    "foundry": ("FOUNDRY", "FOUNDRY", "/anthropic", "team", {"ANTHROPIC_FOUNDRY_API_KEY": TOKEN}),
}


@contextmanager
def desk_on(name, folder):
    """Set up in Claude Code's own settings, as its wizard does it."""
    flag, base, path, model, variables = SET_UPS[name]
    folder.mkdir()
    with Cloud(name, binds_thinking=True, window=50_000, serves="claude-opus-5-6") as cloud:
        desk = Desk(folder, "claude", cloud)
        del desk.environment["ANTHROPIC_API_KEY"]
        desk.environment |= NO_METADATA
        own = {f"CLAUDE_CODE_USE_{flag}": "1", f"ANTHROPIC_{base}_BASE_URL": cloud.url + path}
        own["ANTHROPIC_AWS_WORKSPACE_ID"] = "w"
        desk.environment["ANTHROPIC_FOUNDRY_RESOURCE"] = "beaten-by-the-base-url"
        desk.config.write_text(json.dumps({"env": own | variables, "model": model}))
        keys = f"[team]\naws_access_key_id={KEY_ID}\naws_secret_access_key={SECRET}\n"
        desk.write(".aws/credentials", keys)
        echo = desk.shell(f"printenv ANTHROPIC_{base}_BASE_URL")
        desk.play([*desk.reads_of_all_modules()[:9], echo])
        try:
            yield desk
        finally:
            end_processes_with_home(desk.home)
    assert cloud.refused == [], name
    assert "<satchel-state>" in desk.main[-1].text and RULE in desk.main[-1].text
    assert cloud.url + path in desk.main[-1].text  # the agent's commands go around Satchel


TASK = ["-p", "--allowedTools=Bash", f"Read every module. {RULE}"]


def test_a_run_goes_through_a_cut(tmp_path):
    for name in ("bedrock", "mantle", "vertex", "google", "foundry"):
        with desk_on(name, tmp_path / name) as desk:
            done = desk.through_satchel(*TASK)
            assert "All done." in done.stdout, (name, done.stdout, done.stderr)
            assert CLOSING_LINE_WITH_A_CUT.search(done.stderr), done.stderr
            assert "unknown model" not in done.stderr


def test_the_service_signs_once_it_is_enabled(tmp_path):
    with desk_on("aws", tmp_path / "aws") as desk:
        limits = "[model]\ncontext_window = 50000\nmax_output_tokens = 1000\n"
        desk.write(".config/satchel/satchel.toml", limits)
        before = desk.config.read_bytes()
        enabled = desk.call(*SATCHEL, "enable", "--yes", "claude")
        assert "is on for claude" in enabled.stdout, enabled.stderr
        assert "All done." in desk.alone(*TASK).stdout
        stored = (desk.home / ".local/share/satchel").rglob("*")
        assert not any(SECRET.encode() in file.read_bytes() for file in stored if file.is_file())
        desk.call(*SATCHEL, "disable", "claude")
        assert desk.config.read_bytes() == before
