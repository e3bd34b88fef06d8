"""Odd transcripts, for `fuzzing.py`. Each gives runs, or a `TranscriptError`."""

import json
from contextlib import suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from replay.transcripts.samples import (
    claude_sample,
    codex_sample,
    opencode2_sample,
    opencode_sample,
    pi_sample,
)

from satchel.base.settings import Settings
from satchel.formats.transcripts import SeenRequests, TranscriptError, read
from satchel.report import replays
from satchel.report.replay.batch import LeftOut
from satchel.report.replay.managed_runs import shows_a_cut
from satchel.report.replay.player import Job, Player

SAMPLES = (claude_sample, codex_sample, opencode_sample, opencode2_sample, pi_sample)
_ODD_VALUES = [None, True, 0, -1, 0.5, 10**14, 1e999, "", " ", "\ud83d", "u0", "a", [], [{}], {}]
_ODD_VALUES += ["0001-01-01", "9999-12-31T23:59:59-23:00", "user", "assistant", "tool_use", "image"]
_COUNTS = ["input_tokens", "cached_input_tokens", "cache_read_input_tokens", "output_tokens"]
_MORE_KEYS = [*_COUNTS, "cache_creation_input_tokens", "cache_creation", "iterations", "speed"]
_MORE_KEYS += ["service_tier", "model", "source", "forked_from_id", "parentID", "isSidechain"]


def lines_of(records):
    return [json.dumps(record) + "\n" for record in records]


def runs_in(text):
    with TemporaryDirectory() as folder, suppress(TranscriptError):
        path = Path(folder, "run.jsonl")
        path.write_bytes(text.encode())
        return list(read(path))
    return []


def read_export(text):
    """The text is what stands in the list of messages."""
    return runs_in('{"info": {"id": "s"}, "messages": [' + text.rstrip(",") + "]}")


def play_damaged(text):
    """The text seeds a sample with odd values and with lines out of order, which is played too."""
    random = Random(text[:200])
    records = random.choice(SAMPLES)()
    for _ in range(random.randint(1, 4)):
        part = random.choice(list(_containers(records)))
        if isinstance(part, dict):
            key = random.choice(random.choice([list(part) or _MORE_KEYS, _MORE_KEYS]))
            part[key] = json.loads(json.dumps(random.choice(_ODD_VALUES)))
        elif part:
            part.insert(random.randrange(len(part)), random.choice(part))
    for run in runs_in("".join(lines_of(records))):
        SeenRequests().add(run)
        try:
            shows_a_cut(run)
            player = Player(Job(run), Settings(), lambda notice: None, None)
        except TranscriptError:
            continue
        played = [player.play()] if run.turns else []
        found = replays.figures(played, LeftOut())["total"]
        assert all((n or 0) >= 0 for side in ("with", "without") for n in found[side].values())


def _containers(value):
    if isinstance(value, dict | list):
        yield value
        for each in value.values() if isinstance(value, dict) else value:
            yield from _containers(each)
