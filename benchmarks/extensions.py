"""What RISC-V extensions save: instructions executed with them, as a ratio to those without, from the same IR."""

import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

import measure


def main():
    parser = measure.parser_for(__doc__)
    parser.add_argument("workloads", nargs="*", type=measure.workload, default=list(measure.WORKLOADS.values()))
    parser.add_argument("--mattr", default="+zba,+zbb,+zbs", help="by default %(default)s")
    args = parser.parse_args()
    plain = measure.TARGETS["riscv64"]
    machines = [plain, replace(plain, llc=f"{plain.llc} -mattr={args.mattr}", qemu="qemu-riscv64")]
    rows = []
    print(f"{'':12}{'Backsaw':>9}{'llc-22':>9}{'Backsaw / llc-22, both with them':>35}")
    with tempfile.TemporaryDirectory() as folder:
        benches = [measure.Bench(args, each, Path(folder)) for each in machines]
        for source in args.workloads:
            without, extended = ([run.counts.total() for run in bench.executions(source)] for bench in benches)
            rows.append([extended[0] / without[0], extended[1] / without[1], extended[0] / extended[1]])
            print_row(source.stem, rows[-1])
    print_row("all", [statistics.geometric_mean(column) for column in zip(*rows, strict=True)])


def print_row(name, ratios):
    print(f"{name:12}{ratios[0]:9.3f}{ratios[1]:9.3f}{ratios[2]:35.3f}", flush=True)


if __name__ == "__main__":
    measure.run(main)
