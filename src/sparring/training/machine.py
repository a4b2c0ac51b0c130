"""How much memory this machine lets a run have."""

import math
import sys
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil


def installed_bytes() -> float:
    """Swap included, and whatever other programs hold now: they may end, and a run that can fit is never refused."""
    return psutil.virtual_memory().total + psutil.swap_memory().total


def container_bytes(root: Path = Path("/")) -> float:
    """The lowest limit of this process's control group and those above it, as Docker, Kubernetes and Slurm set them."""
    limit = math.inf
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers in ("", "memory"):  # version 2, and version 1
                group, file = PurePosixPath(name.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
                for folder in (group, *group.parents):
                    with suppress(OSError, ValueError):  # it is outside the container's view, or says "max"
                        limit = min(limit, int((root / "sys/fs/cgroup" / controllers / folder / file).read_text()))
    return limit + psutil.swap_memory().total


def address_space_bytes() -> float:
    """What `ulimit -v` or `ulimit -d` allows each process."""
    if sys.platform != "linux":
        return math.inf
    limits = (psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA))
    return min((limit for limit in limits if limit != psutil.RLIM_INFINITY), default=math.inf)
