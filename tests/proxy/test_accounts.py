"""The port is open to every account on the machine, and serves one."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from support.serving import Caller

from satchel.service import peer

needs_root = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="only root can act as another account"
)


def socket_of_another_account():
    made = socket.socket()
    os.fchown(made.fileno(), 12_345, -1)
    return made


@contextmanager
def connected(caller, host="127.0.0.1"):
    with caller, socket.create_server(("127.0.0.1", 0)) as server:
        caller.connect((host, server.getsockname()[1]))
        accepted, address = server.accept()
        with accepted:
            yield address, server.getsockname()


@needs_root
def test_another_account_gets_nothing_and_leaves_nothing(proxy, provider):
    body = b'{"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}'
    head = f"POST /v1/messages HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: {len(body)}\r\n\r\n"
    with socket_of_another_account() as caller:
        caller.connect(("127.0.0.1", proxy.port))
        caller.sendall(head.encode() + body)
        assert caller.recv(4_096).startswith(b"HTTP/1.1 403")
    assert not (provider.seen or provider.others or proxy.app.managed_requests)
    assert Caller(proxy.url).post().status_code == 200


@needs_root
def test_a_caller_that_has_hung_up_does_not_pass_for_root():
    with connected(caller := socket_of_another_account()) as ends:
        caller.close()
        assert not peer.is_own_account(*ends)


@pytest.mark.parametrize(
    "check", [peer.is_own_account, lambda *ends: bool(peer._own_process_holding(*ends))]
)
@pytest.mark.parametrize("host", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_the_owner_is_known_by_either_way_and_an_unknown_caller_is_refused(check, host):
    try:
        caller = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError:
        pytest.skip("this machine has no IPv6")
    with connected(caller, host) as (address, server):
        assert check(address, server)
        assert not check(("127.0.0.2", address[1]), server)


@pytest.mark.skipif(sys.platform != "linux", reason="it asks Linux for the socket")
def test_a_child_that_has_inherited_the_connection_is_not_the_caller():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as caller,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[caller.fileno()]),
    ):
        assert peer.calling_process(caller.getsockname(), server.getsockname()) == os.getpid()
