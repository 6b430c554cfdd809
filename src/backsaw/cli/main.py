"""The `backsaw` command. Each subcommand is a module here with `main(arguments) -> int`, imported only if chosen."""

from __future__ import annotations

import gc
import os
import sys
from importlib import import_module

from backsaw import compiled
from backsaw.cli.files import version_line
from backsaw.errors import CheckFailed, CompileError, Unsupported
from backsaw.stdlib import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # the same, without the time that it takes to import enum

COMMANDS = {
    "llc": "compile LLVM IR to assembly or an object file",
    "cc": "compile and link C or C++, as a C compiler does",
    "c++": "the same, linking the C++ library",
    "run": "build a program and run it under QEMU",
    "check": "prove a target's selection patterns, and a plug-in's",
    "suggest": "find the fused instructions that would save a program most",
    "explain": "write a page that shows each function after each pass",
    "targets": "list the targets, and what is installed for each",
    "verify": "prove that machine code does what its IR says",
    "audit": "prove or refute every atomic operation that a compiler emits",
}


class _Signalled(BaseException):
    """Unwinds the command, so that it removes its workers and temporary files."""


def _stop(number: int, frame: object) -> NoReturn:
    raise _Signalled(number)


def _usage() -> str:
    lines = [f"  {name:9}{purpose}" for name, purpose in COMMANDS.items()]
    return "\n".join(["usage: backsaw COMMAND [ARGUMENT...]", "", *lines, "", "Each command takes --help."])


def _dispatch(arguments: list[str]) -> int:
    command = arguments[0] if arguments else ""
    if command in ("-h", "-help", "--help", "help"):
        print(_usage())
        return 0
    if command in ("-version", "--version"):
        print(version_line())
        return 0
    if command not in COMMANDS:
        print(f"backsaw: error: unknown command {command!r}\n" if command else "", _usage(), sep="", file=sys.stderr)
        return 2
    status: int = import_module(f"backsaw.cli.{command.replace('+', 'x')}").main(arguments[1:])
    return status


def _run(arguments: list[str]) -> int:
    try:
        status = _dispatch(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        raise _Signalled(signal.SIGPIPE) from None
    except CompileError as error:
        message = str(error)
    except Unsupported as error:
        message = str(CompileError(str(error)))
    except CheckFailed as error:
        message = f"backsaw: internal error: {error}"
    except OSError as error:
        message = str(CompileError(error.strerror or str(error), str(error.filename or "")))
    except MemoryError:
        message = "backsaw: error: out of memory"
    print(message, file=sys.stderr)
    return 1


def _replace_closed_streams() -> None:
    """Input and output are opened the wrong way round, so that using one is an error like any other."""
    if sys.stdin is None:
        sys.stdin = open(os.open(os.devnull, os.O_WRONLY))  # noqa: SIM115
    if sys.stdout is None:
        sys.stdout = open(os.open(os.devnull, os.O_RDONLY), "w")  # noqa: SIM115
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115


def _tune_memory() -> None:
    """For a process that only compiles. The library leaves its caller's settings alone."""
    gc.disable()
    if compiled.MODULES:
        from backsaw._loader import use_huge_pages

        use_huge_pages()


def _main(arguments: list[str]) -> NoReturn:
    _replace_closed_streams()
    is_compiler = arguments[:1] in (["llc"], ["cc"], ["c++"])
    if is_compiler:
        _tune_memory()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, no tool or worker can be waited for
    try:
        status = _run(arguments)
    except _Signalled as stop:
        signal.signal(stop.args[0], signal.SIG_DFL)
        signal.raise_signal(stop.args[0])
        status = 128 + stop.args[0]
    if is_compiler and "BACKSAW_TIDY_EXIT" not in os.environ:  # a profiler needs the tidy one
        sys.stderr.flush()
        os._exit(status)  # freeing every object takes longer than compiling a small module
    sys.exit(status)


def main() -> NoReturn:
    _main(sys.argv[1:])


def compiler() -> NoReturn:
    """`backsaw-cc` and `backsaw-c++`. As with clang, a link to one that is named TARGET-backsaw-cc has that target."""
    name = os.path.basename(sys.argv[0])
    target = name.rpartition("-backsaw-")[0]
    _main(["c++" if name.endswith("++") else "cc", *([f"--target={target}"] if target else []), *sys.argv[1:]])
