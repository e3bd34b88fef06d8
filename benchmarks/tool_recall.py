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
import re
from pathlib import Path
from statistics import mean

import bm25s

from satchel.catalog import embedding
from satchel.catalog.tools import ToolIndex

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


def main() -> None:
    parser = argparse.ArgumentParser(description="Recall@5 of tool search.")
    parser.add_argument("shared", type=Path)
    parser.add_argument("--semantic", action="store_true")
    parser.add_argument("--semantic-model")
    args = parser.parse_args()
    embedder = embedding.choose(args.semantic, args.semantic_model)

    sets = {name: load(args.shared, name) for name in SETS}
    indexes = {name: ToolIndex(data["tools"], embedder) for name, data in sets.items()}
    columns = ("queries", "BM25", "all", "tuning", "held-out", "weak:hit", "weak:miss")
    print(f"{'':14}" + "".join(f"{column:>11}" for column in columns))
    for name, data in sets.items():
        queries = data["queries"]
        texts = [" ".join(query["text"].split()) for query in queries]  # as one line of stdin
        answers = [indexes[name].search(text) for text in texts]
        scores = [
            recall([tool.name for tool in answer.tools], query)
            for answer, query in zip(answers, queries, strict=True)
        ]
        rows = list(zip(queries, answers, scores, strict=True))
        figures = (
            mean(map(recall, plain_bm25(data["tools"], texts), queries)),
            mean(scores),
            mean(score for query, _, score in rows if not is_held_out(query["text"])),
            mean(score for query, _, score in rows if is_held_out(query["text"])),
            # How often a result is called weak when it has a relevant tool, and when it has none.
            mean(answer.weak for _, answer, score in rows if score),
            mean(answer.weak for _, answer, score in rows if not score),
        )
        print(f"{name:14}{len(queries):11}" + "".join(f"{figure:11.3f}" for figure in figures))


if __name__ == "__main__":
    main()
