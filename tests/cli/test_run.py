"""`run` and `proxy`, with a stand-in for the client. The real ones are in `tests/real`."""

import json
import socket
import sys

import pytest

from satchel.engine.receipts import Totals
from satchel.launch.run import savings


@pytest.fixture
def claude(satchel, tmp_path):
    """Runs a `claude` that prints its arguments and settings, then exits with 7."""
    program = tmp_path / "bin/claude"
    program.parent.mkdir()
    program.write_text(
        f"#!{sys.executable}\nimport json, sys\nargs = sys.argv[1:]\n"
        "ours = args[:1] == ['--settings']\n"
        "print(json.dumps([args[2:], json.load(open(args[1]))] if ours else [args, None]))\nexit(7)"
    )
    program.chmod(0o755)

    def run(*args, **variables):
        done = satchel("run", "claude", *args, PATH=str(program.parent), **variables)
        done.args, done.settings = json.loads(done.stdout)
        return done

    return run


def test_arguments_and_exit_status_are_the_client_s(claude):
    done = claude("--help", "--mode", "x", "--", "$(a) b")
    assert (done.returncode, done.args) == (7, ["--help", "--mode", "x", "--", "$(a) b"])
    assert "no request came through" in done.stderr


def test_the_user_s_own_settings_are_kept(claude):
    theirs = {"env": {"A": "1"}, "permissions": {"allow": ["Bash"]}, "model": "m"}
    settings = claude(
        f"--settings={json.dumps(theirs)}", HTTPS_PROXY="http://company.invalid:1"
    ).settings
    assert (settings["model"], settings["env"]["A"], settings["permissions"]["allow"][0]) == (
        "m",
        "1",
        "Bash",
    )
    assert (settings["env"]["ENABLE_TOOL_SEARCH"], settings["env"]["NO_PROXY"]) == (
        "true",
        "127.0.0.1",
    )
    assert claude(ENABLE_TOOL_SEARCH="false").settings["env"]["ENABLE_TOOL_SEARCH"] == "false"


def test_a_cloud_provider_goes_unmanaged_and_says_so(claude):
    done = claude(CLAUDE_CODE_USE_BEDROCK="1")
    assert (done.returncode, done.settings) == (7, None)
    assert "Bedrock, so this run is not managed" in done.stderr


def test_a_gateway_that_came_with_a_clone_waits_for_the_client_s_trust(claude, project, tmp_path):
    (project / ".claude").mkdir()
    (project / ".claude/settings.json").write_text(
        '{"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}}'
    )
    assert "does not trust this folder" in claude().stderr
    (tmp_path / "user").mkdir()
    trusted = {"projects": {str(project): {"hasTrustDialogAccepted": True}}}
    (tmp_path / "user/.claude.json").write_text(json.dumps(trusted))
    assert claude().settings


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["run", "vim"], "unknown client"),
        (["run", "codex"], "not on PATH"),
        (["proxy", "--upstream", "api.example"], "http://"),
        (
            ["proxy", "--upstream", "http://127.0.0.1:1", "--project", "nowhere"],
            "no folder nowhere",
        ),
        (["proxy", "--upstream", "http://127.0.0.1:1", "--port", "{taken}"], "cannot listen"),
    ],
)
def test_a_bad_start_is_one_line(satchel, args, cause):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = satchel(*(arg.format(taken=taken.getsockname()[1]) for arg in args), PATH="")
    assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (2, 1, True)


def test_a_loss_reads_as_a_loss_and_an_unpriced_model_in_tokens():
    assert savings(Totals(dollars=3, unmanaged_dollars=4), False).startswith(
        "saved about $1.00 net (25%)"
    )
    assert savings(Totals(dollars=5, unmanaged_dollars=4), True).startswith(
        "would have cost an extra"
    )
    assert "$" not in savings(Totals(unpriced=1, tokens=5, unmanaged_tokens=9), False)
