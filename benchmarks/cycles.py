"""Run time beside llc-22 -O2: from llvm-mca's model of a core, or by the clock where the program runs natively."""

import re
import statistics
from pathlib import Path

import measure

WINDOWS = 400
# The core that llvm-mca models, and what a wrong prediction costs there.
MODELS = {
    "riscv64": ("sifive-u74", 5),
    "riscv32": ("sifive-e76", 5),
    "mips": ("mips32r2", 4),
    "powerpc64le": ("pwr9", 16),
    "arm": ("cortex-r52", 8),
    "thumb": ("cortex-m7", 4),
    "aarch64": ("cortex-a55", 8),
}
PREAMBLE = {"mips": ".set noreorder\n.set noat\n"}
MODEL_FLAGS = "-iterations=1 -call-latency=1 -all-views=0 -summary-view -skip-unsupported-instructions=any"
# It calls `main` for a fifth of a second, and prints the time of the quickest call last.
TIMER = """
#include <stdio.h>
#include <time.h>
int __real_main(int, char **);
int __wrap_main(int argc, char **argv) {
  clock_t first = clock(), least = -1ul / 2;
  for (clock_t start = first, end; start - first < CLOCKS_PER_SEC / 5; start = end) {
    __real_main(argc, argv);
    if ((end = clock()) - start < least) least = end - start;
  }
  printf("\\n%ld\\n", (long)least + 1);
  return 0;
}
"""


def own_code(bench, execution):
    """By address, the text of each instruction from the compiled object. All that name a place name one label."""
    names = set(re.findall(r" [tTwW] (\w\S*)", bench.binutil("nm", "--defined-only", execution.obj)))
    placed = re.findall(r"^(\w+) (\w+) [tTwW] (\S+)", bench.binutil("nm", "-S", execution.program), re.MULTILINE)
    starts = [(int(start, 16) & ~1, int(size, 16)) for start, size, name in placed if name in names]
    own = {address for start, size in starts for address in range(start, start + size)}
    # Asked for symbols, objdump would stop at the first data within each function.
    flags = f"-dz --no-show-raw-insn --start-address={min(own)} --stop-address={max(own) + 1}"
    listing, code = bench.step("disassemble", ["llvm-objdump-22", *flags.split(), execution.program]), {}
    for address, text in re.findall(r"^ *([\da-f]+): *\t(.*)", listing, re.MULTILINE):
        text = re.split(r"\s(?:@|//) ", text)[0]
        code[int(address, 16)] = re.sub(r"0x[\da-f]{5,} <.*", "somewhere", text).partition(" <")[0]
    return {address: text for address, text in code.items() if address in own}


def sample(bench, execution):
    """Windows of the run, each a list of addresses, and the number of wrong predictions."""
    plugin = bench.cached("plug-in", ["cc", "-shared", "-fPIC", "-O2"], Path(__file__).with_name("windows.c"), ".so")
    report, stride = bench.folder / "windows", execution.counts.total() // WINDOWS + 1
    bench.run(execution.program, qemu_flags=["-plugin", f"{plugin},out={report},stride={stride}"], seconds=300)
    *lines, wrong = report.read_text().splitlines()
    return [list(map(int, line.split())) for line in lines], int(wrong)


def modelled(bench, execution):
    """The C library's instructions, which are the same for both compilers, count one cycle each.

    None if the model lacks over 2% of the instructions, as the Cortex-R52's does some of VFP.
    """
    machine, code = bench.machine, own_code(bench, execution)
    (core, penalty), (windows, wrong) = MODELS[machine.name], sample(bench, execution)
    traces = [trace for window in windows if (trace := [code[address] for address in window if address in code])]
    regions = "".join("\n".join(["# LLVM-MCA-BEGIN", *trace, "# LLVM-MCA-END\n"]) for trace in traces)
    listing = bench.write("windows.s", f"{PREAMBLE.get(machine.isa, '')}somewhere:\n{regions}")
    flags = f"-mtriple={machine.triple} -mcpu={core} {'-mattr=+d' if machine.isa == 'riscv' else ''} {MODEL_FLAGS}"
    report = bench.step("model", ["llvm-mca-22", *flags.split(), listing])
    known, spent = (sum(map(int, re.findall(rf"{row}: *(\d+)", report))) for row in ("Instructions", "Total Cycles"))
    sampled = sum(map(len, traces))
    folded = sum(line.startswith("it") for trace in traces for line in trace)  # the model takes no time for these
    if known + folded < 0.98 * sampled:
        return None
    own = sum(count for address, count in execution.counts.items() if address in code)
    return own * spent / sampled + (execution.counts.total() - own) + wrong * penalty


def timed(bench, executions, rounds):
    """The least time of a call of `main`, for each, taken in turns."""
    timer = bench.write("timer.c", TIMER)
    for execution in executions:
        command = [*bench.gcc("g++"), "-static", execution.obj, "-xc", timer, "-Wl,--wrap=main", "-pthread"]
        bench.step("link", [*command, "-o", execution.program])
    turns = [[int(bench.run(each.program).split()[-1]) for each in executions] for _ in range(rounds)]
    return [min(times) for times in zip(*turns, strict=True)]


def cycles(args, folder):
    for machine in args.targets:
        if machine.name not in MODELS and not machine.native:
            print(f"{machine.name:12} has no model")
            continue
        bench, ratios = measure.Bench(args, machine, folder), []
        for source in filter(bench.is_comparable, args.workloads):
            both = bench.executions(source)
            ours, peer = timed(bench, both, args.rounds) if machine.native else (modelled(bench, one) for one in both)
            if ours is None or peer is None:
                print(f"{machine.name:12} {source.stem:12} skipped: llvm-mca lacks some of its instructions")
                continue
            ratios.append(ours / peer)
            unit = "µs" if machine.native else "cycles"
            print(f"{machine.name:12} {source.stem:12} {ours:>15,.0f} {unit} = {ratios[-1]:.2f}x", flush=True)
        if ratios:
            print(f"{machine.name:12} {'all':12} {statistics.geometric_mean(ratios):.2f}x")
