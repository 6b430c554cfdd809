"""Compiles the core with mypyc. With BACKSAW_PURE=1 the package is installed as plain Python."""

import os
import sysconfig
from pathlib import Path

from setuptools import Extension, setup

PACKAGE = Path("src/backsaw")

# One library holds it all: only then can mypyc call methods directly and trust that attributes are set.
CORE = ["ir", "requests", "mir", "machine", "frame", "legalize", "translate", "optimize", "select", "tune", "regalloc"]
CORE += ["late", "emit", "check", "pipeline.py", "driver"]
# Targets and plug-ins subclass the hooks, which compiled classes would not allow. The rest runs seldom or only waits.
INTERPRETED = ["machine/hooks", "frame/hooks.py", "frame/handlers.py", "mir/parser.py", "ir/bitcode.py"]
INTERPRETED += [f"driver/{name}.py" for name in ["assembler", "distribute", "partial", "workers"]]

FLAGS = ["-fno-semantic-interposition", "-fno-plt", "-include", "inline.h"]
FLAGS.append("-Wno-misleading-indentation")  # GCC would spend minutes rereading the one huge file for it
if "gcc" in os.environ.get("CC", sysconfig.get_config_var("CC")):
    FLAGS.append("-flto=auto")  # which spreads the file over the cores


def files(parts: list[str]) -> set[Path]:
    return {path for part in parts for path in PACKAGE.glob(part if part.endswith(".py") else f"{part}/**/*.py")}


def extensions() -> list[Extension]:
    if os.environ.get("BACKSAW_PURE") == "1":
        return []
    from mypyc.build import mypycify

    sources = sorted(str(path) for path in files(CORE) - files(INTERPRETED) if path.name != "__init__.py")
    modules = mypycify(
        ["--follow-imports=silent", *sources], opt_level="2", debug_level="0", group_name="backsaw._core"
    )
    core = modules[0]
    core.extra_compile_args = [*core.extra_compile_args, *FLAGS]
    core.depends = [*core.depends, "inline.h"]
    core.extra_link_args = [flag for flag in FLAGS if flag.startswith("-flto")]
    return modules


setup(ext_modules=extensions(), options={"build_ext": {"parallel": os.cpu_count()}})
