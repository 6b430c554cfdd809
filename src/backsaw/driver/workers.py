"""Runs numbered tasks in forked processes, which inherit the parsed module and send back only bytes."""

from __future__ import annotations

import gc
import marshal
import os
import select
import sys

from backsaw.errors import CheckFailed, CompileError
from backsaw.stdlib import TYPE_CHECKING, Any, Callable, NoReturn, TypeVar

if TYPE_CHECKING:
    import signal
    from typing import BinaryIO
else:
    import _signal as signal  # the same, without the time that it takes to import enum

Result = TypeVar("Result")

_MOST_BATCHES = 1024  # so that the whole queue fits in the smallest pipe
_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
_ERRORS = (CompileError, CheckFailed, MemoryError)


def run_in_workers(
    run: Callable[[int], Result],
    costs: list[int],
    jobs: int,
    progress: Callable[[float], None] | None,
    arrived: Callable[[int, Result], None] | None = None,
    collects_garbage: bool = False,
) -> list[Result]:
    """Each task's result, which `marshal` must accept. If tasks fail, the error is that of the first."""
    batches = batches_of(costs, jobs)
    queue, feed = os.pipe()
    os.write(feed, b"".join(number.to_bytes(2) for number in range(len(batches))))
    os.close(feed)
    workers: dict[BinaryIO, int] = {}
    try:
        sys.stderr.flush()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)  # until every worker is on record
        try:
            for _ in range(min(jobs, len(batches))):
                answers, report = os.pipe()
                process = os.fork()
                if process == 0:
                    for inherited in [answers, *(pipe.fileno() for pipe in workers)]:
                        os.close(inherited)
                    if not collects_garbage:
                        gc.disable()
                    _work(run, batches, queue, report, mask)
                os.close(report)
                workers[open(answers, "rb", buffering=0)] = process  # noqa: SIM115
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return _collect(workers, costs, progress, arrived)
    finally:
        os.close(queue)
        for pipe, process in workers.items():
            os.kill(process, signal.SIGKILL)
            os.waitpid(process, 0)
            pipe.close()


def batches_of(costs: list[int], jobs: int) -> list[list[int]]:
    """The dearest tasks come first, so that the workers end together."""
    enough = sum(costs) / min(64 * jobs, _MOST_BATCHES - 1)
    batches: list[list[int]] = []
    cost = enough
    for task in sorted(range(len(costs)), key=costs.__getitem__, reverse=True):
        if cost >= enough:
            batches.append([])
            cost = 0
        batches[-1].append(task)
        cost += costs[task]
    return batches


def _work(run: Callable[[int], Any], batches: list[list[int]], queue: int, report: int, mask: Any) -> NoReturn:
    status = 1
    try:
        for number in _SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # it ends quietly if the parent has gone
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        first_failure = sys.maxsize
        with open(report, "wb") as pipe:
            while ticket := os.read(queue, 2):
                results: dict[int, Any] = {}
                failures: dict[int, tuple[int, Any]] = {}
                for task in batches[int.from_bytes(ticket)]:
                    try:
                        if task < first_failure:
                            results[task] = run(task)
                    except _ERRORS as error:
                        first_failure = task
                        failures[task] = ([isinstance(error, kind) for kind in _ERRORS].index(True), error.args)
                message = marshal.dumps((results, failures))
                pipe.write(len(message).to_bytes(8) + message)
                pipe.flush()
        status = 0
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        sys.stderr.flush()
        os._exit(status)


def _read(pipe: BinaryIO, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size and (more := pipe.read(min(size - len(data), 1 << 20))):
        data += more
    return data


def _collect(
    workers: dict[BinaryIO, int],
    costs: list[int],
    progress: Callable[[float], None] | None,
    arrived: Callable[[int, Any], None] | None,
) -> list[Any]:
    results: dict[int, Any] = {}
    failures: dict[int, tuple[int, Any]] = {}
    done, total = 0, sum(costs)
    while workers:
        for pipe in select.select(list(workers), [], [])[0]:
            size = int.from_bytes(_read(pipe, 8))
            message = _read(pipe, size)
            if size == 0 or len(message) < size:
                pipe.close()
                status = os.waitstatus_to_exitcode(os.waitpid(workers.pop(pipe), 0)[1])
                if status:
                    from signal import Signals

                    cause = f"was killed by {Signals(-status).name}" if status < 0 else "failed"
                    raise CompileError(f"a worker process {cause}")
                continue
            new_results, new_failures = marshal.loads(message)
            results.update(new_results)
            failures.update(new_failures)
            done += sum(costs[task] for task in new_results)
            if progress is not None:
                progress(done / total)
            if arrived is not None:
                for task, result in new_results.items():
                    arrived(task, result)
    if failures:
        kind, arguments = failures[min(failures)]
        raise _ERRORS[kind](*arguments)
    return [results[task] for task in range(len(costs))]
