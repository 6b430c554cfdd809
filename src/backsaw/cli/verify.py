"""`backsaw verify`: proves an object's functions against their IR."""

import argparse
import json
import math
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from backsaw.errors import CompileError
from backsaw.ir.files import read_module
from backsaw.prover import require_packages
from backsaw.prover.results import SECONDS, exit_status
from backsaw.prover.signals import signals_held

EXIT_STATUSES = "Exit status: 0 all proved, 1 one refuted, 2 bad input, 3 none refuted but one undecided."


def add_shared_options(parser: argparse.ArgumentParser, limit: float = SECONDS) -> None:
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    meaning = f"CPU time for one question to the solver (default {limit:g})"
    parser.add_argument("--timeout", type=seconds, default=limit, metavar="SECONDS", help=meaning)


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def run(command: Callable[[argparse.Namespace], int], options: argparse.Namespace) -> int:
    """Status 1 means a refutation here, so bad input has another."""
    try:
        require_packages()
        with signals_held():
            import_module("pypcode")
        return command(options)
    except CompileError as error:
        print(error, file=sys.stderr)
    except BrokenPipeError:
        raise
    except OSError as error:
        print(CompileError(error.strerror or str(error), str(error.filename or "")), file=sys.stderr)
    return 2


def main(arguments: list[str]) -> int:
    description = "Checks each function's machine code against its IR, whichever compiler wrote the object."
    parser = argparse.ArgumentParser(prog="backsaw verify", description=description, epilog=EXIT_STATUSES)
    parser.add_argument("spec", help="LLVM IR, as text or bitcode; - is standard input")
    parser.add_argument("object", type=Path, help="an ELF object for RISC-V, MIPS, PowerPC, ARM or AArch64")
    parser.add_argument("--function", action="append", metavar="NAME", help="check only this one; may be repeated")
    meaning = "accept its instructions, and trust their meanings; may be repeated"
    parser.add_argument("--plugin", action="append", default=[], metavar="FILE|NAME", help=meaning)
    parser.add_argument("-mcpu", default="", metavar="NAME", help="for a plug-in to see, if the IR does not say")
    parser.add_argument("-mattr", default="", metavar="+A,-B", help="likewise; and +lse2 makes ldp and stp atomic")
    add_shared_options(parser)
    return run(_verify, parser.parse_args(arguments))


def _verify(options: argparse.Namespace) -> int:
    from backsaw.library import verify_each
    from backsaw.machine.options import Options

    results, chosen = [], Options(cpu=options.mcpu, features=options.mattr, plugins=tuple(options.plugin))
    for result in verify_each(read_module(options.spec), options.object, options.function, options.timeout, chosen):
        results.append(result)
        if not options.json:
            print(result, flush=True)
    if options.json:
        print(json.dumps([asdict(result) for result in results], indent=2))
    elif len(results) > 1:
        print(", ".join(f"{count} {status}" for status, count in sorted(Counter(r.status for r in results).items())))
    return exit_status([result.status for result in results])
