"""`backsaw run --simulate`: runs a program with its added instructions, and again without, and compares."""

from __future__ import annotations

import sys
from copy import copy
from pathlib import Path

from backsaw.cli.cc import Build
from backsaw.cli.counting import Count, CountingEmulator
from backsaw.errors import CompileError
from backsaw.plugins import simulation


def _with_plugins(build: Build, plugins: tuple[str, ...], output: str) -> Build:
    command = copy(build.command)
    command.options, command.output = command.options._replace(plugins=plugins), output
    return Build(command, build.cxx, build.folder)


def simulate(build: Build, emulator: str, arguments: list[str]) -> int:
    plugins = build.command.options.plugins
    if not plugins:
        raise CompileError("--simulate runs the instructions that a plug-in adds; name one with --plugin")
    counting = CountingEmulator(emulator, build.folder)
    if status := _with_plugins(build, (*plugins, simulation.__file__), build.command.output).run():
        return status
    ours = counting.run(Path(build.command.output), arguments, shown=True)
    if ours.instructions < 0:
        print("backsaw: a signal ended the program, so nothing was counted", file=sys.stderr)
        return ours.status
    lines = [f"{runs:>15,}  {name}" for name, runs in ours.counters.most_common()]
    lines.append(f"{ours.instructions:>15,}  instructions in all")
    plain = _with_plugins(build, (), str(build.folder / "plain"))
    plain.command.front_end = [*plain.command.front_end, "-w"]  # the first build has shown the warnings
    try:
        if plain.run():
            raise CompileError("it does not link")
        lines += _comparison(ours, counting.run(Path(plain.command.output), arguments, shown=False))
    except CompileError as error:
        lines.append(f"there is no build without the plug-in to compare with: {error.message}")
    print(*lines, sep="\n", file=sys.stderr)
    return ours.status


def _comparison(ours: Count, plain: Count) -> list[str]:
    if plain.instructions < 0:
        return ["warning: without the plug-in, a signal ends the program"]
    saved = plain.instructions - ours.instructions
    lines = [
        f"{plain.instructions:>15,}  without the plug-in",
        f"{saved:>15,}  saved ({saved / plain.instructions:.1%})",
    ]
    if (ours.status, ours.output) != (plain.status, plain.output):
        lines.append("warning: without the plug-in, the output or the status differs; `backsaw check` proves patterns")
    return lines
