"""Where the tokens went: `stats`, `doctor` and the dashboard, all read from receipts and pages."""
