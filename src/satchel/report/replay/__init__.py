"""Replay: recorded runs played through the engine, to show what Satchel would have saved."""
