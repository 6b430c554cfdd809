"""Damaged IR is accepted or gets a located error: no other exception, and no hang."""

import contextlib
import faulthandler
import random
import re

import pytest

import backsaw
from backsaw import CompileError
from tests.generators.mutations import mutate
from tests.harness.build import PROGRAMS
from tests.harness.parsing import EVERYTHING, parse

SEEDS = [EVERYTHING, EVERYTHING, (PROGRAMS / "aliases.ll").read_text(), (PROGRAMS / "must-tail.ll").read_text()]


def mutants(seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        text = rng.choice(SEEDS)
        for _ in range(rng.choice([1, 1, 1, 2, 4])):
            text = mutate(rng, text)
        yield text.encode("latin-1")


@pytest.fixture
def watchdog():
    """Ends the process after a hang, which in compiled code nothing gentler can interrupt."""
    yield lambda: faulthandler.dump_traceback_later(120, exit=True, file=2)
    faulthandler.cancel_dump_traceback_later()


@pytest.mark.parametrize("seed", range(2))
def test_parser(seed, sweep, watchdog, tmp_path):
    refused, count = 0, 30000 if sweep else 700
    for mutant in mutants(seed, count):
        (tmp_path / "last.ll").write_bytes(mutant)
        watchdog()
        try:
            parse(mutant)
        except CompileError as error:
            refused += 1
            lines = (mutant + b" ").splitlines()  # at LF, CRLF or CR
            assert 1 <= error.line <= len(lines)
            assert 1 <= error.column <= len(lines[error.line - 1]) + (error.line < len(lines))
            assert error.message.isprintable()
    assert count / 2 < refused < count


def cases(machine, sweep):
    return ["mutants"] if machine.main else []


@pytest.mark.cases(choose=cases)
def test_compiler(build, sweep, watchdog):
    """What the parser lets through is compiled or refused, like any other input."""
    compiled = 0
    for mutant in mutants(f"{build.machine}{build.level}", 3000 if sweep else 150):
        # The sample is written for one target.
        text = re.sub(rb'(?m)^target .*|"target-features"="[^"]*"|, !8', b"", mutant)
        build.write("last.ll", text)
        watchdog()
        with contextlib.suppress(CompileError):
            backsaw.compile(text, triple=build.machine.triple, opt=build.level)
            compiled += 1
    assert compiled > 5
