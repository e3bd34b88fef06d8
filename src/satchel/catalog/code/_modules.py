"""From an import to the project's files that it names, by each language's usual layout."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from posixpath import basename, commonpath, dirname, join, normpath, splitext

from satchel.base.errors import SatchelError
from satchel.catalog.code import _files
from satchel.text import syntax

_SCRIPT_SUFFIXES = (".ts", ".tsx", ".d.ts", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts")
_PYTHON_ENDINGS = ("/__init__.py", ".py", ".pyi")
_RUST_ROOTS = ("lib.rs", "main.rs")
_GO_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.MULTILINE)


class Resolver:
    def __init__(self, root: Path, files: Iterable[str]) -> None:
        self._root = root
        self._files = set(files)
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        self._by_folder: dict[str, list[str]] = defaultdict(list)
        for path in sorted(self._files):
            self._by_folder[dirname(path)].append(path)
            parts = path.split("/")
            for start in range(len(parts)):
                self._by_ending["/".join(parts[start:])].append(path)
        self._go_modules = self._read_go_modules()

    def resolve(self, importer: str, module: str) -> list[str]:
        """The files that an import names: none if the module is not the project's own."""
        language = syntax.language(importer) or ""
        by_language = {
            "python": self._python,
            "go": self._go,
            "rust": self._rust,
            "java": self._java,
            "c": self._c,
        }
        return by_language.get(language, self._script)(importer, module)

    def _python(self, importer: str, imported: str) -> list[str]:
        module, _, name = imported.partition(":")
        bare = module.lstrip(".")
        stems = [join(*bare.split("."), name).rstrip("/"), bare.replace(".", "/")]
        dots = len(module) - len(bare)
        if dots:
            base = join(dirname(importer), *[".."] * (dots - 1))
            return self._first(
                f"{normpath(join(base, stem))}{end}" for stem in stems for end in _PYTHON_ENDINGS
            )
        for ending in (stem + end for stem in stems for end in _PYTHON_ENDINGS):
            found = [
                path
                for path in self._by_ending.get(ending, ())
                if self._on_python_path(path.removesuffix(ending), importer, bare)
            ]
            if found:
                return _nearest(importer, found)
        return []

    def _on_python_path(self, folder: str, importer: str, module: str) -> bool:
        if f"{folder}__init__.py" in self._files:
            return False
        if module.partition(".")[0] in sys.stdlib_module_names:
            return folder.rstrip("/") == dirname(importer)
        return True

    def _script(self, importer: str, module: str) -> list[str]:
        aliased = module.startswith(("@/", "~/"))
        if not aliased and not module.startswith("."):
            return []
        base = module[2:] if aliased else normpath(join(dirname(importer), module))
        # TypeScript imports `a.ts` by the name of its output, `a.js`.
        stem = splitext(base)[0] if base.endswith(_SCRIPT_SUFFIXES) else base
        names = [base, *(s + end for s in (stem, f"{base}/index") for end in _SCRIPT_SUFFIXES)]
        return self._by_any_ending(importer, names) if aliased else self._first(names)

    def _go(self, importer: str, package: str) -> list[str]:
        for module in sorted(self._go_modules, key=len, reverse=True):
            if f"{package}/".startswith(f"{module}/"):
                folder = join(self._go_modules[module], package[len(module) + 1 :]).rstrip("/")
                files = self._by_folder.get(folder, ())
                return [p for p in files if p.endswith(".go") and not p.endswith("_test.go")]
        return []

    def _read_go_modules(self) -> dict[str, str]:
        packages = {dirname(path) for path in self._files if path.endswith(".go")}
        modules = {}
        for folder in sorted({above for package in packages for above in _upwards(package)}):
            with suppress(SatchelError):
                named = _GO_MODULE.search(_files.read(self._root, join(folder, "go.mod")))
                if named:
                    modules[named[1]] = folder
        return modules

    def _rust(self, importer: str, path: str) -> list[str]:
        parts = path.split("::")
        owns_folder = basename(importer) in ("mod.rs", *_RUST_ROOTS)
        base = dirname(importer) if owns_folder else splitext(importer)[0]
        anchored = parts[0] in ("crate", "self", "super")
        while parts and parts[0] in ("crate", "self", "super"):
            step = parts.pop(0)
            if step == "super":
                base = dirname(base)
            elif step == "crate":
                crates = (f for f in _upwards(base) if self._first(join(f, r) for r in _RUST_ROOTS))
                base = next(crates, base)
        stems = [join(base, *parts[:length]) for length in range(len(parts), -anchored, -1)]
        ends = (".rs", "/mod.rs", *(f"/{name}" for name in _RUST_ROOTS))
        return self._first(stem + end for stem in stems for end in ends)

    def _java(self, importer: str, name: str) -> list[str]:
        parts = name.removesuffix(".*").split(".")
        classes = [f"{'/'.join(parts[:length])}.java" for length in range(len(parts), 1, -1)]
        found = self._by_any_ending(importer, classes)
        if found or not name.endswith(".*"):
            return found
        package = f"/{'/'.join(parts)}"
        folders = (files for at, files in self._by_folder.items() if f"/{at}".endswith(package))
        return [path for files in folders for path in files if path.endswith(".java")]

    def _c(self, importer: str, header: str) -> list[str]:
        if header.startswith("<"):
            return self._by_any_ending(importer, [f"include/{header.strip('<>')}"])
        beside = self._first([join(dirname(importer), header)])
        return beside or self._by_any_ending(importer, [header])

    def _first(self, paths: Iterable[str]) -> list[str]:
        normal = (normpath(path.lstrip("/")) for path in paths)
        return next(([path] for path in normal if path in self._files), [])

    def _by_any_ending(self, importer: str, endings: Iterable[str]) -> list[str]:
        found = (self._by_ending[ending] for ending in endings if ending in self._by_ending)
        return _nearest(importer, next(found, []))


def _nearest(importer: str, paths: list[str]) -> list[str]:
    if len(paths) < 2:
        return paths
    return [max(paths, key=lambda path: (len(commonpath([importer, path])), -len(path)))]


def _upwards(folder: str) -> list[str]:
    """The folder and each one above it, up to the project's, which is the empty string."""
    parts = folder.split("/") if folder else []
    return ["/".join(parts[:length]) for length in range(len(parts), -1, -1)]
