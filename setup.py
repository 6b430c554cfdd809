"""Compiles the core with mypyc. With BACKSAW_PURE=1 the package is installed as plain Python."""

import os
from pathlib import Path

from setuptools import Extension, setup

PACKAGE = Path("src/backsaw")

# Each group is one shared library. They build side by side, and calls between them stay native.
GROUPS = {
    "front": ["ir", "requests", "translate"],
    "machine": ["mir", "machine", "emit", "driver", "pipeline.py"],
    "middle": ["legalize", "select", "optimize"],
    "back": ["tune", "regalloc", "frame", "late", "check"],
}
# Targets and plug-ins subclass the hooks, which compiled classes would not allow. The rest runs seldom or only waits.
INTERPRETED = ["machine/hooks", "mir/parser.py", "ir/bitcode.py"]
INTERPRETED += [f"driver/{name}.py" for name in ["assembler", "distribute", "partial", "workers"]]


def files(parts: list[str]) -> set[Path]:
    return {path for part in parts for path in PACKAGE.glob(part if part.endswith(".py") else f"{part}/**/*.py")}


def sources(parts: list[str]) -> list[str]:
    return sorted(str(path) for path in files(parts) - files(INTERPRETED) if path.name != "__init__.py")


def extensions() -> list[Extension]:
    if os.environ.get("BACKSAW_PURE") == "1":
        return []
    from mypyc.build import mypycify

    groups: list[tuple[list[str], str | None]] = [
        (sources(parts), f"backsaw._{name}") for name, parts in GROUPS.items()
    ]
    every = [file for members, _ in groups for file in members]
    modules = mypycify(["--follow-imports=silent", *every], opt_level="2", debug_level="0", separate=groups)
    for module in modules:  # calls within a library need not go through its symbol table
        module.extra_compile_args = [*module.extra_compile_args, "-fno-semantic-interposition"]
    return modules


setup(ext_modules=extensions(), options={"build_ext": {"parallel": min(os.cpu_count() or 1, len(GROUPS))}})
