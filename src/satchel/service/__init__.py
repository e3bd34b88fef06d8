"""The loopback server between clients and their providers, and what keeps it running.

`proxy.py` is the ASGI application, and `app.py` its form with many routes. `address.py` is what a
client is pointed at, and `instance.py` what a service is to serve. `keeper.py` holds the port and
starts `worker.py`. This face loads none of the engine, since a hook imports it at each prompt;
`server.py` is the face of the rest.
"""

from satchel.service.address import Address
from satchel.service.clouds import (
    FOUNDRY_RESOURCE,
    ON_AWS,
    callers_variables,
    cloud_url,
    set_up_variables,
)
from satchel.service.control import (
    KEEPER,
    PortTakenError,
    comes_true,
    ensure_running,
    error_reply,
    has_clients,
    is_port_free,
    is_running,
    listen_on_chosen_port,
    listen_on_free_port,
    mark_listening,
    note_client,
    one_at_a_time,
    start_keeper,
    stop,
)
from satchel.service.instance import FOLDER_HEADER, TO_ANTHROPIC, Instance, Route, own_variables
from satchel.service.meaning import (
    LOOPBACK_LINE,
    lines_that_restore,
    managed_network,
    provider_mark,
    variables_for_commands,
    with_settings,
)
from satchel.service.present import Present, present_conversation
from satchel.service.trust import is_trusted
