"""A C++ runtime for SjLj exceptions, which Debian lacks, from the libunwind and libc++abi that ziglang ships."""

import sys
from pathlib import Path

from tests.harness.build import RUNTIME

ABI_SOURCES = """
    abort_message cxa_aux_runtime cxa_default_handlers cxa_exception cxa_exception_storage cxa_guard cxa_handlers
    cxa_personality cxa_virtual fallback_malloc private_typeinfo stdlib_exception stdlib_new_delete stdlib_typeinfo
"""
# A static glibc brings libgcc's EHABI unwinder, which defines these names too.
CLASHING = "GetCFA DeleteException GetLanguageSpecificData GetRegionStart GetDataRelBase GetTextRelBase"


def runtime(build):
    """The objects to link, with gcc and not g++. They are A32 code, whose `bx` reaches a catcher in any set."""
    import ziglang

    library, toolchain = Path(ziglang.__file__).parent / "lib", build.machine.toolchain
    flags = f"-target {toolchain} -O1 -g0 -fPIC -fsjlj-exceptions -w -c".split()
    flags += [] if toolchain.endswith("hf") else ["-mcpu=arm926ej_s"]
    flags += [f"-D_Unwind_{name}=_Unwind_SjLj_{name}" for name in CLASHING.split()]
    zig = [sys.executable, "-m", "ziglang"]
    c = [*zig, "cc", *flags, "-I", library / "libunwind/include", "-I", library / "libunwind/src"]
    cxx = [*zig, "c++", *flags, "-std=c++23", "-I", library / "libcxx/src", "-D_LIBCXXABI_BUILDING_LIBRARY"]
    cxx += ["-D_LIBCPP_BUILDING_LIBRARY", "-DLIBCXXABI_NON_DEMANGLING_TERMINATE"]
    sources = [(c, RUNTIME / "sjlj-unwind.c")]
    sources += [(cxx, library / f"libcxxabi/src/{name}.cpp") for name in ABI_SOURCES.split()]
    return [build.cached("SjLj runtime", command, source, ".o") for command, source in sources]
