"""The five questions that code search answers."""

import difflib
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from sqlite3 import Connection

from satchel.base.errors import SatchelError
from satchel.catalog.code import _files
from satchel.catalog.code._answers import Deps, Matches, Outline, Piece
from satchel.catalog.code._index import LOOSE, Index, name_parts, source
from satchel.catalog.code._modules import Resolver
from satchel.catalog.embedding import Embedder
from satchel.catalog.words import spaced, terms
from satchel.text import syntax
from satchel.text.clip import encodable, line_count, listed, one_line

_COLUMNS = "path, qualified, kind, first_line, last_line"
_TESTS = re.compile(r"(?:^|/)(?:\w*_)?_*(?:tests?|spec)_*[/_.]|[._](?:test|spec)\.|Tests?\.java$")
_FUNCTIONS = ("function", "method", "test")
_MOST_PIECES = 200
_MOST_TERMS = 32
_CANDIDATES = 300
_TEST_WEIGHT = 0.6  # tests repeat the words of what they test
_LOOSE_WEIGHT = 0.7  # and so do imports
_REORDERED = 30  # how many of the best matches an embedding model may put in another order
_FUSION = 10


class Codebase:
    """A project's code. Each question first brings the index up to date. Threads can share it."""

    def __init__(self, root: Path, embedder: Embedder | None = None) -> None:
        self.root = root.resolve()
        self._index = Index(self.root)
        self._embedder = embedder

    def update(self) -> int:
        """The number of source files, once what has changed is indexed."""
        return len(self._index.ask(_paths))

    def outline(self, file: str | Path) -> Outline:
        """The definitions or headings of a file, named from the root or by its absolute path."""
        path = _files.locate(self.root, file)
        if not syntax.supported(path):
            raise SatchelError(f"{path} is in no language that code search knows")
        text = _files.read(self.root, path)
        return Outline(path, line_count(text), syntax.outline(path, text))

    def find(self, symbol: str) -> Matches:
        """The definitions of `total`, `Cart.total` or `shop.cart.Cart.total`, tests last."""
        parts = _parts(symbol)
        return self._index.ask(lambda db: _find(db, parts))

    def refs(self, symbol: str) -> Matches:
        """The functions that use a name. Of `Cart.total`, files that name `Cart` come first."""
        parts = _parts(symbol)
        return self._index.ask(lambda db: _refs(db, parts))

    def deps(self, file: str | Path) -> Deps:
        path = _files.locate(self.root, file)
        if not syntax.language(path):
            raise SatchelError(f"{path} is in no programming language that code search knows")
        _files.read_source(self.root, path)  # names the cause, if the index passes over it
        return self._index.ask(lambda db: _deps(db, self.root, path))

    def search(self, words: str, *, limit: int = 10) -> Matches:
        """The definitions that best fit some words, by their names, places and text."""
        if not words.strip() or limit < 1:
            raise SatchelError("give some words to search for, and a limit of at least 1")
        wanted = list(dict.fromkeys(terms(words)))[:_MOST_TERMS]
        fetched = max(limit, _REORDERED) if self._embedder else limit
        found = self._index.ask(lambda db: _search(db, wanted, fetched))
        if not self._embedder:
            return found
        return Matches(_by_meaning(self._embedder, words, found.pieces)[:limit], notes=found.notes)


def _paths(db: Connection) -> list[str]:
    return [path for (path,) in db.execute("SELECT path FROM files")]


def _parts(symbol: str) -> list[str]:
    if parts := name_parts(encodable(symbol)):
        return parts
    raise SatchelError("give the name of a symbol")


def _find(db: Connection, parts: list[str]) -> Matches:
    found = [row for row in _indexed(db, "name", parts[-1]) if _owned_by(row, parts[:-1])]
    found = [row for row in found if name_parts(row.name)[-1] == parts[-1]] or found
    if not found:
        names = [name for (name,) in db.execute("SELECT DISTINCT name FROM pieces")]
        close = difflib.get_close_matches(parts[-1], names, n=5, cutoff=0.75)
        hint = f"; similar names: {', '.join(close)}" if close else "; try search or refs"
        return _nothing(db, f"No definition of {one_line('.'.join(parts), 80)}{hint}")
    found.sort(key=lambda row: (_is_test(row.path), row.name.count("."), row.path, row.first_line))
    pieces = [_with_text(db, row) for row in found[:_MOST_PIECES]]
    return Matches(pieces, len(found) - len(pieces))


def _owned_by(row: Piece, owners: list[str]) -> bool:
    """Whether these are among the row's folders, file and classes, in this order."""
    chain = [*row.path.rpartition(".")[0].split("/"), *name_parts(row.name)[:-1]]
    remaining = (link.casefold() for link in chain)
    return all(owner.casefold() in remaining for owner in owners)


