"""What a call does: by the tool's name where the client's profile has it, else by its arguments."""

import json
import re
import shlex
from dataclasses import dataclass, replace
from typing import Any

from satchel.context.items import Act, Action, Change, Range, ToDo
from satchel.formats.clients import patches, shell
from satchel.formats.clients.profile import ClientProfile
from satchel.text.clip import one_line
from satchel.text.file_paths import joined

# The operations of the Responses API's own `apply_patch` tool.
_OPERATIONS = {"create_file": "Add", "update_file": "Update", "delete_file": "Delete"}
# The one form of shell command that Codex takes for its edit tool.
_PATCH_COMMAND = re.compile(
    r"""\s*(?:cd (["']?)([^"'$`~&\n]+)\1 && *)?apply_?patch\s*(?:<<.*\n|["'])?\*\*\* Begin Patch"""
)
_STRING = r"""("(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|`(?:\\.|[^`\\])*+`)"""
_STRINGS = re.compile(rf"\\.|{_STRING}", re.DOTALL)  # an escaped quote opens none
_FIELD = re.compile(rf"""\b(cmd|workdir)["']?\s*:\s*{_STRING}""", re.DOTALL)
_POLLED = re.compile(r"""\bwrite_stdin\(\s*\{\s*["']?session_id["']?\s*:\s*(\d{1,20})""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}
# A script that prints anything but the command's own output, or its whole result.
_PLAIN_PRINT = re.compile(r"\btext\((?:\w+(?:\.output)?|JSON\.stringify\(\w+\)|await .*)\);?\s*\Z")


def arguments(args: Any) -> dict[str, Any]:
    """A call's arguments as fields, whether they came as JSON, JSON text or free text."""
    if isinstance(args, str) and args.lstrip().startswith("{"):
        try:
            args = json.loads(args)
        except (ValueError, RecursionError):
            return {"input": args}
    return args if isinstance(args, dict) else {"input": args}


@dataclass(frozen=True)
class _Fields:
    """A call's arguments, looked up by their role in the client's profile."""

    values: dict[str, Any]
    client: ClientProfile

    def all(self, role: str) -> dict[str, Any]:
        names = self.client.arguments.get(role, ())
        return {name: self.values[name] for name in names if self.values.get(name) is not None}

    def first(self, role: str) -> Any:
        return next(iter(self.all(role).values()), None)

    def text(self, role: str) -> str:
        return next((value for value in self.all(role).values() if isinstance(value, str)), "")

    def nested(self, value: Any) -> list["_Fields"]:
        entries = value if isinstance(value, list) else []
        return [_Fields(entry, self.client) for entry in entries if isinstance(entry, dict)]


def action_of(name: str, args: dict[str, Any], client: ClientProfile) -> Action:
    fields = _Fields(args, client)
    act = client.acts.get(name.lower()) or _by_shape(name, fields)
    if act in (Act.EDIT, Act.RUN) and (action := _command_or_patch(name, act, fields)):
        return action
    path = fields.text("path") and joined("", fields.text("path"))
    if path and act is Act.READ:
        return _read(name, path, fields)
    if path and act in (Act.EDIT, Act.WRITE):
        changes = tuple(
            _change(path, edit) for edit in fields.nested(args.get("edits")) or [fields]
        )
        return Action(act, f"{name} {path}", (path,), changes=changes)
    told = [value for value in (*fields.all("subject").values(), path) if isinstance(value, str)]
    values = [value for value in told if value] or [str(v) for v in args.values() if v]
    return Action(
        act,
        f"{name} {one_line(' '.join(values), shell.LABEL_CHARS)}".strip(),
        searched=(path,) if path else (),
        job=str(fields.first("task" if act is Act.TASK else "job") or ""),
        to_do=_to_do_entries(act, fields),
    )


def _by_shape(name: str, fields: _Fields) -> Act:
    if re.search("satchel.*_skill$", name, re.IGNORECASE):
        return Act.SKILL
    if fields.text("path"):
        if fields.text("old") or fields.text("new") or "edits" in fields.values:
            return Act.EDIT
        if fields.text("content"):
            return Act.WRITE
        if fields.text("command") == "view" or re.search("read|view|open|cat|file", name, re.I):
            return Act.SEARCH if {"pattern", "query"} & fields.values.keys() else Act.READ
    if _command(fields):
        return Act.RUN
    if isinstance(fields.values.get("todos"), list):
        return Act.TODO
    return Act.SEARCH if "pattern" in fields.values else Act.OTHER


def _command_or_patch(name: str, act: Act, fields: _Fields) -> Action | None:
    values = fields.values
    command = _command(fields)
    folder = fields.text("folder")
    if verb := _OPERATIONS.get(str(values.get("type"))):
        return _patch(name, [f"*** {verb} File: {fields.text('path')}\n{values.get('diff')}"], "")
    if act is Act.EDIT:
        patch = fields.text("patch")
        return _patch(name, [patch], folder) if patches.BEGINNING in patch else None
    if form := _PATCH_COMMAND.match(command):
        return _patch(name, [command], joined(folder, form[2]) if form[2] else folder)
    if command:
        return replace(shell.action_of([(command, folder)]), purpose=fields.text("subject"))
    return _script(name, fields.text("script"))


def _command(fields: _Fields) -> str:
    value = fields.first("command")
    if not isinstance(value, list):
        return value if isinstance(value, str) else ""
    words = [str(word) for word in value]
    if "commands" in fields.values or words[:1] == ["apply_patch"]:
        return "\n".join(words)
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else shlex.join(words)


def _patch(name: str, texts: list[str], folder: str) -> Action:
    changes = tuple(change for text in texts for change in patches.changes_in(text, folder))
    paths = tuple(dict.fromkeys(change.path for change in changes))
    label = f"{name} {one_line(' '.join(paths), shell.LABEL_CHARS)}"
    return Action(Act.EDIT, label, paths, changes=changes)


def _read(name: str, path: str, fields: _Fields) -> Action:
    bounds = {key: value for key, value in fields.all("range").items() if value}
    offset = bounds.get("offset", 1)
    limit = bounds.get("limit")
    if isinstance(offset, int) and isinstance(limit, int):
        span = f"{offset}-{offset + limit - 1}"
    else:
        span = " ".join(f"{key} {value}" for key, value in bounds.items())
    # Tools differ on whether an offset counts from 0, so only the result's numbers can tell.
    asked = Range(path, first=None) if bounds else Range(path)
    return Action(Act.READ, f"{name} {path}", (path,), span, ranges=(asked,))


def _change(path: str, edit: _Fields) -> Change:
    old, new = (edit.text(role).replace("\r\n", "\n") for role in ("old", "new"))
    if edit.all("content") and not old:
        appends = edit.values.get("append") or edit.values.get("mode") == "append"
        return Change(path, new=edit.text("content"), whole=not appends)
    if not edit.all("old"):  # a notebook's cell, or an insertion at a line
        return Change(path)
    return Change(path, old, new, whole=not old, everywhere=edit.first("everywhere") is True)


def _to_do_entries(act: Act, fields: _Fields) -> tuple[ToDo, ...]:
    entries = [fields] if act is Act.TASK else fields.nested(fields.first("to_do_list"))
    return tuple(ToDo(e.text("to_do_entry"), str(e.values.get("status", ""))) for e in entries)


def _script(name: str, source: str) -> Action | None:
    """What the commands and patches do in the JavaScript that Codex's `exec` tool takes."""
    commands: list[tuple[str, str]] = []  # each with its folder
    for field, literal in _FIELD.findall(source):
        if field == "cmd":
            commands.append((_text_of(literal), ""))
        elif commands:
            commands[-1] = commands[-1][0], _text_of(literal)
    literals = _STRINGS.findall(source) if patches.BEGINNING in source else []
    texts = [_text_of(literal) for literal in literals if patches.BEGINNING in literal]
    patch = _patch(name, texts, "")
    if commands:
        action = shell.action_of(commands)
        if patch.changes:
            return replace(
                action, act=Act.RUN, paths=patch.paths, span="", ranges=(), changes=patch.changes
            )
        prints_output = source.count("text(") == 1 and _PLAIN_PRINT.search(source)
        return action if len(commands) == 1 and prints_output else replace(action, ranges=())
    if polled := _POLLED.search(source):
        return Action(Act.POLL, f"{name} {polled[1]}", job=polled[1])
    return patch if texts else None


def _text_of(literal: str) -> str:
    def unescaped(match: re.Match[str]) -> str:
        code = match[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)

    text = _ESCAPE.sub(unescaped, literal[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins the halves
