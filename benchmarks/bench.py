"""Measures Backsaw beside llc-22, on the same IR in the same run. Times mean something only for a compiled install.

workloads  instructions executed and code size against llc-22 -O2; compile time and memory against the same level
cycles     run time against llc-22 -O2: modelled for seven targets, and measured on this machine's own
naive      instructions executed from IR that clang has not optimised, at -O3, against all of clang -O2
startup    a hello-world module from the command line
files      the C files of each --project that have 300 to 3,000 IR instructions, one process each
make       `make -j2` on each --project, with `backsaw cc` and with clang-22
latency    a ten-instruction function through the library, after import
scaling    the time and memory for ten times the functions, blocks, instructions or switch cases
jit        from IR text to a first call, beside llvmlite
churn      memory while the JIT compiles and drops 100,000 functions
proofs     the share of the C workloads' functions that `backsaw verify` proves
"""

import statistics
import tempfile
import timeit
from pathlib import Path

import cycles
import jit
import measure
import plot
import proofs
import shapes
import small

MEASURES = ["Instructions executed", "Code size", "Wall time", "CPU time", "Peak memory"]


def print_row(first, second, cells):
    print(f"{first:12} {second:12}" + "".join(f"{cell:>23}" for cell in cells), flush=True)


def measure_target(args, machine, folder):
    """Geometric means of the ratios for code, ratios of the sums for time, and the worst ratio for memory."""
    ours, peer = measure.benches(args, machine, folder)
    forms, table = ["{:,}", "{:,} B", "{:.2f} s", "{:.2f} s", "{:.0f} MiB"], []
    for source in args.workloads:
        if not ours.is_comparable(source):
            print_row(machine.name, source.stem, ["skipped: the front end or llc-22 fails"])
            continue
        sides = [
            (execution.counts.total(), execution.code_bytes, *bench.cost(ours.front_end(source), args.rounds))
            for bench, execution in zip((ours, peer), ours.executions(source), strict=True)
        ]
        table.append(pairs := list(zip(*sides, strict=True)))
        cells = [f"{form.format(a)} = {a / b:.2f}x" for form, (a, b) in zip(forms, pairs, strict=True)]
        print_row(machine.name, source.stem, cells)
    executed, size, wall, cpu, memory = zip(*table, strict=True)
    return [
        *(statistics.geometric_mean(a / b for a, b in pairs) for pairs in (executed, size)),
        *(sum(a for a, _ in pairs) / sum(b for _, b in pairs) for pairs in (wall, cpu)),
        max(a / b for a, b in memory),
    ]


def workloads(args, folder):
    print_row("Target", "Workload", MEASURES)
    ratios = {machine.name: measure_target(args, machine, folder) for machine in args.targets}
    print()
    for name, row in ratios.items():
        print_row(name, "all", [f"{ratio:.2f}x" for ratio in row])
    if args.plot:
        title = f"Backsaw -O{args.level} as a ratio to llc-22; shorter is better"
        args.plot.write_text(plot.svg(title, MEASURES, ratios))


def naive(args, folder):
    for machine in args.targets:
        bench, ratios = measure.Bench(args, machine, folder).but(level=3), []
        for source in filter(bench.is_comparable, args.workloads):
            ours, peer = bench.executions(source, naive=True)
            ratios.append([ours.counts.total() / peer.counts.total(), ours.code_bytes / peer.code_bytes])
            print_row(machine.name, source.stem, [f"executed {ratios[-1][0]:.2f}x", f"size {ratios[-1][1]:.2f}x"])
        executed, size = map(statistics.geometric_mean, zip(*ratios, strict=True))
        print_row(machine.name, "all", [f"executed {executed:.2f}x", f"size {size:.2f}x"])


def fixed_cost(bench):
    return bench.cost(bench.write("hello.ll", shapes.HELLO), rounds=10)


def latency(args, folder):
    import backsaw

    for machine in args.targets:

        def compile_once(triple=machine.triple):
            backsaw.compile(shapes.TEN_INSTRUCTIONS, triple=triple, opt=args.level, filetype=args.filetype)

        first, *later = (seconds * 1000 for seconds in timeit.repeat(compile_once, "gc.enable()", number=1, repeat=101))
        print(f"{machine.name:12} ten instructions: {statistics.median(later):.2f} ms, the first call {first:.0f} ms")


def scaling(args, folder):
    """On the first target. Growth is what remains after the cost of hello world, which would flatter it."""
    sides = [(bench, fixed_cost(bench)) for bench in measure.benches(args, args.targets[0], folder)]
    titles = ["CPU time", "Peak memory", "llc-22's CPU time", "llc-22's peak memory"]
    print_row("Ten times", "from", titles)
    for name, generate, size in shapes.GROWING:
        cells = []
        for bench, fixed in sides:
            rounds = 1 if bench.compiler == measure.PEER else args.rounds  # it takes minutes
            small, large = (bench.cost(bench.write("grown.ll", generate(n)), rounds) for n in (size, 10 * size))
            cells.append(f"{large.cpu:.2f} s = {(large.cpu - fixed.cpu) / max(small.cpu - fixed.cpu, 0.001):.1f}x")
            growth = (large.memory - fixed.memory) / max(small.memory - fixed.memory, 1)
            cells.append(f"{large.memory:.0f} MiB = {growth:.1f}x")
        print_row(name, f"{size:,}", cells)


MEASUREMENTS = [
    workloads,
    cycles.cycles,
    naive,
    small.startup,
    small.files,
    small.make,
    latency,
    scaling,
    jit.jit,
    jit.churn,
    proofs.proofs,
]
PARTS = {part.__name__: part for part in MEASUREMENTS}


def each(convert):
    return lambda text: [convert(word) for word in text.split(",")]


def main():
    parser = measure.parser_for(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default all")
    parser.add_argument(
        "--targets",
        type=each(measure.target),
        default="riscv64,mips,powerpc64le,arm",
        help=f"separated by commas; by default %(default)s, out of {', '.join(measure.TARGETS)} and variants",
    )
    parser.add_argument("--all-targets", dest="targets", action="store_const", const=list(measure.TARGETS.values()))
    parser.add_argument("--workloads", type=each(measure.workload), default=",".join(measure.WORKLOADS))
    parser.add_argument("--project", type=Path, action="append", default=[], help="a folder of C with a Makefile")
    parser.add_argument("--rounds", type=int, default=3, help="of each timed compile; the fastest counts")
    parser.add_argument("--budget", default="10", metavar="SECONDS", help="for the proof of one function")
    parser.add_argument("--plot", type=Path, metavar="FILE.svg", help="draw the workloads' ratios")
    args = parser.parse_args()
    if unknown := [name for name in args.parts if name not in PARTS]:
        parser.error(f"no part {unknown[0]}; choose from {', '.join(PARTS)}")
    if not args.project and {"files", "make"} & set(args.parts):
        parser.error("files and make need --project FOLDER")
    with tempfile.TemporaryDirectory() as folder:
        for name in args.parts or PARTS:
            PARTS[name](args, Path(folder))
            print()


if __name__ == "__main__":
    measure.run(main)
