"""Where the tokens went: `stats`, `doctor` and the dashboard, all read from receipts and pages."""

from satchel.report.records import branch_and_title, chain

__all__ = ["branch_and_title", "chain"]
