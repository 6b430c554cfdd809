"""Compiles the core with mypyc. With BACKSAW_PURE=1 the package is installed as plain Python."""

import os
from pathlib import Path

from setuptools import Extension, setup

PACKAGE = Path("src/backsaw")

# Each group is one shared library. They build side by side, and calls between them stay native.
GROUPS = {
    "front": ["ir", "requests", "translate"],
    "machine": ["mir", "target", "emit", "exceptions", "configure.py", "driver.py", "pipeline.py"],
    "middle": ["legalize", "atomics", "select"],
    "back": ["optimize", "regalloc", "frame"],
}
# Machine IR is rarely parsed. Nor is target/hooks/ compiled: targets and plug-ins could not subclass it.
INTERPRETED = {PACKAGE / "mir/parser.py"}


def sources(parts: list[str]) -> list[str]:
    paths = [path for part in parts for path in PACKAGE.glob(part if part.endswith(".py") else f"{part}/*.py")]
    return sorted(str(path) for path in paths if path.name != "__init__.py" and path not in INTERPRETED)


def extensions() -> list[Extension]:
    if os.environ.get("BACKSAW_PURE") == "1":
        return []
    from mypyc.build import mypycify

    groups: list[tuple[list[str], str | None]] = [
        (sources(parts), f"backsaw._{name}") for name, parts in GROUPS.items()
    ]
    files = [file for members, _ in groups for file in members]
    modules = mypycify(["--follow-imports=silent", *files], opt_level="2", debug_level="0", separate=groups)
    for module in modules:  # calls within a library need not go through its symbol table
        module.extra_compile_args = [*module.extra_compile_args, "-fno-semantic-interposition"]
    return modules


setup(ext_modules=extensions(), options={"build_ext": {"parallel": min(os.cpu_count() or 1, len(GROUPS))}})
