"""Moves a process into a network namespace with nothing but loopback. An engine listens on every interface it sees.

As a program it exits with 0 if it could do so.
"""

import ctypes
import os
import socket
import struct
import subprocess
import sys
from functools import cache
from pathlib import Path

_NEW_NETWORK, _NEW_USER = 0x40000000, 0x10000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
NO_FENCE = (
    "Doom's engines would listen on every interface with no password, since this system allows no network namespace; "
    "if open UDP ports are fine here, set game.fence=false (docs/doom.md has other ways, under Open ports)"
)


@cache
def can_fence() -> bool:
    """It tries in a new process, so any process may ask."""
    return subprocess.run([sys.executable, "-I", "-S", __file__], capture_output=True).returncode == 0


def fence_in() -> bool:
    """Whether the process now sees only loopback, as it may have before. Call it while the process has one thread."""
    if sys.platform != "linux":
        return False
    for flags in (_NEW_NETWORK, _NEW_NETWORK | _NEW_USER):
        if _works_in_a_copy(flags):
            _enter(flags)
            return True
    return [name for _, name in socket.if_nameindex()] == ["lo"]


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
    import fcntl  # which Windows lacks, and Doom's settings are read there too

    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None, use_errno=True).unshare(flags):
        raise OSError(ctypes.get_errno(), "cannot make a namespace")
    if flags & _NEW_USER:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            Path("/proc/self", name).write_text(text, "ascii")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sh22x", b"lo", _UP))


if __name__ == "__main__":
    sys.exit(not fence_in())
