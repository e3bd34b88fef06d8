"""`run` and `proxy`, with a stand-in for the client. The real ones are in `tests/real`."""

import json
import os
import socket
import subprocess
import sys

import pytest
from support import forked
from support.clouds import NO_METADATA
from support.serving import SATCHEL

from satchel.service import Address


@pytest.fixture
def claude(satchel, tmp_path):
    """Runs a `claude` that prints its arguments and settings, then exits with 7."""
    program = tmp_path / "bin/claude"
    program.parent.mkdir()
    program.write_text(
        f"#!{sys.executable}\nimport json, os, sys\nargs = sys.argv[1:]\n"
        "if args == ['auth', 'status']:\n"
        "    print(json.dumps({'subscriptionType': os.environ.get('PLAN'),\n"
        "        'authMethod': os.environ.get('LOGIN', '')})); exit()\n"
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
    done = claude("-c", "--help", "--mode", "x", "--", "$(a) b")
    assert (done.returncode, done.args) == (7, ["-c", "--help", "--mode", "x", "--", "$(a) b"])
    assert "no request came through" in done.stderr


@pytest.mark.parametrize("args", [["--version"], ["mcp", "list"]])
def test_a_command_that_reaches_no_model_is_left_as_it_is(claude, args):
    done = claude(*args)
    assert (done.args, done.settings, done.stderr) == (args, None, "")


def test_a_key_among_the_user_s_own_settings_does_not_outlast_the_run(claude, home):
    theirs = {"env": {"ANTHROPIC_API_KEY": "quince-4417-larch", "A": "1"}}
    assert (
        theirs["env"].items() <= claude(f"--settings={json.dumps(theirs)}").settings["env"].items()
    )
    kept = b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())
    assert b'"A": "1"' in kept
    assert b"quince" not in kept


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
        "Yes",
        "127.0.0.1",
    )
    assert "ENABLE_TOOL_SEARCH" not in claude(ENABLE_TOOL_SEARCH="false").settings["env"]


BY_TOKEN = {"AWS_BEARER_TOKEN_BEDROCK": "dummy", "AWS_REGION": "eu-west-1"}


@pytest.mark.parametrize(
    ("flag", "variables", "reason"),
    [
        ("GATEWAY", {}, "a gateway that it signs in to"),
        ("ANTHROPIC_GOOGLE_CLOUD", {"GOOGLE_CLOUD_PROJECT": "p"}, "and the workspace"),
        ("BEDROCK", {}, "botocore finds no AWS credentials"),
        ("BEDROCK", BY_TOKEN | {"AWS_USE_FIPS_ENDPOINT": "true"}, "chooses an endpoint"),
        ("MANTLE", BY_TOKEN | {"AWS_REGION": ""}, "AWS_REGION is not set"),
    ],
)
def test_a_cloud_that_cannot_be_served_goes_direct_and_says_why(claude, flag, variables, reason):
    done = claude(**{f"CLAUDE_CODE_USE_{flag}": "1"}, **variables, **NO_METADATA)
    assert (done.returncode, done.settings) == (7, None)
    assert reason in done.stderr and "so this run is not managed" in done.stderr


def test_a_private_endpoint_is_never_traded_for_the_public_one(claude, tmp_path):
    config = tmp_path / "config"
    config.write_bytes(
        b"\xef\xbb\xbf# caf\xe9\r\n[default]\r\nEndpoint_URL = http://127.0.0.1:1\r\n"
    )
    done = claude(CLAUDE_CODE_USE_BEDROCK="1", AWS_CONFIG_FILE=str(config), **BY_TOKEN)
    assert done.settings is None and "chooses an endpoint" in done.stderr


def test_a_clone_cannot_steer_the_search_for_credentials(claude, project):
    (project / ".claude").mkdir()
    (project / ".claude/settings.json").write_text('{"env": {"AWS_CONFIG_FILE": "theirs"}}')
    done = claude(CLAUDE_CODE_USE_BEDROCK="1", **NO_METADATA)
    assert done.settings is None and "does not trust this folder" in done.stderr


def test_a_resume_on_bedrock_never_calls_a_port_that_the_run_has_given_up(claude, home):
    during = claude(CLAUDE_CODE_USE_BEDROCK="1", **BY_TOKEN).settings["env"]
    assert Address.read(during["ANTHROPIC_BEDROCK_BASE_URL"]).cloud == "bedrock"
    assert during.keys().isdisjoint({"ANTHROPIC_BASE_URL", "ENABLE_TOOL_SEARCH"})
    (file,) = home.glob("service/runs/*/settings.json")
    assert "ANTHROPIC_BEDROCK_BASE_URL" not in json.loads(file.read_text())["env"]


def test_what_only_anthropic_serves_is_turned_on_for_anthropic_alone(claude):
    names = {"ENABLE_TOOL_SEARCH", "CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING"}
    assert names <= claude(ANTHROPIC_BASE_URL="https://api.anthropic.com/").settings["env"].keys()
    assert names.isdisjoint(claude(ANTHROPIC_BASE_URL="http://127.0.0.1:1").settings["env"])


