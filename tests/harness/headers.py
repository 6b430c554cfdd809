"""Calls the functions of a header of intrinsics, built once through clang and Backsaw and once by GCC."""

import re
from pathlib import Path

from tests.harness.build import RUNTIME

FLOATS = {r"float32|__m(128|256)\b|float\b": 1, r"float64|__m(128|256)d|double": 2}  # which row of the input each reads


def header(build, compiler, name):
    return Path(build.step("find the header", [*compiler, "-print-file-name=include"]).strip(), name).read_text()


def _calling(result, name, parameters, special):
    args = []
    for position, parameter in enumerate(parameters.split(",")):
        type = re.sub(r"\w+\s*$", "", parameter).strip()
        row = next((row for spelling, row in FLOATS.items() if re.search(spelling, type)), 0)
        source = f"(in + {768 * (position % 4) + 256 * row + position // 4 * 32})"
        usual = f"({type}){source if 'const' in type else 'out'}" if "*" in type else f"*({type} *){source}"
        args.append(special(result, name, parameters, type, position) or usual)
    kept = "" if result == "void" else f"*({result} *)out = "
    return f"static void t_{name}(const void *in, void *out) {{ {kept}{name}({', '.join(args)}); }}"


def differing(build, include, prototypes, special, flags=""):
    """The names of those that disagree. `special` may give an argument's text, such as an immediate."""
    names = [name for _, name, _ in prototypes]
    text = f"#include <{include}>\n" + "\n".join(_calling(*one, special) for one in prototypes)
    text += f"\nvoid (*const TABLE[])(const void *, void *) = {{{', '.join('t_' + name for name in names)}}};\n"
    listed = 'const char *const names[] = {"' + '", "'.join(names) + '", 0};'
    ours = build.compile(build.write("ours.c", text), f"-DTABLE=ours -ffreestanding -O1 {flags}")
    theirs = build.compile_with_gcc(build.write("theirs.c", text + listed), f"-O1 -DTABLE=theirs {flags}")
    program = build.link(ours, theirs, build.compile_with_gcc(RUNTIME / "intrinsics.c"))
    return sorted(set(build.run(program).split()))
