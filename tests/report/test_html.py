import json
import re

import pytest
from cli.test_replay import transcript


def data_of(file):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', file.read_text())[1])


def test_the_file_has_replay_s_own_figures_and_no_content(satchel, tmp_path, home):
    log, file = transcript(tmp_path / "a.jsonl", 60, gap=4_000), tmp_path / "out.html"
    # A late call that names something long since cleared is a likely look-up.
    text = log.read_text().replace("'m1', 20)", "'m1', rare_setting)")
    log.write_text(text.replace("/m58.py", "/rare_setting"))
    report = satchel("replay", log, "--json", "--html", file).json
    assert report == satchel("replay", log, "--json").json
    (conversation,), total = data_of(file)["conversations"].values(), report["total"]
    assert data_of(file)["overview"]["words"] == report["words"]
    assert total["cuts"] and total["look_ups"]
    for key in ("without", "with", "requests", "cuts", "look_ups"):
        assert conversation[key] == pytest.approx(total[key], abs=1e-4)
    assert conversation["timeline"][-1]["bill"] == pytest.approx(total["with"]["dollars"], abs=1e-4)
    content = ("Read it all", "m1_", "/m3.py", str(tmp_path))
    assert [text for text in content if text in file.read_text()] == []
    assert not home.exists()


def test_content_goes_in_when_asked_for_and_the_file_is_then_private(satchel, tmp_path):
    log, file = transcript(tmp_path / "a.jsonl", 3), tmp_path / "out.html"
    assert "tool output" in satchel("replay", log, "--html", file, "--with-content").err
    assert all(text in file.read_text() for text in ("Read it all", "m1_"))
    assert file.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "args",
    [
        ("--html", "a.jsonl"),
        ("a.jsonl", "--with-content"),
        ("a.jsonl", "--html", "gone/out.html"),
        ("a.jsonl", "--html", "out.html", "--show", "1"),
    ],
)
def test_bad_input_gets_one_line_and_overwrites_no_transcript(satchel, project, args):
    before = transcript(project / "a.jsonl", 2).read_text()
    done = satchel("replay", *args)
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert (project / "a.jsonl").read_text() == before
