"""Measures `satchel recall` and `satchel handover` on the sample, as whole processes.

    uv run python benchmarks/history.py SHARED questions
    uv run python benchmarks/history.py SHARED handovers FOLDER
    uv run python benchmarks/history.py SHARED speed [--transcripts 1000]

`questions` counts those with a string of their evidence in the first 8,000 characters of a search
of their run. `handovers` writes each run's hand-over as of its questions' step, with them, for a
reader to answer. `speed` needs `rg`, and 2 GB of temporary space.
"""

import argparse
import json
import lzma
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SATCHEL = str(Path(sys.executable).with_name("satchel"))


def make_home(folder, transcripts):
    """The environment of a user with these transcripts, all of one repository in the folder."""
    (folder / "repository" / ".git").mkdir(parents=True)
    (folder / ".claude" / "projects").mkdir(parents=True)
    cwd = f'"cwd":{json.dumps(str(folder / "repository"))}'
    for number, text in enumerate(transcripts):
        moved = re.sub(r'"cwd": ?"(?:[^"\\]|\\.)*"', lambda match: cwd, text)
        (folder / ".claude" / "projects" / f"{number}.jsonl").write_text(moved, "utf-8")
    return {"HOME": str(folder), "PATH": os.environ["PATH"], "SATCHEL_KEEP_DAYS": "36500"}


def printed(env, *command):
    where = Path(env["HOME"], "repository")
    return subprocess.run(command, env=env, cwd=where, capture_output=True, text=True).stdout


def unpacked(path):
    return lzma.decompress(path.read_bytes()).decode()


def probes(sample):
    """Each probed run's name, step, questions and transcript."""
    for path in sorted((sample / "probes").glob("*.json")):
        run, _, step = path.stem.rpartition("-")
        transcript = unpacked(sample / "raw" / f"{run}.jsonl.xz")
        yield run, int(step), json.loads(path.read_text("utf-8")), transcript


def questions(sample):
    found = []
    for _, _, asked, transcript in probes(sample):
        with tempfile.TemporaryDirectory() as folder:
            env = make_home(Path(folder), [transcript])
            for question in asked:
                hits = printed(env, SATCHEL, "recall", "--", question["question"])[:8_000]
                found.append(any(evidence in hits for evidence in question["evidence"]))
    print(f"odd questions, tuned on: {sum(found[::2])} of {len(found[::2])}")
    print(f"even questions, held out: {sum(found[1::2])} of {len(found[1::2])}")


def cut_off(transcript, messages, step):
    """The transcript's lines before the first that holds the reply at that step."""
    blocks = (block for message in messages[:step] for block in message["content"])
    last_call = [block["id"] for block in blocks if block["type"] == "tool_use"][-1]
    first = messages[step]["content"][0]
    mark = first.get("id") or json.dumps(first["text"][:60], ensure_ascii=False)[1:-1]
    end = transcript.index(mark, transcript.index(last_call))
    return transcript[: transcript.rindex("\n", 0, end) + 1]


def handovers(sample, out):
    out.mkdir(parents=True, exist_ok=True)
    for run, step, asked, transcript in probes(sample):
        messages = json.loads(unpacked(sample / "runs" / f"{run}.json.xz"))["messages"]
        with tempfile.TemporaryDirectory() as folder:
            env = make_home(Path(folder), [cut_off(transcript, messages, step)])
            text = printed(env, SATCHEL, "handover")
        listed = "".join(f"{n}. {each['question']}\n" for n, each in enumerate(asked, 1))
        (out / f"{run}-{step}.txt").write_text(f"{text}\n=== questions ===\n{listed}", "utf-8")
        print(f"{run}: {len(text):,} characters")


def distinct(paths, number):
    """So many copies. Each has its own ids, and its own spelling of one long word in ten."""
    for at in range(number):
        text = unpacked(paths[at % len(paths)])
        suffix = "".join(random.Random(at).choices("abcdefghijklmnopqrstuvwxyz", k=3))
        text = re.sub(
            r"\b[0-9a-f]{8}(?=-[0-9a-f]{4}-)", lambda m, at=at: f"{at:03x}{m[0][3:]}", text
        )

        def respelt(word, at=at, suffix=suffix):
            return word[0] + suffix if (len(word[0]) + ord(word[0][0]) + at) % 10 == 0 else word[0]

        yield re.sub(r"(?<= )[a-z]{5,}(?= )", respelt, text)


def measured(env, *command):
    """Seconds on the clock, seconds of CPU, and megabytes of memory."""
    began = time.perf_counter()
    where = Path(env["HOME"], "repository")
    child = subprocess.Popen(command, env=env, cwd=where, stdout=subprocess.PIPE)
    child.stdout.read()
    _, status, used = os.wait4(child.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1), command
    return time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1e3


def speed(sample, number):
    originals = sorted((sample / "raw").iterdir())
    with tempfile.TemporaryDirectory() as folder:
        env = make_home(Path(folder), distinct(originals, number))
        files = Path(folder, ".claude")
        size = sum(path.stat().st_size for path in files.rglob("*.jsonl"))
        clock, cpu, memory = measured(env, SATCHEL, "recall", "kafka")
        index = sum(path.stat().st_size for path in Path(folder).rglob("index.*"))
        print(f"{size / 1e6:,.0f} MB indexed in {clock:.0f} s ({cpu:.0f} s of CPU),", end=" ")
        print(f"with {memory:.0f} MB of memory, into {index / 1e6:,.0f} MB")
        for query in ("kafka", "parse errors", "Why did CI fail after the suite passed locally?"):
            patterns = [f"-e{word}" for word in re.findall(r"\w{4,}", query)]
            for command in ([SATCHEL, "recall", query], ["rg", "-i", "-c", *patterns, str(files)]):
                clocks, cpus, _ = zip(*(measured(env, *command) for _ in range(7)), strict=True)
                times = f"{statistics.median(clocks):.3f} s, {statistics.median(cpus):.3f} s of CPU"
                print(f"{Path(command[0]).name:8} {times}  {query}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("shared", type=Path)
    parser.add_argument("what", choices=["questions", "handovers", "speed"])
    parser.add_argument("folder", type=Path, nargs="?", default=Path("handovers"))
    parser.add_argument("--transcripts", type=int, default=1_000)
    args = parser.parse_args()
    sample = args.shared / "data" / "sample"
    if args.what == "questions":
        questions(sample)
    elif args.what == "handovers":
        handovers(sample, args.folder)
    else:
        speed(sample, args.transcripts)


if __name__ == "__main__":
    main()
