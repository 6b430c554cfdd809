"""Runs tools, and keeps their temporary files. A plain compile needs neither `subprocess` nor `tempfile`: 10 ms."""

from __future__ import annotations

import os
import sys
import time

from backsaw.cli.files import Progress
from backsaw.stdlib import TYPE_CHECKING, Callable

if TYPE_CHECKING:
    import signal
    from typing import IO
else:
    import _signal as signal


class ToolFailed(Exception):
    """It has said why."""


def run_tool(command: list[str], meanwhile: Callable[[], None] | None = None) -> None:
    ignored_by_python = [signal.SIGPIPE, signal.SIGXFSZ]
    child = os.posix_spawnp(command[0], command, os.environ, setsigdef=ignored_by_python)
    try:
        if meanwhile is not None:
            meanwhile()
        os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    finally:
        os.kill(child, signal.SIGTERM)  # which does nothing if it has ended
        status = os.waitpid(child, 0)[1]
    if status:
        raise ToolFailed


def output_of(command: list[str]) -> str:
    import subprocess

    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise ToolFailed
    return done.stdout


def run_with_progress(command: list[str], title: str, is_slow: bool = False, log: IO[bytes] | None = None) -> None:
    """With a `log`, its messages go there, and the caller judges the result."""
    import subprocess

    with Progress(title, always=is_slow) as progress, subprocess.Popen(command, stderr=log) as child:
        try:
            while child.returncode is None:
                try:
                    child.wait(timeout=1 if is_slow or sys.stderr.isatty() else None)
                except subprocess.TimeoutExpired:
                    progress.show(f"{time.monotonic() - progress.started:.0f} s")
        finally:
            child.terminate()
    if child.returncode and log is None:
        raise ToolFailed


class TemporaryFolder:
    """Like `tempfile.TemporaryDirectory`, which is left the unusual cases."""

    def __enter__(self) -> str:
        self.path = os.path.abspath(os.path.join(os.environ.get("TMPDIR") or "/tmp", f"backsaw-{os.urandom(8).hex()}"))
        try:
            os.mkdir(self.path, 0o700)
        except OSError:
            import tempfile

            self.path = tempfile.mkdtemp(prefix="backsaw-")
        return self.path

    def __exit__(self, *error: object) -> None:
        try:
            for name in os.listdir(self.path):
                os.unlink(os.path.join(self.path, name))
            os.rmdir(self.path)
        except OSError:
            import shutil

            shutil.rmtree(self.path, ignore_errors=True)
