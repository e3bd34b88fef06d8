import json
import lzma
import tracemalloc

import pytest
import zstandard
from replay.transcripts.checks import jsonl, read_text
from replay.transcripts.samples import (
    Claude,
    call,
    claude_sample,
    codex_sample,
    opencode_sample,
    pi_sample,
)

from satchel.formats.transcript_places import find, own_transcripts
from satchel.formats.transcripts import TranscriptError, files, read

each_client = pytest.mark.parametrize(
    "sample", [claude_sample, codex_sample, opencode_sample, pi_sample]
)
WORDS = "修复测试 \u2028 \x85 😀 \\ud83d"


@each_client
@pytest.mark.parametrize(
    "save",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.decode().encode("utf-16"),
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n \n" + data.replace(b"\n", b"\n\n"),
        lambda data: data.rstrip(),
        lambda data: lzma.compress(data, preset=0),
        zstandard.compress,
    ],
    ids=["bom", "utf-16", "crlf", "blank lines", "no last newline", "xz", "zstd"],
)
def test_how_a_file_was_saved_makes_no_difference(tmp_path, sample, save):
    clean = read_text(tmp_path, jsonl(sample(WORDS)))
    raw = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in sample(WORDS))
    saved = read_text(tmp_path, save(raw.encode()))
    assert (list(saved.turns), saved.problems) == (list(clean.turns), [])
    assert json.dumps(WORDS) in json.dumps(saved.turns[0].history)


@each_client
def test_half_a_surrogate_pair_is_replaced(tmp_path, sample):
    cut = read_text(tmp_path, jsonl(sample("😀 \ud83d \ude00")))
    assert list(cut.turns) == list(read_text(tmp_path, jsonl(sample("😀 \ufffd \ufffd"))).turns)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\n \n", "empty"),
        (bytes(range(256)), "not a transcript"),
        (b"[" * 100_000, "not a transcript"),
        (b'{"n": ' + b"9" * 5000 + b"}", "not a transcript"),
        (b'{"type": "session", "id": "1"}\n{"type": "message", "message": {}}', "not a transcript"),
        (b'{"info": {}, "messages": [{"role": "system", "content": "x"}]}', "not a transcript"),
        (b'{"info": {},\n"messages": [', "broken JSON at line 2"),
        (lzma.compress(jsonl(claude_sample()).encode(), preset=0)[:-30], "truncated"),
        (b"\x28\xb5\x2f\xfd" + b"\xff" * 20, "damaged"),
        (b"SQLite format 3\0" + b"x" * 200, "cannot read the database"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_transcript_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(TranscriptError, match=cause):
        read_text(tmp_path, content)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(TranscriptError, match="No such file"):
        list(read(tmp_path / "missing"))
    with pytest.raises(TranscriptError, match="not a regular file"):
        list(read(tmp_path))


@pytest.mark.parametrize("pack", [bytes, lzma.compress, zstandard.compress])
def test_the_size_limit_applies_to_the_unpacked_file(tmp_path, monkeypatch, pack):
    data = jsonl(claude_sample()).encode()
    monkeypatch.setattr(files, "MAX_BYTES", len(data))
    assert read_text(tmp_path, pack(data)).turns
    with pytest.raises(TranscriptError, match="larger than the limit"):
        read_text(tmp_path, pack(data + b"\n"))


def damaged(value):
    """The value with each of its parts in turn replaced by something of another shape."""
    yield from (None, -1, "", [[]], {"type": {}})
    if isinstance(value, dict):
        for key in value:
            yield from (value | {key: other} for other in damaged(value[key]))
    elif isinstance(value, list):
        for at, each in enumerate(value):
            yield from ([*value[:at], other, *value[at + 1 :]] for other in damaged(each))


@each_client
def test_a_wrong_shape_anywhere_leaves_valid_requests_or_a_refusal(tmp_path, sample):
    noted = refused = 0
    for lines in damaged(sample()):
        try:
            noted += bool(read_text(tmp_path, jsonl(lines if type(lines) is list else [])).problems)
        except TranscriptError:
            refused += 1
    assert noted > refused


def test_memory_grows_in_step_with_the_file(tmp_path):
    def held(requests):
        log = Claude()
        log.user("go")
        for number in range(requests):
            log.reply(f"m{number}", call(f"c{number}"))
            log.result(f"c{number}", "ok")
        path = tmp_path / "long"
        path.write_text(jsonl(log.lines))
        tracemalloc.start()
        (run,) = read(path)
        size, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert len(run.turns[-1].history) == 2 * requests - 1
        return size

    assert held(800) < 5 * held(200)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [folder / name for name in names]


def test_find_expands_folders_and_lists_each_file_once(tmp_path):
    wanted = touch(tmp_path, "a.jsonl", "b.json.xz", "s/subagents/agent-1.jsonl")
    notes, *_ = touch(tmp_path, "notes", "s/subagents/agent-1.meta.json", "s/tool-results/1.json")
    (tmp_path / "s/loop").symlink_to(tmp_path)
    missing = tmp_path / "missing"
    given = [tmp_path, tmp_path / "s/../a.jsonl", notes, missing]
    assert find(given) == [*wanted, notes, missing]


@pytest.mark.parametrize("moved", [False, True])
def test_own_transcripts_follow_each_clients_variable(tmp_path, monkeypatch, moved):
    monkeypatch.setenv("HOME", str(tmp_path / "nobody" if moved else tmp_path))
    folders = {"CLAUDE_CONFIG_DIR": ".claude", "CODEX_HOME": ".codex"}
    folders |= {"PI_CODING_AGENT_DIR": ".pi/agent", "PI_CODING_AGENT_SESSION_DIR": "none"}
    for variable, folder in (folders | {"XDG_DATA_HOME": ".local/share"}).items():
        monkeypatch.setenv(variable, str(tmp_path / folder) if moved else "")
    assert own_transcripts() == []
    wanted = touch(
        tmp_path,
        ".claude/projects/p/s.jsonl",
        ".claude/projects/p/s/subagents/agent-1.jsonl",
        ".codex/sessions/2026/01/01/rollout-1.jsonl",
        ".codex/archived_sessions/rollout-0.jsonl.zst",
        ".local/share/opencode/opencode.db",
        ".pi/agent/sessions/--p--/1_s.jsonl",
    )
    touch(tmp_path, ".claude/history.jsonl", ".local/share/opencode/settings.json")
    assert own_transcripts() == list(map(str, wanted))
