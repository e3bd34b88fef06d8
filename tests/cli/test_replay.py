import json
from datetime import UTC, datetime

import pytest
from support.chat import numbered, source


def transcript(path, steps, model="claude-opus-4-5", gap=10):
    """A Claude Code transcript with perfect caching, in which each step reads a file."""
    lines, prompt, cached = [], 14_000, 0

    def add(kind, message, step):
        time = datetime.fromtimestamp(1_800_000_000 + step * gap, UTC).isoformat()
        ids = {"uuid": str(len(lines)), "parentUuid": str(len(lines) - 1) if lines else None}
        lines.append({"type": kind, **ids, "sessionId": "s", "timestamp": time, "message": message})

    add("user", {"role": "user", "content": "Read it all, 全部."}, 0)
    for n in range(steps):
        call = {
            "type": "tool_use",
            "id": f"t{n}",
            "name": "Read",
            "input": {"file_path": f"/m{n}.py"},
        }
        usage = {"input_tokens": 0, "output_tokens": 50, "cache_read_input_tokens": cached}
        usage["cache_creation_input_tokens"] = prompt - cached
        add(
            "assistant",
            {"id": f"m{n}", "role": "assistant", "model": model, "content": [call], "usage": usage},
            n,
        )
        result = {
            "type": "tool_result",
            "tool_use_id": f"t{n}",
            "content": numbered(source(f"m{n}", 60)),
        }
        add("user", {"role": "user", "content": [result]}, n + 1)
        prompt, cached = prompt + 1_200, prompt if gap < 300 else 0
    path.write_text("\n".join(map(json.dumps, lines)) + "\n")
    return path


def test_with_no_transcripts_it_plays_a_labelled_example_and_stores_nothing(satchel, home):
    done = satchel("replay")
    assert done.returncode == 0
    assert all(word in done.stdout for word in ("scripted example", "estimate", "Total"))
    assert not home.exists()


def test_without_is_the_recorded_usage_and_with_is_lower_on_a_long_run(satchel, tmp_path):
    file = transcript(tmp_path / "long.jsonl", 150)
    report = json.loads(satchel("replay", file, "--json").stdout)
    (run,) = report["runs"]
    prompts = [14_000 + 1_200 * n for n in range(150)]
    dollars = (sum(prompts[:-1]) * 0.5 + prompts[-1] * 6.25 + 150 * 50 * 25) / 1e6
    assert (run["path"], run["requests"]) == (str(file), 150)
    assert run["without"] == {
        "tokens": sum(prompts),
        "peak": prompts[-1],
        "dollars": pytest.approx(dollars, abs=1e-3),
    }
    assert run["with"]["dollars"] < 0.85 * dollars
    assert report["total"]["with"] == run["with"]


def test_a_short_run_shows_its_small_loss(satchel, tmp_path):
    file = transcript(tmp_path / "a.jsonl", 5)
    total = json.loads(satchel("replay", file, "--json", "--login", "plan").stdout)["total"]
    assert -0.02 < total["saved_share"]["dollars"] < 0


def test_keep_alives_are_played_on_a_key_only(satchel, tmp_path):
    file = transcript(tmp_path / "a.jsonl", 10, gap=400)
    key, plan = (
        json.loads(satchel("replay", file, "--json", "--login", login).stdout)["total"]
        for login in ("key", "plan")
    )
    assert (key["keep_alives"] >= 10, plan["keep_alives"]) == (True, 0)


def test_the_login_setting_holds_in_a_replay(satchel, tmp_path):
    file = transcript(tmp_path / "a.jsonl", 10, gap=400)
    auto, plan = (
        json.loads(satchel("replay", file, "--json", SATCHEL_LOGIN=login).stdout)["total"]
        for login in ("auto", "subscription")
    )
    assert (auto["keep_alives"] >= 10, plan["keep_alives"]) == (True, 0)


def test_real_timestamps_decide_when_the_cache_has_expired(satchel, tmp_path):
    files = [transcript(tmp_path / f"{gap}.jsonl", 55, gap=gap) for gap in (10, 4_000)]
    busy, idle = json.loads(satchel("replay", *files, "--json").stdout)["runs"]
    assert idle["cuts"] > busy["cuts"]


def test_an_unknown_model_gets_tokens_and_no_dollars(satchel, tmp_path):
    done = satchel("replay", transcript(tmp_path / "a.jsonl", 5, "house-7"), "--json")
    total = json.loads(done.stdout)["total"]
    assert (total["with"]["dollars"], total["with"]["tokens"] > 0) == (None, True)
    assert done.stderr.count("unknown model 'house-7'") == 1


def test_a_broken_line_or_file_is_named_and_skipped(satchel, tmp_path):
    file = transcript(tmp_path / "a.jsonl", 5)
    file.write_text(file.read_text() + '{"type": "user", "mess')
    done = satchel("replay", file, tmp_path / "gone.jsonl", "--json")
    assert json.loads(done.stdout)["total"]["requests"] == 5
    assert all(part in done.stderr for part in ("a.jsonl: line 12", "gone.jsonl"))
    assert satchel("replay", tmp_path / "gone.jsonl").returncode == 2


def test_it_finds_the_user_s_own_transcripts(satchel, tmp_path):
    folder = tmp_path / "user/.claude/projects/p"
    folder.mkdir(parents=True)
    transcript(folder / "[red]mine.jsonl", 3)
    assert "[red]mine" in satchel("replay").stdout


def test_show_prints_what_the_model_would_see(satchel, tmp_path):
    file = transcript(tmp_path / "long.jsonl", 100, gap=4_000)
    view = satchel("replay", file, "--show", 100).stdout
    assert all(
        part in view for part in ("Read it all, 全部.", "Goal: ", numbered(source("m98", 60)))
    )
    assert numbered(source("m0", 60)) not in view
    assert "only 100 requests" in satchel("replay", file, "--show", 101).stderr
