"""Small facts about text: tokens, JSON, excerpts, search terms and rules."""