def _refs(db: Connection, parts: list[str]) -> Matches:
    name = parts[-1]
    owner = "".join(parts[-2:-1])
    whole_word = re.compile(rf"{re.escape(name)}(?<!\w{re.escape(name)})(?!\w)")
    texts = db.execute("SELECT path, text FROM sources WHERE instr(text, ?)", (name,))
    files = sorted(
        (_is_test(path), owner not in text, path) for path, text in texts if whole_word.search(text)
    )
    pieces: list[Piece] = []
    for done, (*_, path) in enumerate(files):
        if len(pieces) >= _MOST_PIECES:
            note = f"{len(files) - done:,} more files mention {one_line(name, 80)}"
            return Matches(pieces[:_MOST_PIECES], len(pieces) - _MOST_PIECES, [note])
        pieces += _users(db, path, name)
    if not pieces:
        return _nothing(db, f"No use of {one_line(name, 80)} outside comments and strings")
    return Matches(sorted(pieces, key=lambda piece: (_is_test(piece.path), not piece.name)))


def _users(db: Connection, path: str, name: str) -> list[Piece]:
    """The innermost function around each use in one file, or else the line itself."""
    rows = _indexed(db, "path", path)
    functions = sorted((r for r in rows if r.kind in _FUNCTIONS), key=lambda r: -r.first_line)
    uses: dict[Piece, list[int]] = defaultdict(list)
    for line in syntax.uses(path, source(db, path), name):
        around = (row for row in functions if row.first_line <= line <= row.last_line)
        uses[next(around, Piece(path, "", LOOSE, line, line))].append(line)
    return [replace(_with_text(db, row), uses=tuple(used)) for row, used in uses.items()]


def _deps(db: Connection, root: Path, path: str) -> Deps:
    files = _paths(db)
    if path not in files:
        raise SatchelError(f"{path} is in a folder of dependencies, which is not indexed")
    resolver = Resolver(root, files)
    imports: set[str] = set()
    external = set()
    imported_by = set()
    for importer, module in db.execute("SELECT path, module FROM imports").fetchall():
        targets = resolver.resolve(importer, module)
        if importer == path and targets:
            imports.update(targets)
        elif importer == path:
            external.add(module.partition(":")[0] if syntax.language(path) == "python" else module)
        elif path in targets:
            imported_by.add(importer)
    users = sorted(imported_by, key=lambda user: (_is_test(user), user))
    return Deps(path, sorted(imports - {path}), sorted(external), users)


def _search(db: Connection, wanted: list[str], limit: int) -> Matches:
    # A term holds only letters and digits, so in quotes it is never query syntax.
    query = " OR ".join(f'"{term}"' for term in wanted) or '""'
    candidates = db.execute(
        f"""SELECT {_COLUMNS}, score, text FROM pieces JOIN (
                SELECT rowid, -bm25(words, 6, 2, 1) AS score,
                       name || ' ' || place || ' ' || body AS text
                FROM words WHERE words MATCH ? ORDER BY score DESC LIMIT ?
            ) AS hit ON hit.rowid = id""",
        (query, min(max(limit, _CANDIDATES), 10_000)),
    )
    scored = []
    for *columns, score, text in candidates:
        row = Piece(*columns)
        if _is_test(row.path) and "test" not in wanted:
            score *= _TEST_WEIGHT
        if row.kind == LOOSE:
            score *= _LOOSE_WEIGHT
        scored.append((-score, row, text))
    if not scored:
        return _nothing(db, "No code matches these words")
    best = sorted(scored)[:limit]
    *_, top_text = best[0]
    is_weak = len(set(top_text.split()).intersection(wanted)) < len(wanted) / 2
    notes = ["Weak match: the best has under half of the words"] if is_weak else []
    return Matches([_with_text(db, row) for _, row, _ in best], notes=notes)


def _by_meaning(embedder: Embedder, words: str, pieces: list[Piece]) -> list[Piece]:
    """The pieces in the reciprocal rank fusion of their orders by words and by meaning."""
    cosines = embedder.compare_with([f"{spaced(p.name)}\n{p.text}" for p in pieces])(words)
    order = sorted(range(len(pieces)), key=lambda at: -cosines[at])
    fused = {at: 1 / (_FUSION + at) + 1 / (_FUSION + rank) for rank, at in enumerate(order)}
    return [pieces[at] for at in sorted(fused, key=lambda at: (-fused[at], at))]


def _nothing(db: Connection, note: str) -> Matches:
    """A miss, with what was not searched."""
    causes = [c for (c,) in db.execute("SELECT skipped FROM files WHERE skipped IS NOT NULL")]
    skipped = [f"Not searched: {listed(sorted(causes), 2)}"] if causes else []
    return Matches([], notes=[note, *skipped])


def _indexed(db: Connection, column: str, value: str) -> list[Piece]:
    """The pieces that have this value in a column, as yet without their text."""
    rows = db.execute(f"SELECT {_COLUMNS} FROM pieces WHERE {column} = ?", (value,))
    return [Piece(*row) for row in rows]


def _with_text(db: Connection, row: Piece) -> Piece:
    lines = source(db, row.path).split("\n", row.last_line)
    return replace(row, text="\n".join(lines[row.first_line - 1 : row.last_line]))


def _is_test(path: str) -> bool:
    return bool(_TESTS.search(path))
