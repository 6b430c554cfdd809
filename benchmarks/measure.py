"""Builds a workload with Backsaw or llc-22, from the same IR, and measures the compile and the program."""

import argparse
import os
import re
import resource
import shlex
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).resolve().parents[1]))

from tests.harness.build import BACKSAW, CACHE, ROOT, Build, StepFailed
from tests.harness.machines import MACHINES

WORKLOADS = {path.stem: path for path in sorted((ROOT / "benchmarks/workloads").iterdir())}
TARGETS = {name: machine for name, machine in MACHINES.items() if machine.main}
# Debian has no hosted C library for RV32, so ziglang's musl serves.
TARGETS["riscv32"] = replace(TARGETS["riscv32"], triple="riscv32-linux-musl")
# As users run it: `python -m` takes longer to start.
COMMAND = [str(script)] if (script := Path(sys.executable).with_name("backsaw")).exists() else BACKSAW[:-1]
PEER = ["llc-22"]
ZIG = [sys.executable, "-m", "ziglang"]
ZIG_AS_CLANG = "-g0 -fno-sanitize=undefined -fno-stack-protector -fomit-frame-pointer -UNDEBUG -idirafter /usr/include"
CFLAGS = "-w -fPIE -ffp-contract=off -S -emit-llvm"
SCALAR = "-O2 -fno-vectorize -fno-slp-vectorize"
NAIVE = "-Xclang -disable-llvm-passes"


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float  # seconds, workers included
    memory: float  # the peak of the largest process, in MiB


class Execution(NamedTuple):
    obj: Path
    program: Path
    output: str
    counts: Counter  # how often the instruction at each address ran
    code_bytes: int  # in `obj`


class Bench(Build):
    def __init__(self, args, machine, folder):
        super().__init__(machine, args.level, folder, args.filetype, args.compiler)
        self.args = args

    def but(self, **changes):
        return Bench(argparse.Namespace(**vars(self.args) | changes), self.machine, self.folder)

    def front_end(self, source, flags=""):
        if source.suffix == ".ll":
            return source
        if self.machine.libc == "glibc":
            driver = ["clang-22", *self.machine.clang.split()]
        else:
            driver = [*ZIG, "c++" if source.suffix == ".cpp" else "cc", *ZIG_AS_CLANG.split()]
        options = f"--target={self.machine.triple} {self.args.cflags} {CFLAGS} {flags}"
        return self.cached("front end", [*driver, *options.split()], source, ".ll")

    def cost(self, ir, rounds):
        """Of the fastest of `rounds` compiles. A child of this process would inherit its peak, hence GNU time."""
        report, costs = self.folder / "memory", []
        command = ["time", "-f", "%M", "-o", report, *self.compile_command(ir, self.folder / "timed")]
        for _ in range(rounds):
            start, before = time.perf_counter(), children_cpu()
            self.step("compile", command, seconds=3600)
            costs.append(Cost(time.perf_counter() - start, children_cpu() - before, int(report.read_text()) / 1024))
        return min(costs)

    def peer_object(self, source):
        """That of llc-22 -O2, which is compiled only once."""
        peer = self.but(level=2, filetype="obj", compiler=PEER)
        return peer.cached("llc-22", peer.compile_flags(), self.front_end(source), ".o")

    def is_comparable(self, source):
        """Whether the front end and llc-22 can compile it."""
        try:
            self.peer_object(source)
        except StepFailed:
            return False
        return True

    def executions(self, source, naive=False):
        """Ours, then that of llc-22 -O2. With `naive`, only llc-22 gets IR that clang has optimised."""
        obj = self.peer_object(source)
        # Names of one length, so that the C library starts both with the same work.
        compiled = self.compile(source, NAIVE if naive else "")
        ours, theirs = self.execute(source, compiled, "ours"), self.execute(source, obj, "peer")
        if ours.output != theirs.output:
            raise StepFailed(f"{self.machine} {source.name}: printed {ours.output!r} and not {theirs.output!r}")
        return ours, theirs

    def execute(self, source, obj, name):
        program, report = self.folder / name, self.folder / "counts"
        if self.machine.libc == "glibc":
            linker = [*self.gcc("g++"), "-static", obj, "-latomic", "-pthread"]
        else:
            linker = [*ZIG, "c++" if source.suffix == ".cpp" else "cc", "-target", self.machine.triple, "-O2", obj]
        self.step("link", [*linker, "-o", program], seconds=1200)
        plugin = self.cached("plug-in", ["cc", "-shared", "-fPIC", "-O2"], ROOT / "src/backsaw/cli/count.c", ".so")
        output = self.run(program, qemu_flags=["-plugin", f"{plugin},out={report}"], seconds=300)
        counts = Counter()
        for line in report.read_text().splitlines():
            address, count = map(int, line.split())
            counts[address] += count
        sizes = re.findall(r"^\.text\S*\s+(\d+)", self.binutil("size", "-A", obj), re.MULTILINE)
        return Execution(obj, program, output, counts, sum(map(int, sizes)))

    def binutil(self, name, *arguments):
        return self.step(name, [f"{self.machine.toolchain}-{name}", *arguments])


def benches(args, machine, folder):
    ours = Bench(args, machine, folder)
    return [ours, ours.but(compiler=PEER)]


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def parser_for(description):
    """The flags that the commands share."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    ours = shlex.split(os.environ.get("BACKSAW_LLC", "")) or [*COMMAND, "llc"]
    parser.add_argument("--compiler", type=shlex.split, default=ours, help="a command that takes llc's flags")
    parser.add_argument("-O", dest="level", type=int, choices=range(4), default=2, help="the back end's level")
    parser.add_argument("--cflags", default=SCALAR, help="for the front end; by default --cflags='%(default)s'")
    parser.add_argument("--filetype", choices=["asm", "obj"], default="asm")
    return parser


def target(name):
    if name not in MACHINES:
        raise argparse.ArgumentTypeError(f"no target {name}; choose from {', '.join(MACHINES)}")
    return TARGETS.get(name, MACHINES[name])


def workload(name):
    """One of workloads/ by name, or the path of any .c, .cpp or .ll program."""
    if name not in WORKLOADS and not Path(name).is_file():
        raise argparse.ArgumentTypeError(f"no workload {name}; give a file or one of {', '.join(WORKLOADS)}")
    return WORKLOADS.get(name, Path(name))


def run(main):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    CACHE.mkdir(exist_ok=True)
    try:
        main()
    except StepFailed as failure:
        sys.exit(str(failure))
