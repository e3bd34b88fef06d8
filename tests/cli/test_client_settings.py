"""What `run` reads from a client's own settings."""

import json
import os
import sys
from pathlib import Path

import pytest

from satchel.base import paths
from satchel.cli.common import step_behind_users_tools
from satchel.formats.clients import UserChoices
from satchel.launch.changes import Journal
from satchel.launch.claude.client import Claude
from satchel.launch.codex.client import Codex
from satchel.launch.opencode.client import OpenCode
from satchel.launch.start import Start, UnmanagedError
from satchel.service import LOOPBACK_LINE, Instance

WINDOW = {"autoCompactWindow": 400_000}
BY_MODEL = WINDOW | {"modelSettings": {"claude-opus-5-6": {"autoCompactWindow": 250_000}}}


def inspected(client, args, program="true", **variables):
    start = Start(str(program), args, {"PATH": os.defpath, **variables})
    return client.inspect(start, Instance(Path("nowhere"), 1, task="run"))


def compacts_at(client, args, **variables):
    [route] = inspected(client, args, **variables).routes.values()
    return UserChoices(**route.user_choices).compacts_at


@pytest.mark.parametrize(
    ("settings", "args", "variables", "tokens"),
    [
        ({}, [], {}, None),
        (WINDOW, [], {}, 367_000),
        (WINDOW, ["--autocompact", "300"], {}, 267_000),
        (WINDOW, ["--autocompact=auto"], {}, None),
        ({}, ["--autocompact", "300k"], {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "50000"}, 67_000),
        (WINDOW, [], {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "50"}, 190_000),
        (BY_MODEL, ["--model", "claude-opus-5-6[1m]"], {}, 217_000),
        (BY_MODEL | {"model": "claude-sonnet-5-6"}, [], {}, 367_000),
        ({"env": {"CLAUDE_CODE_DISABLE_1M_CONTEXT": "1"}}, [], {}, 167_000),
        ({"autoCompactWindow": [], "modelSettings": 3}, [], {}, None),
    ],
)
def test_where_claude_code_compacts(tmp_path, monkeypatch, settings, args, variables, tokens):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "settings.json").write_text(json.dumps(settings))
    assert compacts_at(Claude(), args, CLAUDE_CONFIG_DIR=str(tmp_path), **variables) == tokens


@pytest.mark.parametrize(
    ("config", "args", "tokens"),
    [
        ("", [], None),
        ("model_context_window = 272000", [], 244_800),
        ("model_auto_compact_token_limit = 90000", [], 90_000),
        ("model_context_window = 100000", ["-c", "model_auto_compact_token_limit=95000"], 90_000),
        ("model_context_window = 100000", ["-c", "model_auto_compact_token_limit=5000"], 5_000),
    ],
)
def test_where_codex_compacts(tmp_path, config, args, tokens):
    (tmp_path / "config.toml").write_text(config)
    assert compacts_at(Codex(), args, CODEX_HOME=str(tmp_path)) == tokens


def test_codex_still_knows_its_own_backend_by_the_path(tmp_path):
    (tmp_path / "config.toml").write_text('openai_base_url = "https://a.invalid/backend-api/codex"')
    [change] = inspected(Codex(), [], CODEX_HOME=str(tmp_path)).variables
    assert change.value.endswith("/backend-api/codex")


def route(origin, override):
    routing = {"backendOrigin": origin, "accountRoutingOverride": override}
    return {"result": {"workspaceRouting": routing}}


@pytest.mark.parametrize(
    ("answer", "managed"),
    [
        (route("https://chatgpt.com", "NO_CONSTRAINT"), True),
        ({"result": {"workspaceRouting": None}}, True),
        (route("https://chatgpt.com", "us_cr"), False),
        (route("https://elsewhere.invalid", "NO_CONSTRAINT"), False),
        ({"error": {"message": "routing discovery failed"}}, False),
    ],
)
def test_a_workspace_with_residency_rules_keeps_its_own_route(tmp_path, answer, managed):
    program, line = tmp_path / "codex", json.dumps({"id": "account", **answer})
    program.write_text(f"#!/bin/sh\necho Logged in using ChatGPT\necho '{line}'\n")
    program.chmod(0o755)
    if managed:
        assert inspected(Codex(), [], program, CODEX_HOME=str(tmp_path)).unguarded_login
    else:
        with pytest.raises(UnmanagedError, match="residency"):
            inspected(Codex(), [], program, CODEX_HOME=str(tmp_path))


@pytest.mark.parametrize(
    ("args", "asked"),
    [
        (["run", "other"], "project debug config"),
        (["-m", "a/b", "other"], "other debug config"),
        (["run", "--dir", "other", "Hi"], "other debug config"),
        (["--pure"], "project debug config --pure"),
        (["serve"], "project debug config --pure"),
    ],
)
def test_opencode_is_asked_with_only_the_plugins_that_it_would_load(
    tmp_path, project, monkeypatch, args, asked
):
    (project / "other").mkdir()
    monkeypatch.chdir(project)
    (program := tmp_path / "opencode").write_text(
        f"#!/bin/sh\n[ $1 = --version ] && echo 1.19.5 && exit\n"
        f'echo "${{PWD##*/}} $*" >> {tmp_path}/asked\n'
    )
    program.chmod(0o755)
    with pytest.raises(UnmanagedError):
        inspected(OpenCode(), args, program)
    assert (tmp_path / "asked").read_text().splitlines()[0] == asked


def test_under_uv_run_the_agent_s_python_is_still_the_user_s(tmp_path, monkeypatch):
    own = os.path.dirname(sys.executable)  # noqa: PTH120
    monkeypatch.setenv("PATH", f"{own}:/usr/bin")
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("UV_RUN_RECURSION_DEPTH", "1")
    step_behind_users_tools(tmp_path)
    assert (os.get_exec_path(), os.environ.get("VIRTUAL_ENV")) == (["/usr/bin", own], None)


@pytest.mark.parametrize("before", ["", "A=1", "HTTPS_PROXY=http://ann:hunter2@a\n"])
def test_codex_s_own_variables_get_one_line_and_lose_it_again(tmp_path, before):
    (tmp_path / "config.toml").write_text('openai_base_url = "https://a.invalid"')
    (file := tmp_path / ".env").write_text(before)
    changes = inspected(Codex(), [], CODEX_HOME=str(tmp_path)).changes
    Journal().carry_out(Journal().plan("codex", [file], changes, Codex().cleaned))
    assert file.read_text().splitlines() == [*before.splitlines(), LOOPBACK_LINE.strip()]
    assert "hunter2" not in (paths.service_folder() / "changes.json").read_text()
    Journal().carry_out(Journal().plan("codex", [file], [], Codex().cleaned))
    assert file.read_text() == before