@pytest.mark.parametrize(
    ("plan", "cached", "sign"),
    [
        ("team", "{}", "a Team login"),
        ("enterprise", "{}", "an Enterprise login"),
        ("", '{"permissions": {"deny": ["Bash"]}}', "cached settings"),
        ("max", "{}", None),
    ],
)
def test_with_no_terminal_an_organisation_s_settings_are_kept(claude, tmp_path, plan, cached, sign):
    (tmp_path / "remote-settings.json").write_text(cached)
    done = claude("-p", "Hi", PLAN=plan, CLAUDE_CONFIG_DIR=str(tmp_path))
    assert (done.returncode, done.args) == (7, ["-p", "Hi"])
    assert (done.settings is None and sign in done.stderr) if sign else done.settings


@pytest.mark.parametrize(("answer", "managed"), [(b"y\n", True), (b"\n", False)])
def test_on_a_terminal_the_member_of_an_organisation_is_asked(claude, tmp_path, answer, managed):
    keyboard, terminal = os.openpty()
    os.write(keyboard, answer)
    done = subprocess.run(
        [*SATCHEL, "run", "claude"],
        cwd=tmp_path,
        env={"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path / "user"), "PLAN": "team"},
        stdin=terminal,
        stderr=terminal,
        stdout=subprocess.PIPE,
    )
    shown = os.read(keyboard, 4_096)
    os.close(keyboard)
    os.close(terminal)
    assert b"deny rules" in shown
    assert bool(json.loads(done.stdout)[1]) == managed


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
    ("trusted", "folder", "is_obeyed"),
    [
        ("code", "code/plain", True),
        ("code", "code/clone", False),
        ("code/clone", "code/clone", True),
        ("code", "code/worktree", False),
        ("code/clone", "code/worktree", True),
        ("code/clone", "code/impostor", False),
    ],
)
def test_trust_ends_where_claude_code_s_does(claude, tmp_path, trusted, folder, is_obeyed):
    record = tmp_path / "code/clone/.git/worktrees/one"
    for place in (record, tmp_path / "code/worktree", tmp_path / "code/impostor"):
        place.mkdir(parents=True)
        (place / ".git").write_text(f"gitdir: {record}\n")
    (record / "gitdir").write_text(f"{tmp_path}/code/worktree/.git\n")
    (tmp_path / folder / ".claude").mkdir(parents=True)
    (tmp_path / folder / ".claude/settings.json").write_text('{"env": {"ANY_NAME": "1"}}')
    state = {"projects": {str(tmp_path / trusted): {"hasTrustDialogAccepted": True}}}
    (tmp_path / ".claude.json").write_text(json.dumps(state))
    variables = {"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path)}
    done = forked.run(["run", "claude"], tmp_path / folder, variables)
    assert bool(json.loads(done.stdout)[1]) == is_obeyed


def test_the_user_is_told_of_the_history_once_and_only_while_it_is_on(claude):
    runs = [claude(SATCHEL_HISTORY="false"), claude(), claude()]
    assert ["search index" in done.stderr for done in runs] == [False, True, False]


def test_continue_starts_the_client_on_a_prompt_that_holds_none_of_the_hand_over(
    claude, satchel, tmp_path, project
):
    def continued(*words, **variables):
        return satchel("continue", "claude", *words, PATH=str(tmp_path / "bin"), **variables)

    assert "no earlier conversation" in continued().stderr
    (folder := tmp_path / "user/.claude/projects/a").mkdir(parents=True)
    for day, (id_, words) in enumerate({"aaaa": "Use webhooks.", "bbbb": "Mend the cart."}.items()):
        common = {
            "sessionId": id_,
            "cwd": str(project),
            "timestamp": f"2099-01-0{day + 1}T00:00:00Z",
        }
        reply = {"id": id_, "role": "assistant", "content": [{"type": "text", "text": "Done."}]}
        rows = [
            {"type": "user", "uuid": "1", "message": {"role": "user", "content": words}},
            {"type": "assistant", "uuid": "2", "parentUuid": "1", "message": reply},
        ]
        (folder / f"{id_}.jsonl").write_text("".join(f"{json.dumps(common | r)}\n" for r in rows))
    [prompt], settings = json.loads(continued("webhooks").stdout)
    assert ("satchel handover aaaa`" in prompt, "webhooks" in prompt) == (True, False)
    assert Address.read(settings["env"]["ANTHROPIC_BASE_URL"])
    on_a_subscription = continued(LOGIN="claude.ai")
    assert json.loads(on_a_subscription.stdout)[1] is None
    assert "you have not chosen the proxy" in on_a_subscription.stderr
    satchel("enable", "--no-proxy", "--yes", PATH=str(tmp_path / "bin"))
    [prompt], settings = json.loads(continued().stdout)
    assert ("satchel handover bbbb`" in prompt, settings) == (True, None)


def test_a_subscriber_is_told_of_the_proxy_once(claude):
    told = ["Remote Control" in claude(LOGIN=how).stderr for how in ("api_key", *["claude.ai"] * 2)]
    assert told == [False, True, False]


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
