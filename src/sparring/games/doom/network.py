"""Moves a process into a network namespace that has only loopback, because an engine listens on every interface.

Run as a program, it exits with 0 if this system allows that.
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
NO_NAMESPACE = (
    "Doom's engines would listen on every interface with no password, since this system allows no network namespace; "
    "if open UDP ports are fine here, set game.fence=false (docs/doom.md has other ways, under Open ports)"
)


@cache
def can_isolate_network() -> bool:
    """Tries it in a new process, so the caller is not affected."""
    return subprocess.run([sys.executable, "-I", "-S", __file__], capture_output=True).returncode == 0


def isolate_network() -> bool:
    """Returns whether the process now sees only loopback. Call it while the process has one thread."""
    if sys.platform != "linux":
        return False
    for flags in (_NEW_NETWORK, _NEW_NETWORK | _NEW_USER):
        if _works_in_a_fork(flags):
            _enter(flags)
            return True
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def _works_in_a_fork(flags: int) -> bool:
    """Some systems allow the namespace but not its loopback, and a process cannot leave it again."""
    pid = os.fork()
    if not pid:
        try:
            _enter(flags)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


def _enter(flags: int) -> None:
    import fcntl  # Windows has no fcntl, but imports this module with Doom's settings

    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None, use_errno=True).unshare(flags):
        raise OSError(ctypes.get_errno(), "cannot make a namespace")
    if flags & _NEW_USER:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            Path("/proc/self", name).write_text(text, "ascii")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sh22x", b"lo", _UP))


if __name__ == "__main__":
    sys.exit(not isolate_network())
