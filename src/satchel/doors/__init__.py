"""The `relay` that carries a request for every way in, and the `library` for programs."""
