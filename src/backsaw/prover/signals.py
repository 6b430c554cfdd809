"""Keeps signal handlers out of native code, which swallows their exceptions or aborts on them."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STOPPING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM)


@contextmanager
def signals_held() -> Iterator[list[int]]:
    """Gives those that have arrived. Their handlers run on leaving."""
    arrived: list[int] = []
    numbers = _STOPPING_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: handler for number in numbers if callable(handler := signal.getsignal(number))}
    try:
        for number in handlers:
            signal.signal(number, lambda number, frame: arrived.append(number))
        yield arrived
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for caught in arrived:
            handlers[signal.Signals(caught)](caught, None)
