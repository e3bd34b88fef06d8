"""What a project's `.gitignore` files leave out."""

from pathlib import Path

from pathspec import GitIgnoreSpec

from satchel.text.encoding import decode

_MOST_BYTES = 1_000_000

Rules = tuple[tuple[str, GitIgnoreSpec], ...]
"""Each ignore file that applies, after the folder that it is in, outermost first."""


def is_ignored(root: Path, path: str) -> bool:
    """Whether git leaves out this file, or a folder above it. `path` is from the root."""
    rules, folder = repository_rules(root), ""
    for name in path.split("/")[:-1]:
        rules = with_rules(rules, root, folder)
        folder += f"{name}/"
        if ignores(rules, folder):
            return True
    return ignores(with_rules(rules, root, folder), path)


def repository_rules(root: Path) -> Rules:
    return with_rules((), root, "", ".git/info/exclude")


def with_rules(rules: Rules, root: Path, folder: str, name: str = ".gitignore") -> Rules:
    """Adds the rules of a folder, which is empty or ends in a slash. Like git, follows no link."""
    path = root / folder / name
    try:
        if path.is_symlink() or not path.is_file() or path.stat().st_size > _MOST_BYTES:
            return rules
        lines = decode(path.read_bytes(), "replace").splitlines()
    except OSError:
        return rules
    return (*rules, (folder, GitIgnoreSpec.from_lines(filter(_is_pattern, lines))))


def ignores(rules: Rules, path: str) -> bool:
    for folder, spec in reversed(rules):
        verdict = spec.check_file(path.removeprefix(folder)).include
        if verdict is not None:
            return verdict
    return False


def _is_pattern(line: str) -> bool:
    """Git passes over a malformed pattern."""
    try:
        GitIgnoreSpec.from_lines([line])
    except Exception:  # the library's own errors, and those of its regex engine
        return False
    return True
