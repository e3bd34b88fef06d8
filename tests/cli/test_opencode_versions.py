"""What `run`, `enable` and `status` make of each version, with a script in OpenCode's place."""

import json

import pytest

MODEL = json.dumps({"providerID": "openai", "api": {"npm": "@ai-sdk/openai"}}, indent=2)
SCRIPT = f"""#!/bin/sh
case "$1" in
  --version) echo "$VERSION" ;;
  debug) echo "${{CONFIG:-{{\\}}}}" ;;
  models) echo '{MODEL}' ;;
  *) echo "started with $* $OPENCODE_CONFIG_CONTENT"; exit 7 ;;
esac
"""
ONE, TWO, THREE = "1.19.5", "opencode v2.2.5", "opencode v3.0.1"


@pytest.fixture
def profile(tmp_path):
    (folder := tmp_path / "user/.config/opencode").mkdir(parents=True)
    (folder / "node_modules/@opencode-ai/plugin").mkdir(parents=True)
    return folder


@pytest.fixture
def run(satchel, tmp_path, home, profile):
    (program := tmp_path / "bin/opencode").parent.mkdir()
    program.write_text(SCRIPT)
    program.chmod(0o755)
    yield lambda version, *args, **more: satchel(
        *args, PATH=str(program.parent), VERSION=version, **more
    )
    (home / "service/service.json").unlink(missing_ok=True)  # which ends the service


@pytest.mark.parametrize(
    ("version", "config", "args", "reason"),
    [
        (THREE, "", [], "cannot set up OpenCode 3.0.1"),
        ("nightly", "", [], "does not say which version"),
        (ONE, "[]", [], "does not hold a JSON object"),
        (TWO, "", ["--server=http://127.0.0.1:1"], "the server that OpenCode attaches to"),
    ],
)
def test_what_cannot_be_set_up_starts_as_it_is(run, version, config, args, reason):
    done = run(version, "run", "opencode", "run", *args, CONFIG=config)
    assert (done.returncode, done.stdout.split()) == (7, ["started", "with", "run", *args])
    assert reason in done.stderr and "so this run is not managed" in done.stderr


def test_an_unknown_version_gets_no_tools_that_it_might_run_unasked(run):
    done = run(THREE, "run", "--mcp", "opencode")
    assert done.stdout.split() == ["started", "with"] and "gets no MCP tools" in done.stderr


@pytest.mark.parametrize(
    ("args", "started"),
    [
        ("run Hi", "--standalone run Hi"),
        ("run --standalone", "run --standalone"),
        ("--log-level all acp", "--log-level all acp"),
    ],
)
def test_a_run_of_version_2_has_a_server_of_its_own_and_the_user_s_plugins(run, args, started):
    done = run(TWO, "run", "opencode", *args.split(), OPENCODE_CONFIG_CONTENT='{"plugins": ["a"]}')
    assert done.stdout.startswith(f'started with {started} {{"plugins": ["a", "-satchel", "file:')


def test_status_notices_each_upgrade_and_enable_mends_it(run, profile):
    def files():
        return {str(file.relative_to(profile)) for file in profile.rglob("*.js*")}

    run(ONE, "enable", "--yes")
    assert "Problem" not in run(ONE, "status").stdout
    assert "another version of OpenCode" in run(TWO, "status").stdout

    copied = {
        "theme": "mine",
        "plugins": ["./satchel-screen.jsx"],
    }  # as version 2 does at its start
    (profile / "cli.json").write_text(json.dumps(copied))
    run(TWO, "enable", "--yes")
    assert "Problem" not in run(TWO, "status").stdout
    assert files() == {"cli.json", "plugins/satchel/index.js", "plugins/satchel/tui.jsx"}
    assert json.loads((profile / "cli.json").read_text()) == {"theme": "mine"}

    assert "cannot set up OpenCode 3.0.1" in run(THREE, "status").stdout
    assert "will not go through Satchel" in run(THREE, "enable", "--yes").stderr
    assert files() == {"cli.json"}


def test_disable_finds_a_profile_that_has_only_satchel_s_own_files(run, tmp_path):
    run(TWO, "enable", "--yes", XDG_CONFIG_HOME=str(tmp_path / "work"))
    assert list(tmp_path.glob("work/opencode/plugins/satchel/*"))
    run(TWO, "disable")
    assert not (tmp_path / "work/opencode/plugins").exists()
