"""What a call does: by the tool's name where a client's is known, else by its arguments."""

import json
import re
import shlex
from posixpath import join, normpath
from typing import Any

from satchel.clients import shell
from satchel.context.items import Act, Action
from satchel.text.excerpts import clip, one_line

_NAMES = {
    Act.READ: "read read_file view view_file view_image notebookread",
    Act.EDIT: "edit multiedit notebookedit edit_file str_replace apply_patch patch",
    Act.WRITE: "write write_file create_file",
    Act.SEARCH: "grep glob ls list list_dir grep_files codesearch lsp",
    Act.RUN: "bash powershell shell local_shell shell_command exec exec_command write_stdin "
    "bashoutput wait",
    Act.TODO: "todowrite update_plan",
    Act.TASK: "taskcreate taskupdate",
    Act.ASK: "askuserquestion exitplanmode question plan_exit request_user_input "
    "request_user_input_async",
    Act.SKILL: "skill",
    Act.REPORT: "task agent taskoutput wait_agent webfetch websearch",
}
KNOWN = {name: act for act, names in _NAMES.items() for name in names.split()}

_PATH = ("file_path", "filePath", "notebook_path", "path", "filename", "file")
_OLD = ("old_string", "oldString", "oldText", "old_str", "old_text")
_NEW = ("new_string", "newString", "newText", "new_str", "new_text", "new_source")
_CONTENT = ("content", "contents", "file_text")
_RANGE = ("offset", "limit", "start_line", "end_line", "view_range", "pages")
_TELLING = ("pattern", "query", "url", "description", "subject", "skill", "name", *_PATH, "glob")
_PATCHED = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
# Codex's `exec` tool takes a script, with commands and patches as string literals in it.
_SCRIPT_COMMAND = re.compile(r"""\bcmd["']?\s*:\s*("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`)""")
_KEPT = ("+", " ", "", "@")  # how the lines of a patch begin, if it does not remove them
_LABEL_CHARS = 200


def arguments(args: Any) -> dict[str, Any]:
    """A call's arguments as fields, whether they came as JSON, JSON text or free text."""
    if isinstance(args, str) and args.lstrip().startswith("{"):
        try:
            args = json.loads(args)
        except (ValueError, RecursionError):
            return {"input": args}
    return args if isinstance(args, dict) else {"input": args}


def action_of(name: str, args: dict[str, Any]) -> Action:
    act = KNOWN.get(name.lower()) or _by_shape(name, args)
    free = _text(args, "input", "patchText", "patch")
    command = _command(args) or "\n".join(map(_literal, _SCRIPT_COMMAND.findall(free)))
    if act in (Act.EDIT, Act.RUN) and "*** Begin Patch" in (patch := free or command):
        return _patch(name, patch if _PATCHED.search(patch) else patch.replace("\\n", "\n"))
    if act is Act.RUN and command:
        effect = shell.effect(command)
        folder = _text(args, "workdir", "cwd")
        paths = tuple(dict.fromkeys(normpath(join(folder, path)) for path in effect.paths))
        label = f"$ {one_line(command, _LABEL_CHARS)}"
        if effect.span == "written":
            return Action(
                effect.act, label, paths, changes=tuple((p, clip(label, 90)) for p in paths)
            )
        named = tuple(normpath(join(folder, path)) for path in effect.named)
        return Action(effect.act, label, paths, effect.span, searched=named)
    path = _text(args, *_PATH)
    if path and act is Act.READ:
        return Action(act, f"{name} {path}", (path,), _span(args))
    if path and act in (Act.EDIT, Act.WRITE):
        edits = args.get("edits") if isinstance(args.get("edits"), list) else [args]
        edits = [edit for edit in edits or () if isinstance(edit, dict)]
        changes = tuple((path, _change(edit)) for edit in edits)
        written = "\n…\n".join(_text(edit, *_CONTENT, *_NEW) for edit in edits)
        return Action(act, f"{name} {path}", (path,), changes=changes, written=written)
    told = [args[key] for key in _TELLING if isinstance(args.get(key), str)]
    values = told or [str(value) for value in args.values() if value not in ("", None)]
    label = f"{name} {one_line(' '.join(values), _LABEL_CHARS)}".strip()
    return Action(act, label, searched=(path,) if path else (), to_do=_open_entries(args))


