"""Where the work stands, in lines of text. A cut's pack and a hand-over both tell it from here."""

import re
from collections import Counter

from satchel.context.facts.disk import Commit, GitState
from satchel.context.facts.failures import open_failures
from satchel.context.facts.history import History
from satchel.context.facts.runs import State
from satchel.text.clip import clip, listed, one_line
from satchel.text.file_paths import is_absolute, is_temporary
from satchel.text.tokens import count

_SUBJECT_CHARS = 140
_MOST_COMMITS = 20
_MOST_FAILURES = 8
_MOST_TO_DO = 20
_OUTPUT_CHARS = 300
_RECENT_STEPS = 10


def open_work(history: History) -> dict[str, list[str]]:
    """The lines under each heading, for somebody who takes the work over."""
    return {"Open failures": failures(history), "Plan": to_do(history, turns=1)}


def failures(history: History) -> list[str]:
    """The commands that failed and were not run again, the latest first, with their output's end.

    Only a check is listed for good. Any other is soon worked around, which no log can show.
    """
    runs = (run for run, cure in open_failures(history) if run.state is State.FAILED and not cure)
    still_open = [
        run for run in runs if run.start.action.checks or history.now - run.ended <= _RECENT_STEPS
    ]
    return [
        f"step {run.start.step}: {run.start.action.label} → FAILED: "
        + one_line(run.latest.result.text[-_OUTPUT_CHARS:], _OUTPUT_CHARS)
        for run in still_open[:_MOST_FAILURES]
    ]


def to_do(history: History, *, turns: int) -> list[str]:
    """The open entries that were written in the turn under way, or in so many before it."""
    lines = []
    current = [entry for entry in history.to_do if history.turns_since(entry.step) <= turns]
    for entry in current[:_MOST_TO_DO]:
        status = "in progress" if entry.status == "in_progress" else "open"
        lines.append(
            f"{status} in your to-do list as of step {entry.step}: {clip(entry.text, 200)}"
        )
    return lines


def git_lines(history: History, git: GitState, allowance: int) -> list[str]:
    """The checkout's branch, the agent's commits and what is not committed, in so many tokens."""
    branch = f"on branch {git.branch}" if git.branch else "on no branch"
    head = f"at {git.commits[0].hash}" if git.commits else "with no commit yet"
    lines = [f"{git.folder} is {branch}, {head}"]
    own = _own_commits(history, git)
    commits = [f'{commit.hash} "{clip(commit.subject, _SUBJECT_CHARS)}"' for commit in own]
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


def edited_files(history: History, allowance: int) -> list[str]:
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
