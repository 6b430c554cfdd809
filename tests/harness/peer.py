"""The other side of a call or a link: llc's code, and what an object asks of the linker."""

from dataclasses import replace

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection

from tests.harness.build import Build


def llc_build(build):
    """Like `build`, with llc-22 -O2 as the compiler."""
    folder = build.folder / "llc"
    folder.mkdir(exist_ok=True)
    return Build(build.machine, 2, folder, "obj", ["llc-22"])


def varied(build, **changes):
    """Like `build`, for a machine that differs so."""
    return Build(replace(build.machine, **changes), build.level, build.folder, build.filetype)


def relocations_against(obj, name):
    """The numbers of their kinds."""
    with obj.open("rb") as stream:
        file = ELFFile(stream)
        symbols = file.get_section_by_name(".symtab")
        return {
            relocation["r_info_type"]
            for section in file.iter_sections()
            if isinstance(section, RelocationSection)
            for relocation in section.iter_relocations()
            if symbols.get_symbol(relocation["r_info_sym"]).name == name
        }


def on(*names):
    """For the `cases` mark: one run on each of these machines."""
    return lambda machine, sweep: [""] * (machine.name in names)
