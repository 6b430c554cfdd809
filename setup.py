"""Compiles the core with mypyc. With no C compiler, or with BACKSAW_PURE=1, the package stays plain Python."""

import _sre
import ast
import marshal
import os
import re
import sys
import sysconfig
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from unittest import mock

from setuptools import Distribution, Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

PACKAGE = Path("src/backsaw")
BUILD = Path("build")

# One library holds it all: only then can mypyc call methods directly and trust that attributes are set.
CORE = ["ir", "requests", "mir", "machine", "frame", "legalize", "translate", "optimize", "select", "tune", "regalloc"]
CORE += ["late", "emit", "check", "pipeline.py", "driver"]
# Targets and plug-ins subclass the hooks, which compiled classes would not allow. The rest runs seldom or only waits.
INTERPRETED = ["machine/hooks", "frame/hooks.py", "frame/handlers.py", "mir/parser.py", "ir/bitcode.py"]
INTERPRETED += [f"driver/{name}.py" for name in ["assembler", "distribute", "partial", "workers"]]
INTERPRETED += ["emit/cycles.py", "emit/witness.py"]
INTERPRETED += ["machine/options.py"]  # a compiled NamedTuple would import typing

FLAGS = ["-fno-semantic-interposition", "-fno-plt", "-include", "inline.h"]
FLAGS.append("-Wno-misleading-indentation")  # GCC would spend minutes rereading the one huge file for it
if "gcc" in os.environ.get("CC", sysconfig.get_config_var("CC")):
    FLAGS.append("-flto=auto")  # which spreads the file over the cores


def files(parts: list[str]) -> set[Path]:
    return {path for part in parts for path in PACKAGE.glob(part if part.endswith(".py") else f"{part}/**/*.py")}


def module_name(path: Path) -> str:
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


def write(path: Path, text: str) -> str:
    """A file that is already so keeps its time, and what was built from it stays."""
    if not path.exists() or path.read_text("utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    return str(path)


def can_compile() -> bool:
    """Whether there are a C compiler, a linker and Python's headers."""
    with tempfile.TemporaryDirectory() as folder:
        probe = Extension("probe", [write(Path(folder, "probe.c"), "#include <Python.h>\n")])
        command = Distribution({"ext_modules": [probe]}).get_command_obj("build_ext")
        command.build_lib = command.build_temp = folder
        command.ensure_finalized()
        try:
            command.run()
        except (BaseError, CCompilerError) as error:
            print(f"warning: Backsaw will be plain Python, at a quarter of the speed: {error}", file=sys.stderr)
            return False
    return True


def with_stand_ins(sources: list[Path]) -> list[str]:
    """mypy's flags to read copies of `sources` that import backsaw.stdlib, wherever that has what they need."""
    names = "|".join(import_module("backsaw.stdlib").__all__)
    modules = "bisect|collections.abc|contextvars|functools|operator|struct|types|typing"
    statement = re.compile(rf"^from (?:{modules})(?= import (?:(?:{names})(?:, |$))+$)", re.MULTILINE)
    flags = []
    for path in sources:
        text = statement.sub("from backsaw.stdlib", path.read_text("utf-8"))
        flags += ["--shadow-file", str(path), write(BUILD / "shadows" / f"{module_name(path)}.txt", text)]
    return flags


def regex_programs() -> dict[tuple[int, str], bytes]:
    """What `re` hands to its engine for each pattern that backsaw.regexes promises to have ready."""
    with mock.patch("backsaw.regexes.regex", side_effect=re.compile) as regex:
        for path in sorted(PACKAGE.rglob("*.py")):
            if "from backsaw.regexes import" in (text := path.read_text("utf-8")):
                constants = vars(import_module(module_name(path)))
                for node in ast.walk(ast.parse(text)):
                    if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "regex":
                        with suppress(NameError):  # the pattern is made at run time
                            eval(ast.unparse(node), constants)
    programs = {}
    for pattern in sorted({call.args[0] for call in regex.call_args_list}):
        re.purge()
        with mock.patch("_sre.compile", side_effect=_sre.compile) as engine:
            re.compile(pattern)
        _, flags, code, *groups = engine.call_args.args
        programs[_sre.MAGIC, pattern] = marshal.dumps((int(flags), [int(word) for word in code], *groups))
    return programs


def loader(sources: list[Path]) -> Extension:
    openings = [path for path in files(CORE) - files(INTERPRETED) if path.name == "__init__.py"]
    empty = [path for path in openings if re.fullmatch(r'"""[^"]*"""\s*', path.read_text("utf-8"))]
    modules, packages = frozenset(map(module_name, sources)), frozenset(map(module_name, empty))
    interpreted = frozenset(module_name(path) for path in PACKAGE.rglob("*.py") if path.name != "__init__.py") - modules
    contents = marshal.dumps((modules, packages, interpreted, regex_programs()))
    numbers = ",".join(map(str, contents))
    header = write(BUILD / "contents.h", f"static const unsigned char CONTENTS[] = {{{numbers}}};\n")
    headers = [header, "allocator.h"]
    return Extension("backsaw._loader", ["loader.c"], [str(BUILD)], depends=headers, extra_compile_args=["-g0"])


def cold_top_levels() -> str:
    """A header. The top level of a module runs once, yet they are a fifth of all the code."""
    declared = re.findall(r"char \w+___top_level__\(void\)", (BUILD / "backsaw/__native_internal__core.h").read_text())
    lines = [f'{function} __attribute__((cold, noinline, optimize("O1")));\n' for function in declared]
    return write(BUILD / "top_levels.h", "".join(lines))


def core(sources: list[Path]) -> Extension:
    from mypyc.build import mypycify

    arguments = ["--follow-imports=silent", *with_stand_ins(sources), *map(str, sources)]
    library = mypycify(arguments, opt_level="2", debug_level="0", group_name="backsaw._core")[0]  # the rest are shims
    library.extra_compile_args = [*library.extra_compile_args, *FLAGS, "-Wno-attributes", "-include", cold_top_levels()]
    library.depends = [*library.depends, "inline.h"]
    library.extra_link_args = ["-g0", *(flag for flag in FLAGS if flag.startswith("-flto"))]
    return library


class BuildCore(build_ext):
    """Only this command runs mypyc, since pip also runs this file twice for the package's metadata."""

    def build_extensions(self) -> None:
        sys.path.insert(0, str(PACKAGE.parent))
        sys.modules["backsaw._loader"] = None  # so that the source is imported, and not an earlier build
        sources = sorted(path for path in files(CORE) - files(INTERPRETED) if path.name != "__init__.py")
        for extension, make in zip(self.extensions, [core, loader], strict=True):
            vars(extension).update(vars(make(sources)))
        super().build_extensions()


if os.environ.get("BACKSAW_PURE") != "1" and can_compile():
    libraries = [Extension("backsaw._core__mypyc", []), Extension("backsaw._loader", [])]
    setup(ext_modules=libraries, cmdclass={"build_ext": BuildCore})
else:
    setup()
