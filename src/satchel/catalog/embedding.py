"""The optional embedding model: a sentence encoder in ONNX form, from the model hub or a folder."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from satchel.base import paths
from satchel.base.errors import SatchelError
from satchel.base.sqlite_file import connect
from satchel.text.clip import encodable, one_line

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
VARIABLE = "SATCHEL_SEMANTIC_MODEL"
_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_MOST_TOKENS = 256
_FORMAT = 1


def choose(*, semantic: bool = False, model: str | None = None) -> "Embedder | None":
    """The model that the user turned on, by a flag or by the variable. Otherwise None."""
    name = model or os.environ.get(VARIABLE) or (DEFAULT_MODEL if semantic else None)
    return Embedder(name) if name else None


class Embedder:
    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self._numpy = _library("numpy")
        runtime = _library("onnxruntime")
        tokenizers = _library("tokenizers")
        vocabulary, weights = _files(model)
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # texts are short, and the agent's own work needs the rest
        options.log_severity_level = 4
        try:
            tokenizer = tokenizers.Tokenizer.from_file(vocabulary)
            tokenizer.truncation = tokenizers.Truncation(max_length=_MOST_TOKENS)
            tokenizer.padding = None
            self._tokenizer = tokenizer.compile()
            self._session = runtime.InferenceSession(
                str(weights), options, providers=["CPUExecutionProvider"]
            )
            self._embed("a trial")
        except Exception as error:  # the runtime's errors share no narrower class
            raise SatchelError(
                f"{model} is not a sentence encoder that can be run: {one_line(str(error), 200)}"
            ) from None
        stamps = [(str(p), p.stat().st_size, p.stat().st_mtime_ns) for p in (vocabulary, weights)]
        self._cache = paths.home() / "vectors" / f"{_digest(repr(stamps))[:16]}.v{_FORMAT}.sqlite"

    def compare_with(self, texts: Sequence[str]) -> Callable[[str], list[float]]:
        """A function from a query to its cosine with each text. Their vectors are kept on disk."""
        keys = list(map(_digest, texts))
        known: dict[str, bytes] = {}
        with suppress(OSError, sqlite3.Error), closing(connect(self._cache)) as db:
            for key in keys:
                known.update(db.execute("SELECT key, vector FROM vectors WHERE key = ?", (key,)))
        new = {_digest(t): self._embed(t).tobytes() for t in texts if _digest(t) not in known}
        with suppress(OSError, sqlite3.Error), closing(connect(self._cache)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector BLOB)")
            db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", new.items())
        known |= new
        matrix = self._numpy.array([self._numpy.frombuffer(known[key], "float32") for key in keys])
        return lambda query: (matrix @ self._embed(query)).tolist() if keys else []

    def _embed(self, text: str) -> Any:
        """The mean of the tokens' vectors, at unit length."""
        numpy = self._numpy
        tokens = self._tokenizer.encode(encodable(text[: 16 * _MOST_TOKENS])).ids or [0]
        ids = numpy.array([tokens], "int64")
        offered = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        inputs = {wanted.name: offered[wanted.name] for wanted in self._session.get_inputs()}
        output = self._session.run(None, inputs)[0]
        vector = output.reshape(-1, output.shape[-1]).mean(axis=0).astype("float32")
        return vector / max(float(numpy.linalg.norm(vector)), 1e-9)


def _digest(text: str) -> str:
    return hashlib.sha256(encodable(text).encode()).hexdigest()


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise SatchelError(
            "semantic search needs the extra `semantic`, on Python 3.14 or earlier: in a clone of "
            "Satchel, run uv tool install --force --python '<3.15' '.[semantic]'"
        ) from None


def _files(model: str) -> tuple[Path, Path]:
    """The tokenizer and the weights. A model is downloaded once, then read from the hub's cache."""
    folder = Path(os.path.expanduser(model))  # noqa: PTH111 - leaves an unknown ~user as it is
    if folder.is_dir():
        weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
        if not weights or not (folder / "tokenizer.json").is_file():
            raise SatchelError(f"{model} must hold tokenizer.json and {' or '.join(_WEIGHTS)}")
        return (folder / "tokenizer.json").resolve(), weights.resolve()
    if model.startswith((".", "/", "~")):
        raise SatchelError(f"there is no folder {model}")
    hub = _library("huggingface_hub")

    def fetch(name: str) -> Path:
        cached = hub.try_to_load_from_cache(model, name)
        return Path(cached if isinstance(cached, str) else hub.hf_hub_download(model, name))

    try:
        return fetch("tokenizer.json"), fetch(_WEIGHTS[0])
    except Exception as error:  # the hub's client passes on the errors of its transport
        raise SatchelError(
            f"{model} is no folder, and its tokenizer.json and {_WEIGHTS[0]} could not be "
            f"downloaded: {one_line(str(error), 160)}"
        ) from None
