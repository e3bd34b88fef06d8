"""Recall@5 of tool search on three public sets, beside plain BM25.

    uv run python benchmarks/tool_recall.py SHARED [--semantic] [--semantic-model NAME_OR_FOLDER]

SHARED is the folder that holds `data/tools/*.json.xz`: LiveMCPBench (Mo, Zhong and colleagues,
2025), BFCL (Patil, Mao, Yan and the Berkeley Gorilla team) and MetaTool (Huang and colleagues,
2023). Half of each set's queries, chosen by a hash of their text, are held out from tuning.
"""

import argparse
import hashlib
import json
import lzma
import math
import re
from pathlib import Path
from statistics import mean

import bm25s

from satchel.catalog import embedding
from satchel.catalog.tools import ToolIndex
from satchel.catalog.words import spaced

SETS = ("livemcpbench", "bfcl", "metatool")


def load(shared: Path, name: str) -> dict:
    with lzma.open(shared / f"data/tools/{name}.json.xz", "rt", encoding="utf-8") as file:
        return json.load(file)


def is_held_out(text: str) -> bool:
    return hashlib.sha256(text.encode()).digest()[0] % 2 == 0


def recall(names: list[str], query: dict) -> float:
    return mean(name in names for name in query["relevant"])


def plain_bm25(tools: list[dict], texts: list[str]) -> list[list[str]]:
    def split(text: str) -> list[str]:
        return re.findall(r"\w+", text.lower())

    index = bm25s.BM25(k1=1.2, b=0.75)
    index.index([split(f"{t['name']} {t['description']}") for t in tools], show_progress=False)
    best, _ = index.retrieve([split(text) for text in texts], k=5, show_progress=False)
    return [[tools[at]["name"] for at in row] for row in best]


def recall_by_name(index: ToolIndex) -> float:
    """How often a tool is found by its name in another spelling: `ReadFile` for `read_file`."""
    return mean(
        tool in index.search(spaced(tool.name).title().replace(" ", "")).tools
        for tool in index.tools
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Recall@5 of tool search.")
    parser.add_argument("shared", type=Path)
    parser.add_argument("--semantic", action="store_true")
    parser.add_argument("--semantic-model")
    args = parser.parse_args()
    embedder = embedding.choose(semantic=args.semantic, model=args.semantic_model)

    columns = ("queries", "plain BM25", "Satchel", "weak if hit", "weak if miss")
    print(f"{'':24}" + "".join(f"{column:>14}" for column in columns))
    for name in SETS:
        data = load(args.shared, name)
        index, queries = ToolIndex(data["tools"], embedder), data["queries"]
        texts = [" ".join(query["text"].split()) for query in queries]  # as one line of stdin
        parts = {"all": [], "tuning": [], "held-out": []}
        for query, text, plain in zip(
            queries, texts, plain_bm25(data["tools"], texts), strict=True
        ):
            found = index.search(text)
            row = recall(plain, query), recall([t.name for t in found.tools], query), found.weak
            parts["all"].append(row)
            parts["held-out" if is_held_out(query["text"]) else "tuning"].append(row)
        for part, rows in parts.items():
            figures = (
                [plain for plain, _, _ in rows],
                [score for _, score, _ in rows],
                # How often a result is called weak when it has a relevant tool, and when not.
                [weak for _, score, weak in rows if score],
                [weak for _, score, weak in rows if not score],
            )
            means = "".join(f"{mean(values or [math.nan]):14.3f}" for values in figures)
            print(f"{f'{name} {part}':24}{len(rows):14}{means}")
        print(f"{f'{name} by name':24}{len(index.tools):14}{'':14}{recall_by_name(index):14.3f}")


if __name__ == "__main__":
    main()
