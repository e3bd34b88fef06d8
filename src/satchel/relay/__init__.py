"""The way from an HTTP request through the engine to the provider, and back.

The proxy, the library's HTTP clients and the agent all use it. Start with `relay.py`.
"""
