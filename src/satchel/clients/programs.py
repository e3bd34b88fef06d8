"""What well-known programs do to the files of a project."""

import re

from satchel.clients.shell_words import Stage
from satchel.context.items import Risk

READERS = {"cat", "nl", "sed", "head", "tail", "bat", "less", "more", "get-content"}
SEARCHERS = {"rg", "grep", "egrep", "ag", "find", "fd", "ls", "tree", "wc"}
SILENT = {"true", "export", "set", "cd", "set-location", "pushd", "popd"}
PRINTERS = {"echo", "printf", "pwd"}
# These report, or change nothing that an agent would edit.
_HARMLESS = {
    *("sort", "uniq", "cut", "tr", "jq", "awk", "diff", "cmp", "stat", "file", "du", "df", "tee"),
    *("test", "[", "[[", "which", "type", "date", "sleep", "wait", "for", "exit", "break", "seq"),
    *("ps", "pgrep", "pkill", "kill", "lsof", "curl", "mkdir", "chmod", "touch", "printenv"),
    *("pytest", "tsc", "mypy", "pyright", "jest", "vitest", "select-object", "select-string"),
    *("rm", "mv", "cp"),  # what they change is in their arguments
}
_HARMLESS_VERBS = {
    "go": {"test", "build", "vet", "list", "version", "env", "doc"},
    "cargo": {"test", "check", "build", "clippy", "tree"},
    "npm": {"test", "ls", "view"},
    "bun": {"test"},
    "docker": {"ps", "logs", "images", "inspect"},
}
_FORMATTERS = {"black", "isort", "rustfmt", "gofmt", "gofumpt", "goimports", "patch", "pre-commit"}
_REWRITES = re.compile(r"--(?:write|fix|in-place)\b|(?:[\w-]+[:-])?(?:fmt|format|fix)(?::\w+)?\Z")
_ONLY_CHECKS = {"--check", "--diff", "--dry-run"}
_GIT_REWRITES = {"checkout", "switch", "restore", "stash", "pull", "merge", "rebase", "apply"}
_GIT_REWRITES |= {"am", "cherry-pick", "revert", "clean", "reset"}


def git_words(stage: Stage) -> list[str]:
    """The verb of a `git` command and what follows it; empty for any other program."""
    args = stage.args if stage.program == "git" else []
    at = 0
    while at < len(args) and args[at].startswith("-"):
        at += 2 if args[at] in ("-C", "-c") else 1
    return args[at:]


def risk_of(stage: Stage) -> Risk:
    program, args = stage.program, stage.args
    if program == "git":
        return _risk_of_git(*git_words(stage) or [""])
    if program == "gh":
        return Risk.LIKELY if args[:2] == ["pr", "checkout"] else Risk.NONE
    if program == "find" and {"-exec", "-execdir", "-delete"} & set(args):
        return Risk.POSSIBLE
    if program in READERS | SEARCHERS | SILENT | PRINTERS | _HARMLESS:
        return Risk.NONE
    if _ONLY_CHECKS & set(args) or (program.startswith("gofm") and "-w" not in args):
        return Risk.NONE
    if _FORMATTERS & {program, *args[:2]} or any(map(_REWRITES.match, args)):
        return Risk.LIKELY
    tests = "pytest" in args[:3] or (args and args[0] in _HARMLESS_VERBS.get(program, ()))
    return Risk.NONE if tests else Risk.POSSIBLE


def _risk_of_git(verb: str, *args: str) -> Risk:
    new_branch = verb in ("checkout", "switch") and len(args) == 2 and args[0] in ("-b", "-c")
    only_index = (verb == "reset" and not {"--hard", "--merge", "--keep"} & set(args)) or (
        verb == "restore" and "--staged" in args and "--worktree" not in args
    )
    only_lists = verb == "stash" and args[:1] in (("list",), ("show",))
    harmless = verb not in _GIT_REWRITES or new_branch or only_index or only_lists
    return Risk.NONE if harmless else Risk.LIKELY
