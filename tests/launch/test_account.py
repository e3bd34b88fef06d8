"""The reports on a run of the real Claude Code, against what its provider billed."""

import json
from contextlib import closing

import pytest
from support.api_replies import Call
from support.clients import Desk, using
from support.provider import Provider
from support.serving import SATCHEL

from satchel.base import paths
from satchel.report.overview import Overview
from satchel.store import Database

READ, WRITE, OUTPUT = 0.5e-6, 6.25e-6, 25e-6  # dollars a token, for claude-opus-4-5


@pytest.mark.parametrize("client", [using("claude")])
def test_a_run_with_a_subagent_comes_to_the_provider_s_own_usage(tmp_path, client):
    with Provider(thinks=True) as provider:
        desk = Desk(tmp_path, client, provider, "claude-opus-4-5")
        desk.environment["SATCHEL_HOME"] = str(paths.home())
        look = {"description": "Look", "prompt": "Look at mod1.py", "run_in_background": False}
        desk.play([desk.read(desk.project / "mod0.py"), Call("Agent", look)])
        done = desk.through_satchel(*desk.task, "Look into the modules.")
    assert done.returncode == 0, (done.stdout, provider.refused)
    assert {seen.body["model"] for seen in provider.seen} == {"claude-opus-4-5"}
    billed = sum(
        seen.cached * READ + (seen.tokens - seen.cached) * WRITE + 20 * OUTPUT
        for seen in provider.seen
    )
    stats = json.loads(desk.call(*SATCHEL, "stats", "--by=conversation", "--json").stdout)
    with closing(Database(paths.home())) as db:
        overview = Overview(db).read()
    for found in (stats["total"], *stats["groups"], overview["total"], *overview["conversations"]):
        assert found["with"]["dollars"] == pytest.approx(billed, abs=1e-5)
        assert found["with"]["tokens"] == sum(seen.tokens for seen in provider.seen)
        assert (found["conversations"], found["turns"]) == (2, 1)
    assert stats["groups"][0]["title"] == "Look into the modules."
    assert f"satchel: cost ${billed:.2f}, about as it would alone" in done.stderr

    desk.environment["SATCHEL_HOME"] = str(tmp_path / "with no receipts")
    replayed = json.loads(desk.call(*SATCHEL, "replay", "--json").stdout)["total"]
    assert (replayed["runs"], replayed["billed_dollars"]) == (2, pytest.approx(billed, abs=1e-5))
