"""Moves a process into a network namespace with nothing but loopback. An engine listens on every interface it sees."""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

_NEW_NETWORK, _NEW_USER = 0x40000000, 0x10000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def fence_in() -> bool:
    """False if the system allows no namespace. Call it while the process has one thread."""
    if sys.platform != "linux":
        return False
    for flags in (_NEW_NETWORK, _NEW_NETWORK | _NEW_USER):
        if _works_in_a_copy(flags):
            _enter(flags)
            return True
    return False


def _works_in_a_copy(flags: int) -> bool:
    """Some systems allow the namespace but not its loopback, and there is no way back out."""
    copy = os.fork()
    if not copy:
        try:
            _enter(flags)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(copy, 0)[1] == 0


def _enter(flags: int) -> None:
    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None, use_errno=True).unshare(flags):
        raise OSError(ctypes.get_errno(), "cannot make a namespace")
    if flags & _NEW_USER:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            Path("/proc/self", name).write_text(text, "ascii")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sh22x", b"lo", _UP))
