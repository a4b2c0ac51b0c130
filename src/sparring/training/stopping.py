"""Ctrl-C as a request to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# On Windows SIGTERM cannot be caught. There another program asks with Ctrl-Break.
_REQUESTS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]


class Stop(threading.Event):
    requests = 0


@contextmanager
def stop_on_signal(heeded: int = 1) -> Iterator[Stop]:
    """Ctrl-C or SIGTERM sets the event, so that work ends at a safe point. Those after the `heeded` act as usual."""
    stop = Stop()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return
    previous = {number: signal.getsignal(number) for number in _REQUESTS}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def on_signal(*_: object) -> None:
        stop.requests += 1
        if stop.requests >= heeded:
            restore()
        # From another thread, because the code that was interrupted may hold the event's lock.
        threading.Thread(target=stop.set).start()

    for number in previous:
        signal.signal(number, on_signal)
    try:
        yield stop
    finally:
        restore()
