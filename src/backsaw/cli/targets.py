"""usage: backsaw targets [--requests [ISA] | --passes TARGET [FLAGS]]

Lists the targets, what is installed or missing for each, and the CPUs and features that -mcpu and -mattr take.

  --requests [ISA]   lists all that IR or a flag can ask for, and whether it is honoured, harmless, warned of or refused
  --passes TARGET    lists the passes of a target or a triple, in order; llc's flags, such as --plugin, may follow
"""

from __future__ import annotations

from importlib import import_module
from pathlib import Path

from backsaw.cli.bare_metal import BareMetal
from backsaw.cli.listing import list_requests, wrap
from backsaw.cli.llc import parse_arguments
from backsaw.cli.toolchain import find_emulator, find_toolchain, missing_toolchain
from backsaw.driver.configure import Configuration
from backsaw.errors import CompileError
from backsaw.ir.parser import parse_module
from backsaw.pipeline import passes_of
from backsaw.requests.core import FEATURE
from backsaw.requests.table import HONOURED, REFUSED
from backsaw.targets import ARCHITECTURES, package_for
from backsaw.targets.platforms import PLATFORMS, Platform, is_host, platform_for

_BARE_METAL = {"arm": "arm-none-eabi", "riscv": "riscv32-unknown-elf"}


def _describe(platform: Platform) -> str:
    toolchain = find_toolchain(platform)
    if toolchain is None:
        builds = f"cc is missing: {missing_toolchain(platform)}"
    elif toolchain.zig:
        builds = "cc uses zig and musl"
    else:
        builds = f"cc uses {Path(toolchain.clang).name} and {Path(toolchain.gcc).name}"
    runs = f"run uses {platform.qemu}" if find_emulator(platform) else f"run is missing {platform.qemu} (qemu-user)"
    runs = "run needs no emulator" if is_host(platform) else runs
    return f"  {platform.name:12}{platform.triple:30}{builds}; {runs}"


def _describe_bare_metal(triple: str) -> str:
    try:
        tools = BareMetal(platform_for(triple), [], []).describe()
    except CompileError as error:
        tools = f"cc has {error.message}"
    return f"  {'bare metal':12}{triple:30}{tools}"


def _pass_names(target: str, flags: list[str]) -> list[str]:
    is_named = any(platform.name == target for platform in PLATFORMS)
    options = parse_arguments([f"-mtriple={platform_for(target).triple if is_named else target}", *flags]).options
    return [step.name for step in passes_of(Configuration(parse_module("", target), options).target)]


def main(arguments: list[str]) -> int:
    if {"-h", "--help"} & set(arguments):
        print(__doc__, end="")
        return 0
    if arguments[:1] == ["--requests"] and set(arguments[1:]) <= set(ARCHITECTURES):
        print(list_requests(arguments[1:] or list(ARCHITECTURES)))
        return 0
    if len(arguments) > 1 and arguments[0] == "--passes":
        print(*_pass_names(arguments[1], arguments[2:]), sep="\n")
        return 0
    if arguments:
        raise CompileError(f"`backsaw targets` takes --passes TARGET or --requests [{'|'.join(ARCHITECTURES)}]")
    for name in ARCHITECTURES:
        package = import_module(f"backsaw.targets.{name}")
        print(name)
        for platform in PLATFORMS:
            if package_for(platform.triple) == name:
                print(_describe(platform))
        if name in _BARE_METAL:
            print(_describe_bare_metal(_BARE_METAL[name]))
        print(wrap(f"CPUs: {' '.join(package.CPUS)}", "  ", "    "))
        for verdict in (HONOURED, REFUSED):
            rows = [row for row in package.ROWS if row.kind == FEATURE and row.verdict == verdict]
            print(wrap(f"{verdict} features: {' '.join(name for row in rows for name in row.names)}", "  ", "    "))
    print("`backsaw targets --requests` lists all that is honoured, harmless, warned of or refused.")
    return 0
