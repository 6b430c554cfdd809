"""Writing results and showing progress, for every command."""

from __future__ import annotations

import os
import sys
import time

from backsaw import __version__, compiled
from backsaw.errors import CompileError
from backsaw.stdlib import TYPE_CHECKING

if TYPE_CHECKING:
    from backsaw.ir.module import Module

_PATIENCE = 1.0  # seconds before progress shows
_WORTH_A_REGION = 100_000  # characters of IR; a smaller module gains less than clearing its pages costs
_WORKERS_SHARE = 150_000  # characters of IR; with less, a worker takes longer to start than it saves


def version_line() -> str:
    build = "compiled with mypyc" if compiled.MODULES else "plain Python, at a quarter of the compiled build's speed"
    return f"backsaw {__version__} ({build})"


def show_warnings(module: Module) -> None:
    for position, message, _ in module.report.warnings:
        print(module.warning_at(position, message), file=sys.stderr)


def write_result(path: str, data: bytes) -> None:
    """An existing file is replaced whole or not at all; "-" is standard output."""
    try:
        if path == "-":
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        elif os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe
            with open(path, "wb") as file:
                file.write(data)
        else:
            _replace(os.path.realpath(path), data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CompileError(f"cannot write: {error.strerror}", "<stdout>" if path == "-" else path) from None


def _replace(path: str, data: bytes) -> None:
    partial = os.path.join(os.path.dirname(path), f".backsaw-{os.urandom(6).hex()}")
    try:
        with open(partial, "xb") as file:
            file.write(data)
        os.replace(partial, path)
    finally:
        if os.path.exists(partial):
            os.unlink(partial)


class Progress:
    """One line on a terminal, shown only once the work has taken a while, and erased at the end.

    With `always`, a log gets the title once, if the wait is long.
    """

    def __init__(self, title: str, always: bool = False, patience: float = _PATIENCE) -> None:
        self.must_log = always and not sys.stderr.isatty()
        self.title = title
        self.patience = patience
        self.started = time.monotonic()
        self.enabled = sys.stderr.isatty()
        self.shown = ""

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *error: object) -> None:
        self.erase()

    def erase(self) -> None:
        if self.shown:
            self.shown = ""
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def fraction(self, done: float) -> None:
        if self.enabled:
            self.show(f"{done:.0%}")

    def show(self, state: str) -> None:
        if self.must_log and time.monotonic() - self.started > 10 * _PATIENCE:
            self.must_log = False
            print(f"backsaw: {self.title}", file=sys.stderr, flush=True)
        if self.enabled and state != self.shown and time.monotonic() - self.started > self.patience:
            self.shown = state
            print(f"\r\x1b[K{self.title}: {state}", end="", file=sys.stderr, flush=True)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def allocate_for_passes(module: Module) -> None:
    """Like the other tuning of memory, this is not for the library's callers."""
    if compiled.MODULES and len(module.text) > _WORTH_A_REGION:
        from backsaw._loader import allocate_in_order

        allocate_in_order()


def default_jobs() -> int:
    """More than eight workers gain little, as the parent reads the module alone."""
    return min(cores(), 8)


def is_under_parallel_make() -> bool:
    return any(word.startswith("-j") and word != "-j1" for word in os.environ.get("MAKEFLAGS", "").split())


def jobs_for(module: Module) -> int:
    """As many workers as pay. Under `make -j` the other cores are likely to be busy, so only a huge module gets any."""
    share = _WORKERS_SHARE if compiled.MODULES else _WORKERS_SHARE // 4
    if is_under_parallel_make():
        share *= 10
    sizes = [source.end - source.start for source in module.globals.values() if source.defined]
    return min(1 + (sum(sizes) - max(sizes, default=0)) // share, default_jobs())
