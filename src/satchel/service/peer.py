"""Whose program is at the other end of a loopback connection. Every account can reach the port."""

import os
import socket
import struct
import sys
from contextlib import suppress
from typing import NamedTuple

import psutil

Address = tuple[str, int]

# From Linux's sock_diag(7): a question about one TCP socket, and the parts of the answer we need.
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_ANY_STATE = 0xFFFFFFFF
_NO_COOKIE = b"\xff" * 8
_QUESTION = struct.Struct("=IHH8x BB2xI 4s16s16s4x8s")  # header; family, protocol, states; socket
_ANSWER = struct.Struct("=4xH10x 4x4s44x 12xII")  # message type; the two ports; uid, inode


def is_own_account(caller: Address, server: Address) -> bool:
    """Whether this account holds the caller's end. False also where that cannot be found out."""
    if sys.platform == "linux":
        with suppress(OSError):
            found = _ask_kernel(caller, server)
            return found is not None and found.uid == os.geteuid()
    return _own_process_holding(caller, server) is not None


def calling_process(caller: Address, server: Address) -> int | None:
    """The id of this account's process that holds the caller's end. None if none is found."""
    if sys.platform == "linux":
        with suppress(OSError):
            found = _ask_kernel(caller, server)
            return _process_holding(found.inode) if found else None
    return _own_process_holding(caller, server)


class _Socket(NamedTuple):
    uid: int
    inode: int


if sys.platform == "linux":

    def _ask_kernel(caller: Address, server: Address) -> _Socket | None:
        """None if the caller has closed its end. Raises OSError if the kernel does not say."""
        ports = struct.pack("!HH", caller[1], server[1])
        question = _QUESTION.pack(
            *(_QUESTION.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST),
            *(socket.AF_INET, socket.IPPROTO_TCP, _ANY_STATE),
            *(ports, socket.inet_aton(caller[0]), socket.inet_aton(server[0]), _NO_COOKIE),
        )
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(question)
            answer = kernel.recv(4_096, socket.MSG_DONTWAIT)
        kind, found_ports, uid, inode = _ANSWER.unpack_from(answer.ljust(_ANSWER.size, b"\0"))
        if kind != _SOCK_DIAG_BY_FAMILY:
            raise OSError("the kernel names no such socket")
        # A closed socket has no inode, and is reported as root's.
        return _Socket(uid, inode) if inode and found_ports == ports else None

    def _process_holding(inode: int) -> int | None:
        newest_first = sorted(map(int, filter(str.isdecimal, os.listdir("/proc"))), reverse=True)  # noqa: PTH208
        for pid in newest_first:
            with suppress(psutil.Error):
                # A child holds its parent's sockets too, until it starts a program of its own.
                if _holds(pid, inode) and not _holds(psutil.Process(pid).ppid(), inode):
                    return pid
        return None

    def _holds(pid: int, inode: int) -> bool:
        with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as handles:
            for handle in handles:
                with suppress(FileNotFoundError):
                    if os.readlink(handle) == f"socket:[{inode}]":  # noqa: PTH115
                        return True
        return False


def _own_process_holding(caller: Address, server: Address) -> int | None:
    """Slower, but needs no privilege on any system: looks through this account's processes."""
    account = psutil.Process().username()
    for process in reversed(list(psutil.process_iter())):  # the caller is seldom an old process
        with suppress(psutil.Error, OSError):
            if process.username() == account and any(
                (_as_ipv4(held.laddr), _as_ipv4(held.raddr)) == (caller, server)
                for held in process.net_connections("tcp")
            ):
                return int(process.pid)
    return None


def _as_ipv4(address: Address | tuple[()]) -> Address | None:
    """None for the far end of a socket that has none."""
    return (address[0].removeprefix("::ffff:"), address[1]) if address else None
