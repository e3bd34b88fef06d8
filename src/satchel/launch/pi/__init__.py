"""pi, and the extension that Satchel gives it."""
