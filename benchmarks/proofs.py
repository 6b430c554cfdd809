"""How much of the C workloads `backsaw verify` proves."""

import json
import re
import subprocess
from collections import Counter

import measure


def verdicts(bench, source, args):
    ir, obj = bench.front_end(source), bench.folder / "proved.o"
    witness = [] if args.compiler == measure.PEER else ["--witness"]
    bench.step("compile", [*bench.compile_command(ir, obj), *witness])
    command = [*measure.COMMAND, "verify", ir, obj, "--json", f"--budget={args.budget}"]
    before = measure.children_cpu()
    results = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    return results, measure.children_cpu() - before


def print_row(target, name, results, seconds):
    proved = [result for result in results if result["status"] == "proved"]
    done, every = (sum(result["instructions"] for result in group) for group in (proved, results))
    functions = f"{len(proved)} of {len(results)} functions = {len(proved) / len(results):.1%}"
    instructions = f"{done:,} of {every:,} instructions = {done / every:.1%}"
    print(f"{target:12} {name:12}{functions:>34}{instructions:>44}{seconds:8.0f} s", flush=True)


def proofs(args, folder):
    for machine in args.targets:
        bench, everything, total = measure.Bench(args, machine, folder).but(filetype="obj"), [], 0
        for source in (source for source in args.workloads if source.suffix == ".c"):
            results, seconds = verdicts(bench, source, args)
            print_row(machine.name, source.stem, results, seconds)
            everything, total = everything + results, total + seconds
        print_row(machine.name, "all", everything, total)
        doubts = Counter(re.sub(": .*", "", each["reason"]) for each in everything if each["status"] == "undecided")
        print("undecided:", "; ".join(f"{count} {reason}" for reason, count in doubts.most_common(6)))
        print(
            "refuted:",
            ", ".join(each["function"] for each in everything if each["status"] == "refuted") or "none",
            flush=True,
        )
