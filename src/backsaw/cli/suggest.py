"""usage: backsaw suggest --target=TARGET [FLAG...] FILE... [-o PLUGIN.py] [-- ARGUMENT...]

Runs a program under QEMU, and lists the fused instructions that would save it most. Each joins two or three
operations on at most two registers. Other flags are those of `backsaw cc`.

  -o PLUGIN.py   write them as a plug-in
  --count=N      suggest at most so many; 8 by default
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from backsaw.cli.cc import Build
from backsaw.cli.cc_arguments import Command
from backsaw.cli.counting import CountingEmulator
from backsaw.cli.files import Progress, write_result
from backsaw.cli.run import emulator_for, split_arguments, static_build
from backsaw.errors import CompileError
from backsaw.ir.module import Module
from backsaw.machine.options import Options
from backsaw.suggest import profiling
from backsaw.suggest.ranking import Ranking
from backsaw.suggest.writing import formula, mnemonics, plugin_text


class _Profiled(Build):
    def __init__(self, command: Command, cxx: bool, folder: Path) -> None:
        super().__init__(command, cxx, folder)
        self.modules: list[tuple[Module, Options]] = []

    def generate(self, module: Module, options: Options, output: str) -> None:
        self.modules.append((module, options))
        super().generate(module, options._replace(plugins=(profiling.__file__,)), output)


def main(arguments: list[str]) -> int:
    flags, passed = split_arguments(arguments)
    if {"-h", "--help"} & set(flags):
        print(__doc__, end="")
        return 0
    count = next((flag.partition("=")[2] for flag in reversed(flags) if flag.partition("=")[0] == "--count"), "8")
    if not count.isdecimal() or int(count) == 0:
        raise CompileError(f"--count=N takes a positive number, not {count!r}")
    with tempfile.TemporaryDirectory(prefix="backsaw-") as folder:
        build = static_build([flag for flag in flags if flag.partition("=")[0] != "--count"], Path(folder), _Profiled)
        command, program = build.command, Path(folder, "program")
        if command.options.plugins or not command.options.level or not command.sources:
            raise CompileError("`backsaw suggest` needs source files and -O1 or more, and takes no --plugin")
        output, command.output = "" if command.output == str(program) else command.output, str(program)
        counting = CountingEmulator(emulator_for(build), Path(folder))
        if status := build.run():
            return status
        with Progress("running the program"):
            profile = counting.run(program, passed, shown=False)
    if profile.instructions < 0:
        raise CompileError("a signal ended the program, so there is no profile; try `backsaw run`")
    if profile.status:
        print(f"backsaw: warning: the program exited with {profile.status}", file=sys.stderr)
    return _rank(
        Ranking(build.modules, profile.counters), int(count), profile.instructions - profile.counters.total(), output
    )


def _rank(ranking: Ranking, count: int, total: int, output: str) -> int:
    found = []
    with Progress("trying instructions") as progress:
        for suggestion in ranking.best(count, total):
            found.append(suggestion)
            progress.show(f"{len(found)} chosen")
    if not found:
        raise CompileError("no fused instruction saves a thousandth of this program's instructions")
    shapes, saved = [each.shape for each in found], sum(each.saved for each in found)
    names = mnemonics(shapes)
    width = max(len(name) for name in [*names, "instruction"])
    print(f"{'saves':>15}  {'share':>5}  {'instruction':{width}}  computes")
    for name, (shape, own) in zip(names, found, strict=True):
        print(f"{own:>15,}  {own / total:>5.1%}  {name:{width}}  {formula(shape, ranking.word)}")
    print(f"{saved:>15,}  {saved / total:>5.1%}  in all, of about {total:,}")
    if output:
        comments = [f"Fused instructions that save about {saved / total:.1%} of those that the program executes."]
        comments += [f"{formula(shape, ranking.word)}; saves {own / total:.1%}" for shape, own in found]
        write_result(output, plugin_text(shapes, ranking.package, ranking.word, comments).encode())
    return 0
