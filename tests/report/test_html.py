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


def test_the_file_names_each_project_and_what_was_left_out(satchel, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    log, file = transcript(folder / "0f6c.jsonl", 2), tmp_path / "out.html"
    log.write_text(log.read_text().replace('"sessionId"', '"cwd": "/home/ann/shop", "sessionId"'))
    (folder / "broken.jsonl").write_text("{oops")
    satchel("replay", folder, "--html", file)
    data = data_of(file)
    assert [found["project"] for found in data["overview"]["conversations"]] == ["shop"]
    assert data["left_out"] == ["Left out, whole or in part, as unreadable: broken.jsonl."]
    assert [text for text in ("/home/ann", str(folder), "oops") if text in file.read_text()] == []


def test_what_a_transcript_does_not_show_is_not_taken_for_a_growing_head(satchel, tmp_path):
    log, file = transcript(tmp_path / "a.jsonl", 20), tmp_path / "out.html"
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    for step, line in enumerate(lines[1::2]):
        line["message"]["usage"]["cache_creation_input_tokens"] += 1_500 * step
    log.write_text("\n".join(map(json.dumps, lines)))
    satchel("replay", log, "--html", file)
    heads = [each["categories"][0] for each in data_of(file)["conversations"]["s"]["timeline"]]
    assert heads == pytest.approx([14_000] * 20, rel=0.05)


def test_a_compaction_is_marked_even_where_its_summary_is_not_on_record(satchel, tmp_path):
    def message(role):
        part = {"type": "input_text" if role == "user" else "output_text", "text": "Go on."}
        return {"type": "message", "role": role, "content": [part]}

    asked, answered = (("response_item", message(role)) for role in ("user", "assistant"))
    compacted = ("compacted", {"replacement_history": [message("user")]})
    records = [("session_meta", {"id": "s"}), asked, answered, compacted, asked, answered]
    lines = ({"timestamp": "2027-01-01T00:00:00Z", "type": k, "payload": p} for k, p in records)
    log, file = tmp_path / "a.jsonl", tmp_path / "out.html"
    log.write_text("\n".join(map(json.dumps, lines)))
    satchel("replay", log, "--html", file)
    requests = data_of(file)["conversations"]["s"]["timeline"]
    assert [each["compaction"] for each in requests] == ["", "real"]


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
