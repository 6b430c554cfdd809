"""What a build of many small files feels: start-up, one process for each file, and `backsaw cc` under make."""

import re
import shlex
import shutil
import time

import measure
import shapes

SMALL = range(300, 3001)  # IR instructions


def in_turns(benches, ir, rounds):
    """The shortest wall time of each compiler, in milliseconds."""

    def timed(bench):
        start = time.perf_counter()
        bench.step("compile", bench.compile_command(ir, bench.folder / "timed"))
        return (time.perf_counter() - start) * 1000

    return [min(side) for side in zip(*([timed(bench) for bench in benches] for _ in range(rounds)), strict=True)]


def compared(ours, peer):
    return f"{ours:.0f} ms, llc-22 {peer:.0f} ms = {ours / peer:.2f}x"


def startup(args, folder):
    for machine in args.targets:
        benches = measure.benches(args, machine, folder)
        times = in_turns(benches, benches[0].write("hello.ll", shapes.HELLO), rounds=10 * args.rounds)
        print(f"{machine.name:12} hello world: {compared(*times)}")


def small_modules(bench, projects):
    for source in (path for project in projects for path in sorted(project.glob("*.c"))):
        try:
            ir = bench.front_end(source)
        except measure.StepFailed:
            print(f"{source} is left out: the front end needs more flags for it")
            continue
        if len(re.findall(r"^  [%a-z]", ir.read_text(), re.MULTILINE)) in SMALL:
            yield ir


def files(args, folder):
    for machine in args.targets if args.project else []:
        benches = measure.benches(args, machine, folder)
        times = [in_turns(benches, ir, args.rounds) for ir in small_modules(benches[0], args.project)]
        if not times:
            raise measure.StepFailed(f"no C file there has {SMALL[0]} to {SMALL[-1]} IR instructions")
        ratios = [ours / peer for ours, peer in times]
        total = compared(*map(sum, zip(*times, strict=True)))
        print(f"{machine.name:12} {len(times)} files: {total}; each {min(ratios):.2f}x to {max(ratios):.2f}x")


def cpu_of_make(bench, project, compiler):
    copy = shutil.copytree(project, bench.folder / "project", ignore=shutil.ignore_patterns("*.o", "*.lo"))
    before = measure.children_cpu()
    bench.step("make", ["make", "-C", copy, "-j2", f"CC={shlex.join(compiler)}"], seconds=3600)
    seconds = measure.children_cpu() - before
    if not any(copy.rglob("*.o")):
        raise measure.StepFailed(f"make built no object in {project}; configure it first")
    shutil.rmtree(copy)
    return seconds


def make(args, folder):
    bench, compilers = measure.benches(args, args.targets[0], folder)[0], [[*measure.COMMAND, "cc"], ["clang-22"]]
    for project in args.project:
        rounds = [[cpu_of_make(bench, project, compiler) for compiler in compilers] for _ in range(args.rounds)]
        ours, peer = map(min, zip(*rounds, strict=True))
        print(f"{project.name:12} make -j2: {ours:.1f} s of CPU, clang-22 {peer:.1f} s = {ours / peer:.2f}x")
