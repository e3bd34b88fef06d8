"""The embedding path, on a model of three dimensions that is built here."""

import json
import sys

import pytest

from satchel.catalog import embedding
from satchel.catalog.code import Codebase
from satchel.catalog.tools import ToolIndex

MEANINGS = {
    "[UNK]": [0, 0, 0.01],
    "puppy": [1, 0, 0],
    "dog": [1, 0, 0],
    "kitten": [0, 1, 0],
    "cat": [0, 1, 0],
}
TOOLS = [{"name": "groom", "description": "A cat"}, {"name": "walk", "description": "A dog"}]


@pytest.fixture
def model(write):
    pytest.importorskip("onnxruntime")
    onnx = pytest.importorskip("onnx")
    make, types = onnx.helper, onnx.TensorProto
    numbers = [number for vector in MEANINGS.values() for number in vector]
    graph = make.make_graph(
        [make.make_node("Gather", ["table", "input_ids"], ["vectors"])],
        "tiny",
        [make.make_tensor_value_info("input_ids", types.INT64, [1, "length"])],
        [make.make_tensor_value_info("vectors", types.FLOAT, [1, "length", 3])],
        [make.make_tensor("table", types.FLOAT, [len(MEANINGS), 3], numbers)],
    )
    built = make.make_model(graph, ir_version=8, opset_imports=[make.make_opsetid("", 13)])
    vocabulary = {word: number for number, word in enumerate(MEANINGS)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    write("model/tokenizer.json", json.dumps(tokenizer))
    return write("model/model.onnx", built.SerializeToString()).parent


@pytest.fixture
def search(satchel, write):
    catalog = write("tools.json", json.dumps(TOOLS))
    return lambda *args: satchel("tools", "search", "--catalog", catalog, "--json", *args)


def test_it_is_off_until_a_flag_or_the_variable_turns_it_on(search, model, monkeypatch):
    assert search("puppy").stdout == "[]\n"
    assert search("puppy", "--semantic-model", model).stdout == '["walk"]\n'
    monkeypatch.setenv(embedding.VARIABLE, str(model))
    assert search("kitten").stdout == '["groom"]\n'


def test_only_new_texts_are_embedded(model, home, monkeypatch):
    embedder = embedding.Embedder(str(model))
    embedder.compare_with(["dog"])
    embedded, embed = [], embedder._embed
    monkeypatch.setattr(embedder, "_embed", lambda text: embedded.append(text) or embed(text))
    assert embedder.compare_with(["cat", "dog"])("puppy") == pytest.approx([0, 1])
    assert embedded == ["cat", "puppy"]
    assert [path.stat().st_mode & 0o777 for path in (home / "vectors").iterdir()] == [0o600]


def test_it_works_when_the_home_cannot_be_written(model, home):
    home.write_text("a file")
    found = ToolIndex(TOOLS, embedding.Embedder(str(model))).search("puppy")
    assert ([tool.name for tool in found.tools], found.weak) == (["walk"], False)


def test_a_long_query_finds_the_tool_for_each_thing_that_it_asks(model):
    vague = {"name": "chat", "description": "A dog" + " etc" * 170}
    index = ToolIndex([vague, *TOOLS], embedding.Embedder(str(model)))
    query = "puppy runs daily, puppy meets puppy, later brush every small kitten"
    assert [tool.name for tool in index.search(query).tools] == ["walk", "groom", "chat"]


def test_in_code_search_it_only_reorders_what_the_words_found(model, project, write):
    for name, pet in (("a", "cat"), ("b", "cat"), ("c", "dog")):
        write(f"{name}.py", f"def feed(): {pet}\n")
    write("d.py", "def walk(): dog\n")

    def order(embedder):
        return [piece.path for piece in Codebase(project, embedder).search("feed puppy").pieces]

    assert order(None) == ["a.py", "b.py", "c.py"]
    assert order(embedding.Embedder(str(model))) == ["a.py", "c.py", "b.py"]


def test_a_bad_model_gets_one_line(search, model):
    assert "no folder" in search("x", "--semantic-model", model / "absent").stderr
    assert "must hold tokenizer.json" in search("x", "--semantic-model", model.parent).stderr
    (model / "model.onnx").write_text("damaged")
    done = search("x", "--semantic-model", model)
    assert (done.status, done.stderr.count("\n")) == (2, 1)
    assert "not a sentence encoder" in done.stderr


def test_without_the_extra_one_line_says_how_to_get_it(search, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    done = search("x", "--semantic")
    assert (done.status, done.stderr.count("\n")) == (2, 1)
    assert "'.[semantic]'" in done.stderr
