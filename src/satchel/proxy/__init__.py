"""The proxy: a loopback server between any client and its provider."""
