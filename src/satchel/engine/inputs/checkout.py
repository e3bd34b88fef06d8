"""The git checkout that a project is in, for the reports to name and group conversations by."""

from dataclasses import replace
from pathlib import Path

from satchel.base import paths
from satchel.base.repository import branch, is_worktree, shared_root
from satchel.store import Receipt
from satchel.text.clip import encodable


class Checkout:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._repository = paths.project_id(shared_root(root)) if is_worktree(root) else ""

    def noted_on(self, receipt: Receipt) -> Receipt:
        current = encodable(branch(self._root))
        trace = replace(receipt.trace, branch=current, repository=self._repository)
        return replace(receipt, trace=trace)
