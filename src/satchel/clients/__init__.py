"""The shapes of Claude Code's, Codex's and OpenCode's tools and messages."""
