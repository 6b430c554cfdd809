"""Runs many random functions, one for each seed, and keeps the IR of those that fail."""

import argparse
import resource
import sys
import tempfile
from pathlib import Path

from tests.generators.hazards import partners
from tests.generators.hazards.generator import generate
from tests.generators.hazards.runner import failures, reduce
from tests.harness.build import Build
from tests.harness.machines import MACHINES

BATCH = 50
MOST_FAILURES = 5  # on one machine; more are seldom new


def seed_range(text):
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def machine_list(text):
    if unknown := [name for name in text.split(",") if name not in MACHINES]:
        raise argparse.ArgumentTypeError(f"unknown machine {unknown[0]}; choose from {', '.join(MACHINES)}")
    return [MACHINES[name] for name in text.split(",")]


def hunt(build, seeds, options):
    count = 0
    for start in range(0, len(seeds), BATCH):
        programs = [generate(build.machine, seed) for seed in seeds[start : start + BATCH]]
        for program, report in failures(build, programs):
            count += 1
            if options.reduce:
                reduce(build, program, report)
            options.keep.mkdir(parents=True, exist_ok=True)
            kept = options.keep / f"{build.machine}-O{build.level}-{program.name}.ll"
            kept.write_text(partners.module([program]))
            summary, *details = report.partition("\nto repeat:")[0].splitlines()
            print(kept, summary, *details[-1:], sep="\n    ", flush=True)
            if count == MOST_FAILURES:
                print(f"{build.machine} -O{build.level}: stopped after {count} failures", flush=True)
                return count
    print(f"{build.machine} -O{build.level}: {len(seeds) - count} of {len(seeds)} functions ran right", flush=True)
    return count


def main():
    parser = argparse.ArgumentParser("python -m tests.generators.hazards", description=__doc__)
    parser.add_argument("--seeds", type=seed_range, default="1-2000", metavar="FIRST-LAST")
    parser.add_argument("--machines", type=machine_list, default="riscv64,mips,powerpc64le,arm", metavar="A,B")
    parser.add_argument("-O", dest="level", type=int, choices=[0, 2, 3], default=2)
    parser.add_argument("--filetype", choices=["asm", "obj"], default="asm")
    parser.add_argument("--reduce", action="store_true", help="shrink each function that fails")
    parser.add_argument("--keep", type=Path, default=Path("build/hazards"), metavar="FOLDER", help="for their IR")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with tempfile.TemporaryDirectory() as folder:
        builds = [Build(machine, options.level, Path(folder), options.filetype) for machine in options.machines]
        return int(sum(hunt(build, options.seeds, options) for build in builds) > 0)


if __name__ == "__main__":
    sys.exit(main())
