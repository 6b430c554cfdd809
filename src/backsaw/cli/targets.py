"""usage: backsaw targets

Lists the targets, what is installed or missing for each, and the CPUs and features that -mcpu and -mattr take.
"""

from __future__ import annotations

import textwrap
from importlib import import_module
from pathlib import Path

from backsaw.cli.toolchain import find_emulator, find_toolchain, missing_toolchain
from backsaw.errors import CompileError
from backsaw.targets import ARCHITECTURES, package_for
from backsaw.targets.platforms import PLATFORMS, Platform


def _describe(platform: Platform) -> str:
    toolchain = find_toolchain(platform)
    if toolchain is None:
        builds = f"cc is missing: {missing_toolchain(platform)}"
    elif toolchain.zig:
        builds = "cc uses zig and musl"
    else:
        builds = f"cc uses {Path(toolchain.clang).name} and {Path(toolchain.gcc).name}"
    runs = f"run uses {platform.qemu}" if find_emulator(platform) else f"run is missing {platform.qemu} (qemu-user)"
    return f"  {platform.name:12}{platform.triple:30}{builds}; {runs}"


def main(arguments: list[str]) -> int:
    if {"-h", "--help"} & set(arguments):
        print(__doc__, end="")
        return 0
    if arguments:
        raise CompileError("`backsaw targets` takes no arguments")
    for name in ARCHITECTURES:
        package = import_module(f"backsaw.targets.{name}")
        print(name)
        for platform in PLATFORMS:
            if package_for(platform.triple) == name:
                print(_describe(platform))
        for title, names in (("CPUs", package.CPUS), ("features", package.FEATURES)):
            listed = f"{title}: {' '.join(filter(None, names))}"
            print(textwrap.fill(listed, 100, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False))
    return 0
