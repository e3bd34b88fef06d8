"""One proxy for many projects, and what keeps it running.

`instance.py` is what a service is to serve. `keeper.py` holds its port and starts `worker.py`,
which serves `app.py`. This face loads none of the engine, since a hook imports it at each prompt.
"""

from satchel.service.control import PortTakenError, ensure_running, is_running
from satchel.service.instance import Instance, Route
from satchel.service.present import Present, present_conversation

__all__ = [
    "Instance",
    "PortTakenError",
    "Present",
    "Route",
    "ensure_running",
    "is_running",
    "present_conversation",
]
