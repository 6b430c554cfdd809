"""The JIT's linker, for each host, whichever this machine is: a small C program maps the image and runs it."""

from importlib import import_module

import pytest

from backsaw.driver.load import compile_image, image_options
from backsaw.ir.files import read_module
from backsaw.targets import package_for
from tests.harness.build import PROGRAMS, ROOT

FAR_AWAY = 0x70_0000_0000  # from the static program, so that no direct reference reaches it
SAMPLE = ["globals.c", "floats.c", "switches.c", "computed-goto.c", "constructors.c", "exceptions.cpp"]


@pytest.mark.cases(choose=lambda machine, sweep: SAMPLE if machine.name in ("aarch64", "x86_64") else [])
def test_image_runs_far_from_what_it_imports(build, case):
    triple, is_cxx = build.machine.triple, case.endswith(".cpp")
    linking = import_module(f"backsaw.targets.{package_for(triple)}.host").LINKING
    module = read_module(str(build.front_end(PROGRAMS / case)))
    image, _ = compile_image(module, image_options(triple, "", build.level, ()), linking, 1 << 16)
    weak = [source.name for source in module.globals.values() if source.linkage == "extern_weak"]
    lines = [".data", ".globl imports, imports_end", ".balign 8", "imports:", *(f".weak {name}" for name in weak)]
    lines += [*(f".quad {name}" for name in image.imports), "imports_end:", '.section .note.GNU-stack, ""', ""]
    sources = [ROOT / "tests/samples/load-image.c", build.write("imports.s", "\n".join(lines))]
    loader = build.link(*sources, flags="-static -w", cxx=is_cxx)
    image.imports.update(zip(image.imports, map(int, build.run(loader).split()), strict=True))
    numbers = [FAR_AWAY, image.size, image.sealed_size, image.frames, image.offset_of("main")]
    numbers += [*image.routines(".init_array"), -1, *reversed(image.routines(".fini_array"))]
    build.run(loader, build.write("image", image.link(FAR_AWAY)), *numbers)
