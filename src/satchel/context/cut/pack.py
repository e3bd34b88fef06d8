"""The state pack: facts of the whole history, and of git, as of the cut.

It goes out in the user's role, so it holds nothing that a tool printed. From git it holds names
and hashes, and only those commit messages that the model itself wrote.
"""

import re
from collections import Counter

from satchel.context import preamble
from satchel.context.cut.inputs import CutInputs
from satchel.context.cut.selection import Selection
from satchel.context.edits import PACK_TAG
from satchel.context.facts.disk import Commit, GitState
from satchel.context.facts.history import History
from satchel.context.facts.reports import reports_in
from satchel.text.clip import clip, counted, listed, one_line
from satchel.text.file_paths import is_absolute, is_temporary
from satchel.text.tokens import count

_BARE_COMMAND = re.compile(r"/[\w:-]+$", re.MULTILINE)
_GOAL_CHARS = 500
_GOAL_OPENING = 80
_LABEL_CHARS = 140
_MOST_COMMITS = 20
_MOST_TO_DO = 20
_REPORT_TOKENS = 60  # of the line that points to one


def pack(selection: Selection, allowance: int) -> str:
    """`allowance` is in tokens. What the pack points to is put in the selection's originals."""
    inputs = selection.inputs
    history = inputs.history
    share = allowance // (1 + len(history.checkouts))
    fields = {
        "Goal": _goal(inputs),
        "Constraints": _constraints(inputs),
        "Git": [line for git in history.checkouts for line in _git(history, git, share)],
        "Files": _files(history, share),
        "Subagents' reports": _reports(selection, max(3, allowance // _REPORT_TOKENS)),
        "Next": _to_do(history),
    }
    body = "\n".join(_field(name, lines) for name, lines in fields.items() if lines)
    index = selection.originals.index_path(inputs.archived)
    lines = [
        f"Satchel's note, not the user's, as of step {history.now}. {_left_out(selection)} "
        f"Each step is listed in {index}. To find a detail: {inputs.search}",
        body.replace("</satchel-state", "<-/satchel-state"),
    ]
    return "\n".join([PACK_TAG, *filter(None, lines), "</satchel-state>"])


def _left_out(selection: Selection) -> str:
    in_view = selection.kept | selection.quoted
    if all(step.number in in_view for step in selection.steps if step.said):
        return "Some earlier calls and results are left out, but nothing that you said."
    return "Some earlier calls and replies are left out."


def _field(name: str, lines: list[str]) -> str:
    return f"{name}: {lines[0]}" if len(lines) == 1 else "\n- ".join([f"{name}:", *lines])


def _goal(inputs: CutInputs) -> list[str]:
    history = inputs.history
    turn = history.turns[-1]
    restored = inputs.lasting.restored
    request = turn.request or (restored[-1] if restored else "")
    if not turn.steps or _BARE_COMMAND.match(request):
        request = ""  # the user's message follows this note, or was for the client
    lines = []
    if len(request) > _GOAL_CHARS:
        opening = clip(" ".join(request[:_GOAL_CHARS].split()), _GOAL_OPENING)
        lines.append(f'the user\'s latest message, which begins "{opening}"')
    elif request:
        lines.append(f'the user\'s latest message: "{request}"')
    outcomes = [exchange.outcome for step in turn.steps for exchange in step.exchanges]
    if lines and any(outcome.user_words or outcome.user_spoke for outcome in outcomes):
        lines[0] += ", and what the user has said since in answer to your calls"
    if inputs.focus:
        lines.append(f"The user asked to keep in focus: {inputs.focus}")
    return lines


def _constraints(inputs: CutInputs) -> list[str]:
    pins = [source for source in inputs.lasting.known if source.startswith(preamble.PIN)]
    return [f"{counted(len(pins), 'pin')} in <satchel-memory>, at the top"] if pins else []


def _git(history: History, git: GitState, allowance: int) -> list[str]:
    branch = f"on branch {git.branch}" if git.branch else "on no branch"
    head = f"at {git.commits[0].hash}" if git.commits else "with no commit yet"
    lines = [f"{git.folder} is {branch}, {head}"]
    own = _own_commits(history, git)
    commits = [f'{commit.hash} "{clip(commit.subject, _LABEL_CHARS)}"' for commit in own]
    if commits:
        lines.append(f"your commits, newest first: {listed(commits, _MOST_COMMITS)}")
    if git.changes == {}:
        lines.append("nothing is changed or untracked")
    for state, paths in (git.changes or {}).items():
        lines.append(f"{state}: {_within(paths, allowance // len(git.changes or ()))}")
    return [one_line(line, len(line)) for line in lines]  # a file's name can hold a line end


def _own_commits(history: History, git: GitState) -> list[Commit]:
    """Those whose subject the model wrote in a call that commits, as a line or a whole string."""
    written = ""
    for call in history.exchanges:
        commits = "commit" in " ".join([call.action.label, *call.action.commands]).lower()
        is_confirmed = (commit.hash in call.result.text for commit in git.commits)
        if commits and not call.shows_file and (not call.outcome.failed or any(is_confirmed)):
            written += call.call.text.replace('\\"', '"') + "\n"
    own = []
    taken: Counter[str] = Counter()
    for commit in (commit for commit in git.commits if commit.subject in written):
        places = re.findall(rf"""(?:["'\n]|-\w?m ){re.escape(commit.subject)}["'\n\\]""", written)
        taken[commit.subject] += 1
        if commit.subject and taken[commit.subject] <= len(places):
            own.append(commit)
    return own


def _files(history: History, allowance: int) -> list[str]:
    """Those that edit tools have changed, the latest first. In a checkout, git says so instead."""
    changed = [file.path for file in history.files.all if file.changes]
    if not all(is_temporary(file.path) for file in history.files.all):
        changed = [path for path in changed if not is_temporary(path)]
    for git in history.checkouts:
        changed = [path for path in changed if not path.startswith(f"{git.folder}/")]
    return [f"changed by your edit tools{_in_folder(changed, allowance)}"] if changed else []


def _in_folder(paths: list[str], allowance: int) -> str:
    """The paths, with the folder that most of them share named once."""
    folders = Counter(folder for path in paths for folder in _folders_above(path))
    base = max(folders, key=lambda folder: folders[folder] ** 2 * len(folder), default="")
    if folders[base] < 2 or not all(map(is_absolute, paths)):
        return f": {_within(paths, allowance)}"
    return f", in {base}: {_within([path.removeprefix(base) for path in paths], allowance)}"


def _folders_above(path: str) -> list[str]:
    ends = [at + 1 for at, char in enumerate(path) if char == "/"]
    return [path[:end] for end in ends[1:]]


def _within(names: list[str], allowance: int) -> str:
    """The first names that fit so many tokens, and how many more there are."""
    for at, name in enumerate(names):
        allowance -= count(name) + 1
        if allowance < 0:
            return listed(names, max(1, at))
    return listed(names, len(names))


def _reports(selection: Selection, most: int) -> list[str]:
    """Where to read each report that is not in view."""
    in_view = {call.result for call in selection.forms} | selection.notices
    in_view.update(selection.steps[-1].inputs)
    reports = [r for r in reports_in(selection.inputs.history) if r.item not in in_view]
    lines = [
        f"step {report.step}, {clip(report.label, _LABEL_CHARS // 2)}: "
        f"{selection.originals.pointer(report.item)}"
        for report in reports[-most:]
    ]
    earlier = (
        [f"{len(reports) - most} earlier, in the list of steps"] if len(reports) > most else []
    )
    return [*earlier, *lines]


def _to_do(history: History) -> list[str]:
    """The open entries of this turn. A turn that has ended may have done its own unticked."""
    lines = []
    current = [entry for entry in history.to_do if not history.turns_since(entry.step)]
    for entry in current[:_MOST_TO_DO]:
        status = "in progress" if entry.status == "in_progress" else "open"
        lines.append(
            f"{status} in your to-do list as of step {entry.step}: {clip(entry.text, 200)}"
        )
    return lines
