"""Turns Ctrl-C, SIGTERM or a closed terminal into a request to stop."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Windows cannot catch SIGTERM, so programs there send Ctrl-Break instead.
_REQUESTS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]


class Stop(threading.Event):
    requests = 0

    def request(self) -> None:
        self.requests += 1
        # Set it from another thread, because the code that the signal interrupted may hold the event's lock.
        threading.Thread(target=self.set).start()


@contextmanager
def stop_on_signal(heeded: int = 1) -> Iterator[Stop]:
    """Yields an event that a signal sets, so that work can end safely. After `heeded` signals, they act as usual."""
    stop = Stop()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return
    previous = {number: signal.getsignal(number) for number in _REQUESTS}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def on_signal(*_: object) -> None:
        stop.request()
        if stop.requests >= heeded:
            restore()

    for number in previous:
        signal.signal(number, on_signal)
    try:
        with _stop_on_hangup(stop):
            yield stop
    finally:
        restore()


@contextmanager
def _stop_on_hangup(stop: Stop) -> Iterator[None]:
    """Counts the several SIGHUPs of a closing terminal as one request. Under `nohup` they stay ignored."""
    if sys.platform == "win32" or signal.getsignal(signal.SIGHUP) != signal.SIG_DFL:
        yield
    else:
        terminals = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]

        def on_hangup(*_: object) -> None:
            for descriptor in terminals:  # writes to a closed terminal would fail, including a game's `print`
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
            terminals.clear()
            if not stop.requests:
                stop.request()

        signal.signal(signal.SIGHUP, on_hangup)
        try:
            yield
        finally:
            signal.signal(signal.SIGHUP, signal.SIG_DFL)
