"""What is loaded on demand: `tools`, `skills` and `code`. Each is an API that prints nothing."""
