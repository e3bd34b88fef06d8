"""The core: what to keep, what to hide and when. No I/O, clocks or provider JSON."""