def _open_entries(args: dict[str, Any]) -> tuple[str, ...]:
    listed = args.get("todos") or args.get("plan")
    entries = (
        [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
    )
    return tuple(_text(e, "content", "step") for e in entries if e.get("status") != "completed")


def _by_shape(name: str, args: dict[str, Any]) -> Act:
    if re.search("satchel.*_skill$", name, re.IGNORECASE):
        return Act.SKILL
    if _text(args, *_PATH):
        if _text(args, *_OLD) or _text(args, *_NEW) or "edits" in args:
            return Act.EDIT
        if _text(args, *_CONTENT):
            return Act.WRITE
        if args.get("command") == "view" or re.search("read|view|open|cat|file", name, re.I):
            return Act.SEARCH if _text(args, "pattern", "query") else Act.READ
    if _command(args):
        return Act.RUN
    if isinstance(args.get("todos"), list):
        return Act.TODO
    return Act.SEARCH if _text(args, "pattern") else Act.OTHER


def _text(args: dict[str, Any], *keys: str) -> str:
    return next((args[key] for key in keys if isinstance(args.get(key), str)), "")


def _command(args: dict[str, Any]) -> str:
    value = args.get("command") or args.get("cmd") or args.get("commands")
    if not isinstance(value, list):
        return value if isinstance(value, str) else ""
    words = [str(word) for word in value]
    if "commands" in args:
        return "\n".join(words)
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else shlex.join(words)


def _literal(source: str) -> str:
    return re.sub(
        r"\\(.)", lambda match: {"n": "\n", "t": "\t"}.get(match[1], match[1]), source[1:-1]
    )


def _span(args: dict[str, Any]) -> str:
    offset, limit = args.get("offset") or 1, args.get("limit")
    if isinstance(offset, int) and isinstance(limit, int):
        return f"{offset}-{offset + limit - 1}"
    return " ".join(f"{key} {args[key]}" for key in _RANGE if args.get(key))


def _change(args: dict[str, Any]) -> str:
    if content := _text(args, *_CONTENT):
        return f"written whole, {len(content.splitlines())} lines"
    return _difference(_text(args, *_OLD).splitlines(), _text(args, *_NEW).splitlines())


def _difference(old: list[str], new: list[str]) -> str:
    """The first line that an edit brought in or took out, which is also where to find it."""
    before, after = {line.strip() for line in old}, {line.strip() for line in new}
    added = [line.strip() for line in new if line.strip() not in before]
    removed = [line.strip() for line in old if line.strip() not in after]
    lines = added or removed or [""]
    first = next((line for line in lines if len(line) > 12), lines[0])
    verb = "now has" if added else "lost"
    return f"+{len(added)} -{len(removed)}, {verb} `{clip(first, 80)}`"


def _patch(name: str, patch: str) -> Action:
    _, *parts = _PATCHED.split(patch)
    changes, written = [], []
    for verb, path, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        lines = body.splitlines()
        old, new = ([line[1:] for line in lines if line[:1] == sign] for sign in "-+")
        whole = {"Add": f"written whole, {len(new)} lines", "Delete": "deleted"}
        changes.append((path.strip(), whole.get(verb) or _difference(old, new)))
        written += [f"… in {path.strip()}:"] * (len(parts) > 3)
        written += ["…" if row[:1] == "@" else row[1:] for row in lines[1:] if row[:1] in _KEPT]
    paths = tuple(dict.fromkeys(path for path, _ in changes))
    label = f"{name} {one_line(' '.join(paths), _LABEL_CHARS)}"
    return Action(Act.EDIT, label, paths, changes=tuple(changes), written="\n".join(written))
