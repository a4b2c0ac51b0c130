"""What a process asks of its operating system: to exit with its parent, a lower priority, and a tuned allocator."""

import ctypes
import os
import platform
import signal
import sys
import threading
import time

_NICENESS = 10


def exit_with_parent(parent: int) -> None:
    """Ends this process when its parent ends, even if it is stuck inside a game and cannot see its pipe close."""
    if sys.platform == "win32":
        _join_job(held_by=os.getpid())  # Windows has no process groups, so a job ends what the game starts
        _join_job(held_by=parent)
    elif sys.platform == "linux":
        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(0)
    else:
        threading.Thread(target=_watch, args=(parent,), daemon=True).start()


def lower_priority() -> None:
    """Lowers this process's priority. All actors wait for the learner, so it should get a whole core."""
    if sys.platform == "win32":
        this_process, below_normal = ctypes.c_void_p(-1), 0x4000
        ctypes.WinDLL("kernel32").SetPriorityClass(this_process, below_normal)
    else:
        os.nice(_NICENESS)


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(0)


if sys.platform == "win32":
    from ctypes.wintypes import DWORD, HANDLE, LARGE_INTEGER

    class _JobLimits(ctypes.Structure):
        """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags are set."""

        _fields_ = (
            ("times", LARGE_INTEGER * 2),
            ("flags", DWORD),
            ("working_set", ctypes.c_size_t * 2),
            ("processes", DWORD),
            ("affinity", ctypes.c_size_t),
            ("classes", DWORD * 2),
            ("counters", LARGE_INTEGER * 6),
            ("memory", ctypes.c_size_t * 4),
        )

    def _join_job(held_by: int) -> None:
        """Joins a new job whose only handle the process `held_by` holds. When that exits, Windows kills the job."""
        extended_limits, kill_on_close, may_take_handles, same_access = 9, 0x2000, 0x40, 0x2
        kernel, this_process = ctypes.WinDLL("kernel32", use_last_error=True), HANDLE(-1)
        kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = HANDLE
        job = HANDLE(kernel.CreateJobObjectW(None, None))
        holder = HANDLE(kernel.OpenProcess(may_take_handles, False, held_by))
        limits, copy = _JobLimits(flags=kill_on_close), HANDLE()
        if not (
            kernel.SetInformationJobObject(job, extended_limits, ctypes.byref(limits), ctypes.sizeof(limits))
            and kernel.DuplicateHandle(this_process, job, holder, ctypes.byref(copy), 0, False, same_access)
            and kernel.AssignProcessToJobObject(job, this_process)
        ):
            error = ctypes.WinError(ctypes.get_last_error())
            print(f"this process may outlive its parent if that is killed: {error}", file=sys.stderr)
        kernel.CloseHandle(holder)
        kernel.CloseHandle(job)


_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
# Environment for a child process: hundreds of matches would span too many small pages. Only glibc reads it.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def keep_freed_memory() -> None:
    """Makes glibc keep large freed blocks. By default it returns them, and each reuse then costs page faults."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_TRIM_THRESHOLD, 128 << 20)
