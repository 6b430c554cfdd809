"""Shows where a workload spends its instructions, compiled by Backsaw and by llc-22 -O2, side by side.

    python benchmarks/profile.py riscv64 image                 functions, mnemonics and the hottest blocks
    python benchmarks/profile.py arm hash --function XXH64     all that ran of the functions so named

The IR, the assembly and both programs stay in .test_cache/.
"""

import itertools
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from typing import NamedTuple

import measure

WIDTH = 66
INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\t(.*)$", re.MULTILINE)


class Line(NamedTuple):
    address: int
    count: int
    text: str


class Profile:
    def __init__(self, bench, execution):
        symbols = functions_in(bench, execution.program)
        starts = [address for address, _ in symbols]

        def function_at(address):
            return symbols[bisect_right(starts, address) - 1][1]

        self.by_function = Counter()
        for address, count in execution.counts.items():
            self.by_function[function_at(address)] += count
        # Only the workload's own functions are disassembled: the libraries are the same on both sides.
        own = {name for _, name in functions_in(bench, execution.obj)}
        addresses = [address for address in execution.counts if function_at(address) in own]
        span = [f"--start-address={starts[bisect_right(starts, min(addresses)) - 1]}"]
        span += [f"--stop-address={max(addresses) + 4}"]
        self.code = defaultdict(list)
        listing = bench.binutil("objdump", "-dz", "--no-show-raw-insn", *span, execution.program)
        for digits, text in INSTRUCTION.findall(listing):
            address = int(digits, 16)
            if (name := function_at(address)) in own and execution.counts[address]:
                text = " ".join(re.sub(r" <.*\+0x\w+>", "", text).split())
                self.code[name].append(Line(address, execution.counts[address], text))

    def by_mnemonic(self, names):
        counts = Counter()
        for line in itertools.chain.from_iterable(self.code[name] for name in names):
            counts[line.text.split()[0]] += line.count
        return counts

    def blocks(self, name):
        """Runs of neighbouring instructions that ran equally often."""
        blocks = []
        for line in self.code[name]:
            if not blocks or line.count != blocks[-1][-1].count or line.address > blocks[-1][-1].address + 4:
                blocks.append([])
            blocks[-1].append(line)
        return blocks


def functions_in(bench, file):
    """The address and name of each, in order. A Thumb function's address loses its low bit."""
    found = re.findall(r"^([0-9a-f]+) [tTwWi] ([^$.\s]\S*)$", bench.binutil("nm", "-n", file), re.MULTILINE)
    return [(int(address, 16) & ~1, name) for address, name in found]


def print_table(title, ours, peer, rows):
    """The `rows` names whose counts differ most, after the totals."""
    names = sorted(ours | peer, key=lambda name: (-abs(ours[name] - peer[name]), -ours[name], name))[:rows]
    print(f"\n{'ours':>13} {'llc':>13} {'excess':>13} {'ratio':>6}  {title}")
    for name, a, b in [("(all)", ours.total(), peer.total()), *((name, ours[name], peer[name]) for name in names)]:
        print(f"{a:13,} {b:13,} {a - b:+13,} {f'{a / b:.2f}' if b else '':>6}  {name[:90]}")


def column(blocks, limit):
    """The hottest blocks that fit in about `limit` lines, in the order of their addresses."""
    chosen, room = [], limit
    for block in sorted(blocks, key=lambda block: -len(block) * block[0].count):
        if room > 0:
            chosen.append(block)
            room -= len(block) + 1
    for block in sorted(chosen):
        yield f"{block[0].address:x}: {len(block)} instructions, {block[0].count:,} times"
        yield from (f"    {line.text}" for line in block[:limit])
        if len(block) > limit:
            yield "    ..."


def print_code(name, ours, peer, limit):
    print(f"\n{name}\n{f'ours: {ours.by_function[name]:,}':{WIDTH}} | llc: {peer.by_function[name]:,}")
    columns = (column(side.blocks(name), limit) for side in (ours, peer))
    for left, right in itertools.zip_longest(*columns, fillvalue=""):
        print(f"{left[:WIDTH]:{WIDTH}} | {right[:WIDTH]}".rstrip())


def main():
    parser = measure.parser_for(__doc__)
    parser.add_argument("target", type=measure.target)
    parser.add_argument("workload", type=measure.workload, help=f"{', '.join(measure.WORKLOADS)}, or a file")
    parser.add_argument("--function", help="look only at functions whose names contain this")
    parser.add_argument("--rows", type=int, default=15, help="of each table")
    parser.add_argument("--show", type=int, default=2, help="how many functions' code to show, by most excess")
    parser.add_argument("--lines", type=int, help="of code for each function; 60, or all with --function")
    parser.add_argument("--naive", action="store_true", help="give Backsaw IR that clang has not optimised")
    args = parser.parse_args()
    folder = measure.CACHE / f"profile-{args.target}-{args.workload.stem}"
    folder.mkdir(exist_ok=True)
    bench = measure.Bench(args, args.target, folder)
    executions = bench.executions(args.workload, args.naive)
    ours, peer = (Profile(bench, execution) for execution in executions)
    names = [name for name in ours.code if (args.function or "") in name]
    if not names:
        parser.error(f"no function that ran has {args.function} in its name")
    print(f"IR: {bench.front_end(args.workload)}\nassembly and programs: {folder}")
    print(f"code: {executions[0].code_bytes:,} bytes, llc {executions[1].code_bytes:,}")
    if not args.function:
        print_table("function", ours.by_function, peer.by_function, args.rows)
    print_table("mnemonic, libraries aside", ours.by_mnemonic(names), peer.by_mnemonic(names), args.rows)
    names.sort(key=lambda name: (peer.by_function[name] - ours.by_function[name], -ours.by_function[name]))
    for name in names[: args.show]:
        print_code(name, ours, peer, args.lines or (10**6 if args.function else 60))


if __name__ == "__main__":
    measure.run(main)
