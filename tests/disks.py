"""Disks that really are small or read-only, in a mount namespace that no other process sees."""

import ctypes
import functools
import subprocess
import sys
from contextlib import suppress

_NEW_MOUNT_NAMESPACE = 0x20000


class Mounts:
    """They are seen by this thread, and by the threads and processes that it starts."""

    @staticmethod
    @functools.cache
    def can_be_made():
        if sys.platform != "linux" or ctypes.CDLL(None).unshare(_NEW_MOUNT_NAMESPACE):
            return False
        return subprocess.run(["mount", "--make-rslave", "/"]).returncode == 0

    def __enter__(self):
        self.places = []
        return self

    def __exit__(self, *_):
        for place in reversed(self.places):
            subprocess.run(["umount", "--lazy", place], check=True)

    def in_memory(self, place, megabytes):
        place.mkdir(exist_ok=True)
        return self._mount(place, "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs")

    def read_only(self, place):
        return self._mount(place, "--bind", "-o", "ro", place)

    def _mount(self, place, *how):
        subprocess.run(["mount", *how, place], check=True)
        self.places.append(place)
        return place


def fill(disk):
    """Returns the file that takes all the room."""
    with suppress(OSError), (disk / "ballast").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(1 << 16))
    return disk / "ballast"
